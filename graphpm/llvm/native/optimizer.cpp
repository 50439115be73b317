#include "optimizer.h"

#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace graphpm {

// The order matters: each member refers to those before it.
struct Optimizer::State {
  explicit State(std::shared_ptr<TargetMachine> Machine)
      : TM(std::move(Machine)), Builder(TM.get(), {}, std::nullopt, &Callbacks) {}

  std::shared_ptr<TargetMachine> TM;
  Recorder Watcher;
  OptNoneInstrumentation OptNone{false};
  PassInstrumentationCallbacks Callbacks;
  PassBuilder Builder;
  LoopAnalysisManager LAM;
  FunctionAnalysisManager FAM;
  CGSCCAnalysisManager CGAM;
  ModuleAnalysisManager MAM;
};

Optimizer::Optimizer(const std::string &Pipeline, std::shared_ptr<TargetMachine> TM,
                     std::optional<Globals> Carried)
    : S(std::make_unique<State>(std::move(TM))) {
  S->OptNone.registerCallbacks(S->Callbacks);
  if (Carried)
    carryGlobalsAA(S->MAM, std::move(*Carried));
  S->Builder.registerModuleAnalyses(S->MAM);
  S->Builder.registerCGSCCAnalyses(S->CGAM);
  S->Builder.registerFunctionAnalyses(S->FAM);
  S->Builder.registerLoopAnalyses(S->LAM);
  S->Builder.crossRegisterProxies(S->LAM, S->FAM, S->CGAM, S->MAM);

  ModulePassManager Passes;
  if (!Pipeline.empty())
    check(S->Builder.parsePassPipeline(Passes, Pipeline));
  Tree = std::make_unique<PassTree>(std::move(Passes), S->Callbacks, S->Watcher);
  if (S->Watcher.passCount())
    S->Watcher.attach(S->Callbacks);
}

Optimizer::~Optimizer() = default;

std::vector<PassRecord> Optimizer::run(Module &M, const std::vector<Slice> &Slices,
                                       const FunctionSet *Only, const Cancellation *Cancel) {
  S->Watcher.take(); // What happened between slices belongs to no pass.
  S->Watcher.Cancel = Cancel;
  try {
    Tree->select(Slices, Only).run(M, S->MAM);
  } catch (const FatalFailure &Fatal) {
    throw FatalFailure(S->Watcher.position() + ": " + Fatal.what());
  }
  if (S->Watcher.cancelled())
    throw Failure("cancelled");
  return S->Watcher.take();
}

void Optimizer::runText(Module &M, const std::string &Text) {
  ModulePassManager Passes;
  check(S->Builder.parsePassPipeline(Passes, Text));
  Passes.run(M, S->MAM);
}

void Optimizer::forgetBodies(Module &M) { S->MAM.invalidate(M, PreservedAnalyses::none()); }

Optimizer::Globals Optimizer::nonEscaping(Module &M) { return nonEscapingGlobals(M, S->MAM); }

std::string passRegistry() {
  std::string Text;
  raw_string_ostream OS(Text);
  PassBuilder().printPassNames(OS);
  return Text;
}

} // namespace graphpm
