// The file formats around a link: what a file is, archives, and ELF string tables.
#pragma once

#include "support.h"

#include <set>
#include <vector>

namespace graphpm {

/// "bitcode", "archive", "native", or "other" for text and anything unknown.
std::string identify(BytesView Data);

/// The compiler that wrote this bitcode, such as "LLVM22.1.8".
std::string bitcodeProducer(BytesView Bitcode);
std::string bitcodeTriple(BytesView Bitcode);

struct ArchiveMember {
  std::string Name;
  uint64_t Offset; // Of its header, by which lld tells members of one name apart.
  Bytes Data;
};

std::vector<ArchiveMember> readArchive(const std::string &Path);
Bytes writeArchive(const std::vector<std::pair<std::string, BytesView>> &Members);

/// Makes the symbols of `Weak` weak again, and cuts the mark of promotion off every name in an ELF
/// file's symbol table. Nothing moves.
Bytes restoreSymbols(BytesView Elf, const std::set<std::string> &Weak);

} // namespace graphpm
