// Tells a region the attributes of the functions that other regions define.
//
// LLVM infers none for a C++ inline function or template, as the linker may pick another file's
// copy, which was optimized otherwise. Full LTO infers them once the copy is picked, and a region
// does not have the body for that. So a summary presumes that its own copies will be picked, and
// notes what follows. After the merge, a presumption holds if those of the function's callees do,
// and the copies that were picked have the very attributes that it has counted on.
#pragma once

#include "llvm/IR/InstrTypes.h"

namespace graphpm {

/// Those that passes infer, as plain data.
std::vector<uint64_t> attributesOf(llvm::Function &F);
/// Gives a declaration or a copy what is known of the definition, unless their types differ.
void addAttributes(llvm::Function &F, llvm::ArrayRef<uint64_t> Attributes);

/// Notes on each function of an input what function-attrs would then find, where that is more.
void presumeExact(llvm::Module &Input);
/// For a call in a stub: notes what its caller's presumption has counted on.
void countOnCallee(llvm::CallBase &Call);
/// Turns the presumptions that hold into attributes.
void confirmPresumptions(llvm::Module &Merged);

} // namespace graphpm
