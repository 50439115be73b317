// Ends a CGSCC walk early, so that other tasks can run the function passes on a large SCC.
#pragma once

#include "llvm/IR/ValueHandle.h"

#include <vector>

namespace graphpm {

struct WalkStop {
  /// The walk ends when pass `Before` first comes to an SCC of more than `Size` instructions.
  /// `Last` is the last of the walk's passes.
  unsigned Before = UINT_MAX, Last = UINT_MAX;
  int64_t Size = 0;

  /// The functions of that SCC, and those that had been through `Last` by then.
  std::vector<llvm::WeakVH> At = {}, Done = {};
};

} // namespace graphpm
