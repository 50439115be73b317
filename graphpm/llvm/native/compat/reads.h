// Lets a cluster's worker give LLVM the caller's files in place of its own.
//
// LLVM opens profiles, the lists that its options name, and whatever assembly includes. Those names
// cannot all be known in advance, and not all of its readers take a virtual file system. But all of
// them end in libLLVM's one entry for `open` in its global offset table.
#pragma once

#include <functional>
#include <optional>
#include <string>

namespace graphpm {

/// Gives the path to open in place of another, or nothing if there is no such file.
using FindFile = std::function<std::optional<std::string>(const std::string &Path)>;

/// For the rest of the process's life, and only for files that LLVM opens to read.
void redirectReads(FindFile Find);

} // namespace graphpm
