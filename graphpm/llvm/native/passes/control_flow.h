// The adaptors that graphpm adds to LLVM's syntax.
//
//   fixpoint<N>(...)      runs its passes until they change nothing, at most N times
//   only<key=value>(...)  skips each function that has the attribute `key` with another value
//   when<name>(...)       for Python to skip, by a module analysis
//
// The last two leave no adaptor. Their passes join the enclosing manager with a guard, so that
// stages and shards form as they would without.
#pragma once

#include "compat/private_access.h"

#include "llvm/IR/StructuralHash.h"

namespace graphpm {

template <typename Unit> struct Fixpoint : llvm::PassInfoMixin<Fixpoint<Unit>> {
  llvm::PreservedAnalyses run(Unit &IR, llvm::AnalysisManager<Unit> &AM) {
    auto All = llvm::PreservedAnalyses::all();
    // Passes may undo each other's work, so their own word that they changed something is not
    // enough.
    std::optional<llvm::stable_hash> Before, After = llvm::StructuralHash(IR, true);
    for (unsigned Round = 0; Round != Limit && Before != After; ++Round) {
      All.intersect(Passes.run(IR, AM));
      Before = std::exchange(After, llvm::StructuralHash(IR, true));
    }
    return All;
  }
  void printPipeline(llvm::raw_ostream &OS, llvm::function_ref<llvm::StringRef(llvm::StringRef)>) {
    OS << "fixpoint<" << Limit << ">";
  }
  static bool isRequired() { return true; }

  llvm::PassManager<Unit> Passes;
  unsigned Limit = 0;
};

/// Notes each guarded pass in `Guards`.
void registerControlFlow(llvm::PassBuilder &Builder, Origins &Guards);

} // namespace graphpm
