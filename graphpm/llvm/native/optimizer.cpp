#include "optimizer.h"

#include "control_flow.h"
#include "turn.h"

#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Passes/StandardInstrumentations.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace graphpm {

// The order matters: each member refers to those before it.
struct Optimizer::State {
  explicit State(std::shared_ptr<TargetMachine> Machine)
      : TM(std::move(Machine)), Builder(TM.get(), {}, std::nullopt, &Callbacks) {}

  std::shared_ptr<TargetMachine> TM;
  Recorder Watcher;
  PythonPasses Python{Watcher};
  OptNoneInstrumentation OptNone{false};
  PassInstrumentationCallbacks Callbacks;
  PassBuilder Builder;
  std::optional<ExtensionPoints> Points;
  Origins Guards;
  LoopAnalysisManager LAM;
  FunctionAnalysisManager FAM;
  CGSCCAnalysisManager CGAM;
  ModuleAnalysisManager MAM;
  bool HasPlugins = false; // They may print.
};

Optimizer::Optimizer(const PipelineSpec &Pipeline, std::shared_ptr<TargetMachine> TM,
                     std::optional<Globals> Carried)
    : S(std::make_unique<State>(std::move(TM))) {
  S->OptNone.registerCallbacks(S->Callbacks);
  S->Python.attach(Pipeline.Python, S->Builder, S->MAM, S->FAM);
  registerControlFlow(S->Builder, S->Guards);
  LinkTimePoints LinkTime(S->Builder);
  S->Points.emplace(S->Builder, Pipeline.Extended);
  for (const std::string &Path : Pipeline.Plugins)
    loadPlugin(Path).registerPassBuilderCallbacks(S->Builder);
  S->HasPlugins = !Pipeline.Plugins.empty();
  if (!Pipeline.LinkTime.empty())
    LinkTime.take();

  if (Carried)
    carryGlobalsAA(S->MAM, std::move(*Carried));
  S->Builder.registerModuleAnalyses(S->MAM);
  S->Builder.registerCGSCCAnalyses(S->CGAM);
  S->Builder.registerFunctionAnalyses(S->FAM);
  S->Builder.registerLoopAnalyses(S->LAM);
  S->Builder.crossRegisterProxies(S->LAM, S->FAM, S->CGAM, S->MAM);

  S->Points->validate();
  S->Guards.clear(); // Of the passes that were only tried.
  ModulePassManager Passes;
  S->Points->invoke("pre-builtin-link", Passes);
  if (Pipeline.LinkTime == "around")
    LinkTime.Early(Passes);
  for (const std::string &Text : Pipeline.Texts)
    check(S->Builder.parsePassPipeline(Passes, Text));
  if (Pipeline.LinkTime == "around")
    LinkTime.Last(Passes);
  std::vector<std::shared_ptr<void>> Dropped;
  for (const PipelineEdit &Edit : Pipeline.Edits)
    applyEdit(Edit, Passes, S->Builder, S->Guards, Dropped);
  Tree = std::make_unique<PassTree>(std::move(Passes), S->Callbacks, S->Watcher, S->Points->Added,
                                    S->Guards);
  if (S->Watcher.passCount())
    S->Watcher.attach(S->Callbacks);
}

Optimizer::~Optimizer() = default;

std::vector<PassRecord> Optimizer::run(Module &M, const std::vector<Slice> &Slices,
                                       const FunctionSet *Only, std::pair<unsigned, unsigned> Range,
                                       const Cancellation *Cancel) {
  S->Watcher.take(); // What happened between slices belongs to no pass.
  S->Watcher.Cancel = Cancel;
  S->Watcher.Range = Range;
  S->Watcher.Skipped.clear();
  for (Function &F : M)
    if (Only && !Only->contains(&F))
      S->Watcher.Skipped[&F] = true;
  try {
    Tree->select(Slices, Only).run(M, S->MAM);
  } catch (const FatalFailure &Fatal) {
    throw FatalFailure(S->Watcher.position() + ": " + Fatal.what());
  }
  if (S->HasPlugins)
    outs().flush();
  if (S->Watcher.cancelled())
    throw Failure("cancelled");
  return S->Watcher.take();
}

void Optimizer::runText(Module &M, const std::string &Text) {
  ModulePassManager Passes;
  check(S->Builder.parsePassPipeline(Passes, Text));
  Passes.run(M, S->MAM);
}

void Optimizer::forgetBodies(Module &M) {
  S->MAM.invalidate(M, PreservedAnalyses::none());
  S->FAM.clear();
}

Optimizer::Globals Optimizer::nonEscaping(Module &M) { return nonEscapingGlobals(M, S->MAM); }

PythonPasses &Optimizer::python() { return S->Python; }

unsigned Optimizer::currentPass() const { return S->Watcher.current(); }

std::string passRegistry() {
  std::string Text;
  raw_string_ostream OS(Text);
  PassBuilder().printPassNames(OS);
  return Text;
}

} // namespace graphpm
