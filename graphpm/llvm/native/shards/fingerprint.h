// A hash of each symbol, by which a relink can say what has changed since the last. It explains a
// miss in the cache, and never decides a hit, so it need not cover everything.
#pragma once

#include "llvm/IR/Module.h"

namespace graphpm {

/// The name; "own", "copy" or "declaration"; a hash of the contents; and one of the source lines.
using Fingerprint = std::tuple<std::string, std::string, uint64_t, uint64_t>;

std::vector<Fingerprint> fingerprints(llvm::Module &M);

} // namespace graphpm
