// Makes instructions. Each method checks its operands first, so a refused one leaves no trace.
#pragma once

#include "handles.h"

namespace graphpm {

class Builder {
public:
  using Any = nb::handle;
  using Many = std::vector<nb::object>;
  using Make = llvm::function_ref<llvm::Instruction *()>;

  /// Inserts before an instruction, or at the end of a block.
  Builder(const SessionPtr &S, llvm::Value *Place) : S(S), Place(S, Place) {}

  llvm::Function &function() { return *homeOf(*Place); }
  llvm::LLVMContext &context() { return Place->getContext(); }
  const llvm::DataLayout &layout() { return function().getDataLayout(); }

  // Operands, as Python gives them.
  llvm::Value *value(Any Given, llvm::Type *Ty = nullptr);
  /// Two operands of one type, of which one may be plain data.
  std::pair<llvm::Value *, llvm::Value *> pair(Any Left, Any Right);
  llvm::Value *pointer(Any Given);
  llvm::BasicBlock *label(Any Given);
  llvm::Type *sized(Any Given);
  /// Checked against the callee's signature.
  llvm::SmallVector<llvm::Value *> arguments(llvm::FunctionType &Signature, llvm::Value *Callee,
                                             const Many &Given);

  nb::object add(Make New);
  /// For a terminator.
  nb::object end(Make New);

  SessionPtr S;
  ValueRef Place;
};

/// Calls, terminators and the pads for exceptions.
void bindControlFlow(nb::class_<Builder> &Class);

} // namespace graphpm
