// Runs chosen passes of a pass manager, whose list of passes is private.
//
// A default pipeline cannot be rebuilt from its printed text, which leaves out thresholds and
// options. So LLVM builds its real pass manager, and this file walks it and picks passes from it.
#pragma once

#include "globals_aa.h"
#include "passes/recorder.h"

#include "llvm/ADT/SmallPtrSet.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"

namespace llvm {
class PassBuilder;
} // namespace llvm

namespace graphpm {

/// Has the function say that it is in `M`, and moves nothing. LLVM's printer visits every symbol of
/// the module that it finds above an instruction.
void claimParent(llvm::Function &F, llvm::Module *M);

/// The bits in which a value keeps an alignment, a predicate, a calling convention and the like.
unsigned subclassData(const llvm::Value &V);

/// Pairs of the C++ class of a pass or an analysis, and its name in a pipeline.
std::vector<std::pair<std::string, std::string>> passClasses();

struct PassNode {
  std::string Text;  // The name and parameters, without the children.
  std::string Scope; // What the pass runs on: "module", "cgscc", "function" or "loop".
  std::vector<PassNode> Children;
  std::string Point = {}; // The extension point that added it, if any.
  std::string Guard = {}; // See control_flow.h. Several are separated by commas.
};

/// The address of each of a manager's passes, which stays the same when managers are merged.
template <typename Manager> std::vector<const void *> passesOf(Manager &Passes);
using Origins = std::map<const void *, std::string>;

/// Takes the two full-LTO points from a builder, to be fired by hand. The target's passes stay.
struct LinkTimePoints {
  explicit LinkTimePoints(llvm::PassBuilder &Builder);
  /// Takes what has been registered since the constructor.
  void take();

  llvm::PassBuilder &Builder;
  size_t TargetEarly, TargetLast;
  std::function<void(llvm::ModulePassManager &)> Early, Last;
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
           Recorder &Watcher, const Origins &Points, const Origins &Guards);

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

} // namespace graphpm
