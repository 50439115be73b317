#include "optimizer.h"

#include "compat/size_levels.h"
#include "compat/walk_order.h"
#include "control_flow.h"
#include "inlining.h"
#include "opt_options.h"
#include "position.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Support/SaveAndRestore.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;

namespace graphpm {
namespace {

PipelineTuningOptions tuning(const PipelineSpec &Pipeline) {
  PipelineTuningOptions Options;
  tuneAsOpt(Options, Pipeline.OptOptions);
  if (!Pipeline.Tuning)
    return Options;
  auto On = [&](const char *Name) { return is_contained(*Pipeline.Tuning, Name); };
  Options.LoopUnrolling = Options.LoopInterleaving = On("unroll");
  Options.LoopVectorization = On("vectorize");
  Options.SLPVectorization = On("slp");
  Options.LoopInterchange = On("interchange");
  Options.MergeFunctions = On("merge-functions");
  Options.CallGraphProfile = On("cg-profile");
  return Options;
}

std::optional<PGOOptions> profile(const PipelineSpec &Pipeline) {
  auto &[Kind, File] = Pipeline.Profile;
  if (Kind == "sample")
    return PGOOptions(File, "", "", "", PGOOptions::SampleUse, PGOOptions::NoCSAction,
                      PGOOptions::ColdFuncOpt::Default, /*DebugInfoForProfiling=*/true);
  if (Kind == "use")
    return PGOOptions(File, "", "", "", PGOOptions::IRUse);
  if (Kind == "cs-generate")
    return PGOOptions("", File, "", "", PGOOptions::IRUse, PGOOptions::CSIRInstr);
  if (Kind == "cs-use")
    return PGOOptions(File, "", "", "", PGOOptions::IRUse, PGOOptions::CSIRUse);
  return profileAsOpt(Pipeline.OptOptions);
}

/// LLVM's parser would set the vectorizers by the level. Returns whether `Text` was a default.
bool addTuned(PassBuilder &Builder, ModulePassManager &Passes, StringRef Text) {
  auto [Name, Rest] = Text.split('<');
  auto Level = Rest.consume_back(">") ? compat::levelNamed(Rest) : std::nullopt;
  if (Level && Name == "default")
    Passes.addPass(Builder.buildPerModuleDefaultPipeline(*Level));
  else if (Level && Name == "lto-pre-link")
    Passes.addPass(Builder.buildLTOPreLinkDefaultPipeline(*Level));
  else if (Level && Name == "thinlto-pre-link")
    Passes.addPass(Builder.buildThinLTOPreLinkDefaultPipeline(*Level));
  else
    return false;
  return true;
}

} // namespace

// The order matters: each member refers to those before it.
struct Optimizer::State {
  State(std::shared_ptr<TargetMachine> Machine, const PipelineSpec &Pipeline)
      : TM(std::move(Machine)), Checks(Pipeline.OptOptions),
        Builder(TM.get(), tuning(Pipeline), profile(Pipeline), &Callbacks) {}

  std::shared_ptr<TargetMachine> TM;
  DebugInfoChecks Checks;
  Recorder Watcher;
  PythonPasses Python{Watcher};
  Announcer Events{Watcher};
  PassInstrumentationCallbacks Callbacks;
  PassBuilder Builder;
  std::optional<ExtensionPoints> Points;
  std::optional<InliningPolicy> Policy;
  Origins Guards;
  LoopAnalysisManager LAM;
  FunctionAnalysisManager FAM;
  CGSCCAnalysisManager CGAM;
  ModuleAnalysisManager MAM;
  bool HasPlugins = false; // They may print.
};

Optimizer::Optimizer(const PipelineSpec &Pipeline, std::shared_ptr<TargetMachine> TM, bool ForShard)
    : S(std::make_unique<State>(std::move(TM), Pipeline)) {
  S->Events.attach(S->Callbacks);
  S->Python.attach(Pipeline.Python, S->Builder, S->MAM, S->FAM);
  if (!ForShard && !Pipeline.Python.empty())
    S->Callbacks.registerAfterPassCallback([this](StringRef, Any Unit, const PreservedAnalyses &) {
      if (auto *Whole = any_cast<const Module *>(&Unit))
        S->Python.mendAttributes(const_cast<Module &>(**Whole));
    });
  registerControlFlow(S->Builder, S->Guards);
  compat::registerOptimizeForSize(S->Builder);
  LinkTimePoints LinkTime(S->Builder);
  S->Points.emplace(S->Builder, Pipeline.Extended);
  for (const std::string &Path : Pipeline.Plugins)
    if (auto Register = loadPlugin(Path).RegisterPassBuilderCallbacks)
      Register(S->Builder);
  S->HasPlugins = !Pipeline.Plugins.empty();
  if (!Pipeline.LinkTime.empty())
    LinkTime.take();

  if (ForShard)
    carryGlobalsAA(S->MAM);
  registerAnalysesAsOpt(S->Builder, S->FAM, S->TM.get(), Pipeline.OptOptions);
  S->Checks.attach(S->Callbacks, S->MAM);
  S->Builder.registerModuleAnalyses(S->MAM);
  S->Builder.registerCGSCCAnalyses(S->CGAM);
  S->Builder.registerFunctionAnalyses(S->FAM);
  S->Builder.registerLoopAnalyses(S->LAM);
  S->Builder.crossRegisterProxies(S->LAM, S->FAM, S->CGAM, S->MAM);

  S->Points->validate();
  S->Guards.clear(); // Of the passes that were only tried.
  ModulePassManager Passes;
  S->Checks.addFirst(Passes);
  S->Points->invoke("pre-builtin-link", Passes);
  if (Pipeline.LinkTime == "around")
    LinkTime.Early(Passes);
  auto Add = [&](ModulePassManager &To, const std::string &Text) {
    if (!Pipeline.Tuning || !addTuned(S->Builder, To, Text))
      check(S->Builder.parsePassPipeline(To, compat::withKnownLevels(Text)));
  };
  for (const std::string &Text : Pipeline.Texts)
    Add(Passes, Text);
  if (Pipeline.LinkTime == "around")
    LinkTime.Last(Passes);
  S->Checks.addLast(Passes);
  std::vector<ModulePassManager> Sources;
  Sources.push_back(std::move(Passes));
  for (const std::string &Text : Pipeline.Edited.Spares)
    Add(Sources.emplace_back(), Text);
  Passes = arrange(Pipeline.Edited, std::move(Sources), S->Builder, S->Points->Added, S->Guards);
  Tree = std::make_unique<PassTree>(std::move(Passes), S->Callbacks, S->Watcher, S->Points->Added,
                                    S->Guards);
  if (S->Watcher.passCount())
    S->Watcher.attach(S->Callbacks);
  for (unsigned Pass = 0; Pass != S->Watcher.passCount() && !S->Policy; ++Pass)
    if (const std::string &Text = S->Watcher.text(Pass); S->Python.isPolicy(Text))
      S->Policy.emplace(S->Python, Text, S->MAM, S->Callbacks);
}

Optimizer::~Optimizer() = default;

std::vector<PassRecord> Optimizer::run(Module &M, const std::vector<Slice> &Slices,
                                       const FunctionSet *Only, std::pair<unsigned, unsigned> Range,
                                       WalkStop *OfWalk, const Cancellation *Cancel, Watch *Asked) {
  S->Watcher.take(); // What happened between slices belongs to no pass.
  S->Watcher.Cancel = Cancel;
  S->Watcher.Range = Range;
  S->Watcher.Stop = OfWalk;
  S->Watcher.Skipped.clear();
  for (Function &F : M)
    if (Only && !Only->contains(&F))
      S->Watcher.Skipped[&F] = true;
  SaveAndRestore Outer(InliningPolicy::Running, S->Policy ? &*S->Policy : nullptr);
  SaveAndRestore Unwatched(S->Watcher.Asked, Asked);
  if (OfWalk)
    followWalkOrder(M, S->MAM);
  inPasses(/*CodeGeneration=*/false, [&] {
    RemarkScope Remarks(M.getContext(), Asked);
    try {
      Tree->select(Slices, Only).run(M, S->MAM);
    } catch (...) {
      if (Asked)
        Asked->BeforeFailure = S->Watcher.take();
      throw;
    }
    if (Asked)
      Asked->stopIfFailed();
  });
  if (S->HasPlugins)
    outs().flush();
  if (S->Watcher.cancelled())
    throw Failure("cancelled");
  return S->Watcher.take();
}

void Optimizer::runText(Module &M, const std::string &Text) {
  ModulePassManager Passes;
  check(S->Builder.parsePassPipeline(Passes, compat::withKnownLevels(Text)));
  Passes.run(M, S->MAM);
}

void Optimizer::forgetBodies(Module &M) {
  S->MAM.invalidate(M, PreservedAnalyses::none());
  S->FAM.clear();
}

GlobalsFacts Optimizer::globalsFacts(Module &M) { return GlobalsFacts::of(M, S->MAM); }

PythonPasses &Optimizer::python() { return S->Python; }

unsigned Optimizer::currentPass() const { return S->Watcher.current(); }

std::string passRegistry() {
  std::string Text;
  raw_string_ostream OS(Text);
  PassBuilder().printPassNames(OS);
  return Text;
}

} // namespace graphpm
