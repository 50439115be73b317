// A hash of each symbol, by which a relink can say what has changed since the last. It explains a
// miss in the cache, and never decides a hit, so it need not cover everything.
#pragma once

#include "llvm/IR/Module.h"

namespace graphpm {

/// The name; "own", "copy", "declaration" or "string"; a hash of the contents; and one of the
/// source lines. A string literal's number says nothing, so its text stands for its name.
using Fingerprint = std::tuple<std::string, std::string, uint64_t, uint64_t>;

std::vector<Fingerprint> fingerprints(llvm::Module &M);

} // namespace graphpm
