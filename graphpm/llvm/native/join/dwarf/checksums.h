// Keeps the checksums of source files out of the cache's keys.
//
// Any edit of a file changes its checksum, and would cost every region that has anything from that
// file. So a region is hashed and compiled with stand-ins, and the join writes the real checksums
// into the line tables.
#pragma once

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

#include <string>
#include <vector>

namespace llvm {
class Module;
}

namespace graphpm::dwarf {

/// In hex, as the IR has them. A stand-in is a place in this list.
using Checksums = std::vector<std::string>;

/// Gives the source file of each compile unit a stand-in, and returns the real checksums.
Checksums hideChecksums(llvm::Module &Region);

/// For the bytes of an MD5 in a line table. One that is no stand-in is returned as it is.
std::string realChecksum(llvm::StringRef Listed, llvm::ArrayRef<std::string> Hidden);

} // namespace graphpm::dwarf
