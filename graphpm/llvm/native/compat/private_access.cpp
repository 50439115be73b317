#include "private_access.h"

#include "pass_models.h"
#include "passes/control_flow.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace llvm;

namespace graphpm {
namespace {

/// Looks to LLVM exactly like the pass that it points to.
template <typename Unit, typename Manager, typename... Args>
struct Borrowed : Concept<Unit, Manager, Args...> {
  explicit Borrowed(Concept<Unit, Manager, Args...> &Inner) : Inner(Inner) {}
  PreservedAnalyses run(Unit &IR, Manager &AM, Args... Extra) override {
    return Inner.run(IR, AM, Extra...);
  }
  void printPipeline(raw_ostream &OS, function_ref<StringRef(StringRef)> Names) override {
    Inner.printPipeline(OS, Names);
  }
  StringRef name() const override { return Inner.name(); }
  bool isRequired() const override { return Inner.isRequired(); }

  Concept<Unit, Manager, Args...> &Inner;
};

/// Reports to the recorder. An adaptor is not timed, and its analyses count as its first pass's.
template <typename Unit, typename Manager, typename... Args>
struct Probe : Borrowed<Unit, Manager, Args...> {
  Probe(Held<Unit, Manager, Args...> Pass, Recorder &Watcher, const Place &Own)
      : Borrowed<Unit, Manager, Args...>(*Pass), Pass(std::move(Pass)), Watcher(Watcher), Own(Own) {
  }

  StringRef name() const override { return Own.Class; }

  PreservedAnalyses run(Unit &IR, Manager &AM, Args... Extra) override {
    IRUnit Where(IR);
    if (Watcher.isLeftOut(Own, Where) || Watcher.hasStopped(Own, Where))
      return PreservedAnalyses::all();
    Watcher.enter(Own.Id, Where);
    SaveAndRestore Graph(Watcher.CallGraph);
    if constexpr (std::is_same_v<Unit, SCC>)
      Watcher.CallGraph = &std::get<0>(std::tie(Extra...));
    // The inliner's wrapper moves these as it runs, and would find their husks if run again.
    if constexpr (std::is_same_v<Unit, Module>)
      if (auto *Wrapper = as<ModuleInlinerWrapperPass>(*Pass))
        erase(Wrapper->AfterCGMPM.Passes, nullptr);
    if (!Own.Leaf) {
      Watcher.forgetSize(); // An adaptor of loops edits their function itself.
      PreservedAnalyses Preserved = Pass->run(IR, AM, Extra...);
      Watcher.forgetSize();
      return Preserved;
    }
    Stopwatch Run = Watcher.start(Where);
    PreservedAnalyses Preserved = Pass->run(IR, AM, Extra...);
    Watcher.ran(Own.Id, Run, !Preserved.allAnalysesInSetPreserved<AllAnalysesOn<Unit>>());
    if (Where.L && Watcher.AfterLoopPass)
      Watcher.AfterLoopPass(const_cast<Function &>(*Where.F), Preserved);
    return Preserved;
  }

  Held<Unit, Manager, Args...> Pass;
  Recorder &Watcher;
  const Place &Own;
};

struct OnlyFunctions : PassInfoMixin<OnlyFunctions> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &FAM) {
    return !Only || Only->contains(&F) ? Passes.run(F, FAM) : PreservedAnalyses::all();
  }
  static bool isRequired() { return true; }
  static StringRef name() { return "PassManager<Function>"; } // Which is what it stands for.

  FunctionPassManager Passes;
  const FunctionSet *Only = nullptr;
};

using Nodes = std::vector<PassNode>;

/// Describes each pass and puts a probe around it.
class Walker {
public:
  Walker(PassInstrumentationCallbacks &Callbacks, Recorder &Watcher, const Origins &Points,
         const Origins &Guards)
      : Callbacks(Callbacks), Watcher(Watcher), Points(Points), Guards(Guards) {}

  template <typename Unit, typename Manager, typename... Args>
  void visit(Held<Unit, Manager, Args...> &Pass, const char *Scope, Nodes &Out) {
    unsigned Id = Watcher.passCount();
    SaveAndRestore Outer(Point);
    if (auto Origin = Points.find(Pass.get()); Origin != Points.end())
      Point = Origin->second;
    SaveAndRestore Unguarded(Guard);
    if (auto Own = Guards.find(Pass.get()); Own != Guards.end())
      Guard += (Guard.empty() ? "" : ",") + Own->second;
    PassNode Node{printPass(*Pass, Callbacks), Scope, {}, Point.str(), Guard};
    descend(*Pass, Node);
    bool Leaf = Node.Children.empty();
    if (Leaf)
      Watcher.addPass(Node.Text);
    else
      Node.Text = StringRef(Node.Text).split('(').first.str();
    Place Own{Pass->name().str(), Id, Watcher.passCount(), Leaf, {}};
    // Coroutines must be lowered whatever else is left out.
    bool Always = Leaf ? StringRef(Node.Text).starts_with("coro-") : std::is_same_v<Unit, SCC>;
    for (StringRef Part : split(Guard, ','))
      if (auto [Key, Value] = Part.drop_back().split('='); Key.consume_front("only<") && !Always)
        Own.Wanted.emplace_back(Key, Value);
    Pass = std::make_unique<Probe<Unit, Manager, Args...>>(std::move(Pass), Watcher,
                                                           Watcher.addPlace(std::move(Own)));
    Out.push_back(std::move(Node));
  }

private:
  template <typename ManagerT> void visitAll(ManagerT &Manager, const char *Scope, Nodes &Out) {
    for (auto &Pass : Manager.Passes)
      visit(Pass, Scope, Out);
  }

  void visitAll(LoopPassManager &Manager, const char *Scope, Nodes &Out) {
    unsigned Loops = 0, Nests = 0;
    for (unsigned I = 0; I != Manager.IsLoopNestPass.size(); ++I)
      if (Manager.IsLoopNestPass[I])
        visit(Manager.LoopNestPasses[Nests++], Scope, Out);
      else
        visit(Manager.LoopPasses[Loops++], Scope, Out);
  }

  /// An adaptor holds either a manager or a single pass.
  template <typename ManagerT, typename Erased>
  void visitBody(std::unique_ptr<Erased> &Body, const char *Scope, PassNode &Node) {
    if (auto *Manager = as<ManagerT>(*Body))
      visitAll(*Manager, Scope, Node.Children);
    else
      visit(Body, Scope, Node.Children);
  }

  void descend(Concept<Module, ModuleAnalysisManager> &Pass, PassNode &Node) {
    if (auto *Adaptor = as<ModuleToFunctionPassAdaptor>(Pass))
      visitBody<FunctionPassManager>(Adaptor->Pass, "function", Node);
    else if (auto *Adaptor = as<ModuleToPostOrderCGSCCPassAdaptor>(Pass))
      visitBody<CGSCCPassManager>(Adaptor->Pass, "cgscc", Node);
    else if (auto *Conditional = as<CoroConditionalWrapper>(Pass))
      visitAll(Conditional->PM, "module", Node.Children);
    else if (auto *Wrapper = as<ModuleInlinerWrapperPass>(Pass))
      descend(*Wrapper, Node);
    else if (auto *Repeat = as<Fixpoint<Module>>(Pass))
      visitAll(Repeat->Passes, "module", Node.Children);
  }

  /// The wrapper assembles its adaptors only as it runs; this is the shape it gives them.
  void descend(ModuleInlinerWrapperPass &Wrapper, PassNode &Node) {
    Node.Text = "module";
    visitAll(Wrapper.MPM, "module", Node.Children);
    Nodes Body;
    visitAll(Wrapper.PM, "cgscc", Body);
    if (unsigned Limit = Wrapper.MaxDevirtIterations)
      Body = {PassNode{"devirt<" + std::to_string(Limit) + ">", "cgscc", Body}};
    Node.Children.push_back({"cgscc", "module", Body});
    visitAll(Wrapper.AfterCGMPM, "module", Node.Children);
  }

  void descend(ModuleToPostOrderCGSCCPassAdaptor::PassConceptT &Pass, PassNode &Node) {
    if (auto *Adaptor = as<CGSCCToFunctionPassAdaptor>(Pass))
      visitBody<FunctionPassManager>(Adaptor->Pass, "function", Node);
    else if (auto *Repeat = as<DevirtSCCRepeatedPass>(Pass))
      visitBody<CGSCCPassManager>(Repeat->Pass, "cgscc", Node);
  }

  void descend(FunctionConcept &Pass, PassNode &Node) {
    if (auto *Adaptor = as<FunctionToLoopPassAdaptor>(Pass))
      visitBody<LoopPassManager>(Adaptor->Pass, "loop", Node);
    else if (auto *Repeat = as<Fixpoint<Function>>(Pass))
      visitAll(Repeat->Passes, "function", Node.Children);
  }

  template <typename Unit>
  void descend(Concept<Unit, LoopAnalysisManager, LoopStandardAnalysisResults &, LPMUpdater &> &,
               PassNode &) {}

  PassInstrumentationCallbacks &Callbacks;
  Recorder &Watcher;
  const Origins &Points, &Guards;
  StringRef Point;
  std::string Guard;
};

} // namespace

template <typename Manager> std::vector<const void *> passesOf(Manager &Passes) {
  std::vector<const void *> All;
  auto Add = [&](auto &List) {
    for (auto &Pass : List)
      All.push_back(Pass.get());
  };
  if constexpr (std::is_same_v<Manager, LoopPassManager>)
    Add(Passes.LoopPasses), Add(Passes.LoopNestPasses);
  else
    Add(Passes.Passes);
  return All;
}
template std::vector<const void *> passesOf(ModulePassManager &);
template std::vector<const void *> passesOf(CGSCCPassManager &);
template std::vector<const void *> passesOf(FunctionPassManager &);
template std::vector<const void *> passesOf(LoopPassManager &);

LinkTimePoints::LinkTimePoints(PassBuilder &Builder)
    : Builder(Builder), TargetEarly(Builder.FullLinkTimeOptimizationEarlyEPCallbacks.size()),
      TargetLast(Builder.FullLinkTimeOptimizationLastEPCallbacks.size()) {}

void LinkTimePoints::take() {
  auto Take = [](auto &Callbacks, size_t Kept) {
    auto Taken = to_vector(drop_begin(Callbacks, Kept));
    Callbacks.truncate(Kept);
    return [Taken](ModulePassManager &Passes) {
      for (auto &Callback : Taken)
        Callback(Passes, OptimizationLevel::O2);
    };
  };
  Early = Take(Builder.FullLinkTimeOptimizationEarlyEPCallbacks, TargetEarly);
  Last = Take(Builder.FullLinkTimeOptimizationLastEPCallbacks, TargetLast);
}

PassTree::PassTree(ModulePassManager Manager, PassInstrumentationCallbacks &Callbacks,
                   Recorder &Watcher, const Origins &Points, const Origins &Guards)
    : Passes(std::move(Manager)) {
  Walker Walk(Callbacks, Watcher, Points, Guards);
  for (auto &Pass : Passes.Passes) {
    auto *Adaptor = as<ModuleToFunctionPassAdaptor>(*Pass);
    auto *Body = Adaptor ? as<FunctionPassManager>(*Adaptor->Pass) : nullptr;
    Walk.visit(Pass, "module", Nodes);
    TopLevel &Top = Tops.emplace_back();
    if (Body)
      for (auto &Child : Body->Passes)
        Top.FunctionPasses.push_back(Child.get());
    else if (Adaptor)
      Top.FunctionPasses.push_back(Adaptor->Pass.get());
    Top.EagerlyInvalidate = Adaptor && Adaptor->EagerlyInvalidate;
  }
}

ModulePassManager PassTree::select(const std::vector<Slice> &Slices, const FunctionSet *Only) {
  ModulePassManager Chosen;
  for (const Slice &Part : Slices) {
    const TopLevel &Top = Tops.at(Part.Index);
    if (Part.Children.empty()) {
      Chosen.Passes.push_back(
          std::make_unique<Borrowed<Module, ModuleAnalysisManager>>(*Passes.Passes[Part.Index]));
      continue;
    }
    OnlyFunctions Body;
    Body.Only = Only;
    for (unsigned Child : Part.Children)
      Body.Passes.Passes.push_back(std::make_unique<Borrowed<Function, FunctionAnalysisManager>>(
          *Top.FunctionPasses.at(Child)));
    Chosen.addPass(createModuleToFunctionPassAdaptor(std::move(Body), Top.EagerlyInvalidate));
  }
  return Chosen;
}

unsigned subclassData(const Value &V) { return V.SubclassData; }

std::vector<std::pair<std::string, std::string>> passClasses() {
  PassInstrumentationCallbacks Callbacks;
  PassBuilder Builder(nullptr, PipelineTuningOptions(), std::nullopt, &Callbacks);
  Callbacks.getPassNameForClassName("VerifierPass"); // The table is filled on first use.
  std::vector<std::pair<std::string, std::string>> Pairs;
  for (auto &[Class, Name] : Callbacks.ClassToPassName)
    Pairs.emplace_back(Class, Name);
  sort(Pairs);
  return Pairs;
}

void claimParent(Function &F, Module *M) { F.Parent = M; }

} // namespace graphpm
