// Tells a region the attributes of the functions that other regions define.
//
// LLVM infers none for a C++ inline function or template, as the linker may pick another file's
// copy, which was optimized otherwise. Full LTO infers them once the copy is picked, and a region
// does not have the body for that. So a summary presumes that its own copies will be picked, and
// notes what follows. It also presumes that its declarations are true, though `malloc` may turn out
// to be the program's own. After the merge, a presumption holds if each function that it has called
// has at least the attributes that it has counted on.
#pragma once

#include "llvm/IR/InstrTypes.h"

namespace graphpm {

/// A hash of a function's type, to tell a call that does not fit its callee.
uint64_t shapeOf(llvm::FunctionType &Signature);
/// Numbers as the value of a string attribute, and back.
std::string spelled(llvm::ArrayRef<uint64_t> Numbers);
std::vector<uint64_t> parsed(llvm::StringRef Text);

/// Those that passes infer, as plain data.
std::vector<uint64_t> attributesOf(llvm::Function &F);
/// Whether a function with the attributes `Known` has all that `Claimed` says of it.
bool implies(llvm::ArrayRef<uint64_t> Known, llvm::ArrayRef<uint64_t> Claimed);
/// Replaces those that passes infer by the ones that `Like` has.
llvm::AttributeList withInferredOf(llvm::Function &F, llvm::ArrayRef<uint64_t> Like);
void runFunctionAttrs(llvm::Module &M);

/// Notes on each function of an input what function-attrs would then find, where that is more.
void presumeExact(llvm::Module &Input);
/// For a call in a stub: notes what its caller's presumption has counted on.
void countOnCallee(llvm::CallBase &Call);
/// Turns the presumptions that hold into attributes.
void confirmPresumptions(llvm::Module &Merged);
void forgetPresumption(llvm::Function &F);

} // namespace graphpm
