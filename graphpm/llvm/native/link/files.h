// The file formats around a link: what a file is, and archives.
#pragma once

#include "support.h"

#include <vector>

namespace graphpm {

/// "bitcode", "archive", "native", or "other" for text and anything unknown.
std::string identify(BytesView Data);

/// The compiler that wrote this bitcode, such as "LLVM22.1.8".
std::string bitcodeProducer(BytesView Bitcode);
std::string bitcodeTriple(BytesView Bitcode);
/// How many of its bytes are the bodies of functions. No body or initializer is read for this.
uint64_t bytesOfCode(BytesView Bitcode);

/// The hash that the linker has put in an ELF file. It is empty if there is none.
Bytes buildIdOf(const std::string &Path);

struct ArchiveMember {
  std::string Name;
  Bytes Data;
};

std::vector<ArchiveMember> readArchive(const std::string &Path);
Bytes writeArchive(const std::vector<std::pair<std::string, BytesView>> &Members);

/// The symbols that an object file defines, or else those that it only refers to.
std::vector<std::string> objectSymbols(BytesView Object, bool Defined);

} // namespace graphpm
