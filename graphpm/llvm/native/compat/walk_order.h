// The order in which a CGSCC pass comes to functions.
//
// Within an SCC that order decides which function is inlined into which, and it follows from where
// LLVM's search has entered the SCC. A shard lacks the callers, and would enter it somewhere else.
// So the module tells each shard the order of its own walk.
#pragma once

#include "llvm/IR/PassManager.h"

namespace graphpm {

/// Each function's place in the walk. One that the walk never comes to has none.
llvm::DenseMap<const llvm::Function *, unsigned> placesInWalk(llvm::Module &M);

void writeWalkOrder(llvm::Module &Shard, llvm::ArrayRef<llvm::Function *> InOrder);
/// Builds the call graph for the shard's next walk, and uses up the order that it was told.
void followWalkOrder(llvm::Module &Shard, llvm::ModuleAnalysisManager &MAM);

} // namespace graphpm
