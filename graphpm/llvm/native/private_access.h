// Everything that reads LLVM's private members, in one file built with -fno-access-control.
//
// A default pipeline cannot be rebuilt from its printed text, which leaves out thresholds and
// options. So LLVM builds its real pass manager, and this file walks it and picks passes from it.
#pragma once

#include "recorder.h"

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"

namespace graphpm {

struct PassNode {
  std::string Text;  // The name and parameters, without the children.
  std::string Scope; // What the pass runs on: "module", "cgscc", "function" or "loop".
  std::vector<PassNode> Children;
};

/// A top-level pass. If that is a function adaptor, `Children` may pick some of its passes.
struct Slice {
  unsigned Index = 0;
  std::vector<unsigned> Children;
};

using FunctionSet = llvm::SmallPtrSet<const llvm::Function *, 16>;

class PassTree {
public:
  /// Takes the passes, and has each report to `Watcher` when it runs.
  PassTree(llvm::ModulePassManager Passes, llvm::PassInstrumentationCallbacks &Callbacks,
           Recorder &Watcher);

  /// A manager that borrows the chosen passes. With `Only`, function passes skip all others.
  llvm::ModulePassManager select(const std::vector<Slice> &Slices, const FunctionSet *Only);

  std::vector<PassNode> Nodes;

  struct TopLevel {
    std::vector<llvm::detail::PassConcept<llvm::Function, llvm::FunctionAnalysisManager> *>
        FunctionPasses;
    bool EagerlyInvalidate = false;
  };

private:
  llvm::ModulePassManager Passes;
  std::vector<TopLevel> Tops;
};

/// The variables whose address GlobalsAA knows never to escape; none if it is not cached.
std::vector<const llvm::GlobalValue *> nonEscapingGlobals(llvm::Module &M,
                                                          llvm::ModuleAnalysisManager &MAM);

/// Makes `MAM` answer for GlobalsAA with these facts, and never compute it from the module.
void carryGlobalsAA(llvm::ModuleAnalysisManager &MAM,
                    std::vector<const llvm::GlobalValue *> NonEscaping);

} // namespace graphpm
