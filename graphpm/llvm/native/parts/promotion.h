// Shows a region's inliner what argpromotion would have shown it in the merged module.
//
// Rust passes a `&dyn Trait` with a pointer to its vtable. argpromotion has the callers load the
// method instead, so the inliner sees a constant, and inlines far more. The pass changes only a
// local, and a function that several regions call is local in none of them. So a region makes a
// *promoted copy*, which takes the loaded values after its own parameters and is never emitted.
// Calls with a constant vtable go to the copy, and after the inliner the rest of them go back.
#pragma once

#include "llvm/IR/Module.h"

namespace graphpm {

/// Does nothing unless `F` has such a parameter, and some call passes a constant for it. Returns
/// whether it has made a copy. `F` must then be kept until the next function is called.
bool callPromotedCopy(llvm::Function &F);

void dropPromotedCopies(llvm::Module &M);

} // namespace graphpm
