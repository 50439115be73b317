// A hash of each symbol, by which a relink can say what has changed since the last. It explains a
// miss in the cache, and never decides a hit, so it need not cover everything. But it must cover
// nothing that an edit elsewhere can change: no type's name, and no number that tells locals apart.
#pragma once

#include "llvm/IR/Module.h"

namespace graphpm {

/// `Fingerprint` in graphpm/cache/misses.py explains each field.
using Fingerprint = std::tuple<std::string, std::string, std::string, uint64_t, uint64_t, uint64_t,
                               std::vector<std::string>>;

/// Without `RealLines`, only columns say where code is in its source.
std::vector<Fingerprint> fingerprints(llvm::Module &M, bool RealLines);

} // namespace graphpm
