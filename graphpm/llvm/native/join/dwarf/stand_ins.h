// Keeps the checksums of source files, and line numbers, out of the cache's keys.
//
// An added comment changes its file's checksum and moves every line below it, which would cost each
// region that has anything from that file. So a region is hashed and compiled with stand-ins for
// both, and the join writes the real ones into the debug info.
//
// A line's stand-in says only how it ranks among the region's lines of its file. LLVM compares
// lines, to merge locations and to mark statements, and does nothing else with them. But the code
// generator takes line 7 of one file for line 7 of another, and stand-ins never coincide so. For
// the output not to depend on the cache, every region therefore has stand-ins when its code is
// made.
#pragma once

#include "support.h"

#include "llvm/ADT/ArrayRef.h"

#include <string>
#include <vector>

namespace llvm {
class Module;
}

namespace graphpm::dwarf {

/// What a region's stand-ins stand for. Each is a place in one of these lists.
struct Hidden {
  std::vector<std::string> Checksums; // In hex, as the IR has them.
  std::vector<uint32_t> Lines;        // From `FirstStandIn` on.

  /// For the bytes of an MD5 in a line table. What is no stand-in is returned as it is.
  std::string checksum(llvm::StringRef Listed) const;
  uint32_t line(uint64_t Listed) const;
};

/// No source file is so long.
inline constexpr uint32_t FirstStandIn = 1'900'000'000;

std::vector<std::string> hideChecksums(llvm::Module &Region);
/// With them go the places that inline assembly has in `!srcloc`, even without debug info.
std::vector<uint32_t> hideLines(llvm::Module &Region);

} // namespace graphpm::dwarf
