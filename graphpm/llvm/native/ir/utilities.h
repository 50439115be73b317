// What the utilities share.
#pragma once

#include "handles.h"

namespace graphpm {

/// Routes the edges from `Sources` to `Block` through a new block, and returns that.
llvm::BasicBlock *splitEdges(Session &S, llvm::BasicBlock &Block,
                             llvm::ArrayRef<llvm::BasicBlock *> Sources);

/// Whether a value of this type can be stored and loaded again.
bool fitsInMemory(llvm::Type &Ty);

/// A marker must name its alloca directly. With none left, the alloca lives as long as the frame.
void dropLifetimeMarkers(llvm::Instruction &Slot);

/// Whether anything uses the block's `blockaddress`. An unused one would not survive bitcode.
bool isAddressUsed(const llvm::BasicBlock &Block);

/// The `blockaddress` of a block.
llvm::Constant *takeAddress(Session &S, llvm::BasicBlock &Block);

} // namespace graphpm
