#include "python_passes.h"

#include "compat/private_access.h"

#include "llvm/Analysis/GlobalsModRef.h"
#include "llvm/Analysis/MemorySSA.h"
#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

namespace graphpm {
namespace {

template <bool Required> struct Proxy : PassInfoMixin<Proxy<Required>> {
  Proxy(PythonPasses &All, StringRef Text) : All(All), Text(Text) {}
  static bool isRequired() { return Required; }
  static StringRef name() { return "PythonPass"; }
  void printPipeline(raw_ostream &OS, function_ref<StringRef(StringRef)>) { OS << Text; }

  PreservedAnalyses run(Module &M, ModuleAnalysisManager &) {
    Outcome Result = All.run(Text, All.visit(), M);
    if (!Result.Changed)
      return PreservedAnalyses::all();
    PreservedAnalyses PA = afterPython(Result.KeepsControlFlow);
    PA.preserve<FunctionAnalysisManagerModuleProxy>();
    PA.abandon<GlobalsAA>();
    return PA;
  }

  PreservedAnalyses run(LazyCallGraph::SCC &C, CGSCCAnalysisManager &AM, LazyCallGraph &Graph,
                        CGSCCUpdateResult &Update) {
    auto &FAM = AM.getResult<FunctionAnalysisManagerCGSCCProxy>(C, Graph).getManager();
    Visit Given = All.visit();
    Given.Reach.Kind = "cgscc";
    for (LazyCallGraph::Node &Node : C)
      if (Required || !Node.getFunction().hasOptNone())
        Given.Reach.Functions.insert(&Node.getFunction());
    Outcome Result = All.run(Text, std::move(Given), *C.begin()->getFunction().getParent());
    if (!Result.Changed)
      return PreservedAnalyses::all();
    for (Function *F : Result.Edited) {
      for (User *U : F->users()) // What is known of a call rests on its callee's attributes.
        if (auto *Call = dyn_cast<CallBase>(U))
          FAM.invalidate(*Call->getFunction(), afterPython(/*KeepsControlFlow=*/true));
      LazyCallGraph::Node &Node = Graph.get(*F);
      updateCGAndAnalysisManagerForCGSCCPass(Graph, *Graph.lookupSCC(Node), Node, AM, Update, FAM);
    }
    PreservedAnalyses PA;
    PA.preserve<FunctionAnalysisManagerCGSCCProxy>();
    PA.preserveSet<AllAnalysesOn<Function>>();
    return PA;
  }

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    Outcome Result = All.run(Text, narrow("function", F), *F.getParent());
    return Result.Changed ? afterPython(Result.KeepsControlFlow) : PreservedAnalyses::all();
  }

  PreservedAnalyses run(Loop &L, LoopAnalysisManager &, LoopStandardAnalysisResults &Results,
                        LPMUpdater &) {
    Function &F = *L.getHeader()->getParent();
    Visit Given = narrow("loop", F);
    Given.CurrentLoop = &L;
    Given.LoopResults = &Results;
    if (!All.run(Text, std::move(Given), *F.getParent()).Changed)
      return PreservedAnalyses::all();
    PreservedAnalyses PA = getLoopPassPreservedAnalyses();
    PA.preserve<BodyStamp>();
    PA.preserve<ControlFlowStamp>();
    if (Results.MSSA)
      PA.preserve<MemorySSAAnalysis>();
    return PA;
  }

  Visit narrow(const char *Kind, Function &F) {
    Visit Given = All.visit();
    Given.Reach.Kind = Kind;
    Given.Reach.Functions.insert(&F);
    return Given;
  }

  PythonPasses &All;
  std::string Text;
};

/// Adds a pass to a manager of its own scope or a wider one. Returns whether it fits there.
template <typename Pass> bool add(LoopPassManager &To, StringRef Scope, Pass P) {
  if (Scope == "loop")
    To.addPass(std::move(P));
  return Scope == "loop";
}

template <typename Pass> bool add(FunctionPassManager &To, StringRef Scope, Pass P) {
  if (Scope == "function")
    To.addPass(std::move(P));
  else if (LoopPassManager Inner; add(Inner, Scope, std::move(P)))
    To.addPass(createFunctionToLoopPassAdaptor(std::move(Inner)));
  else
    return false;
  return true;
}

template <typename Pass> bool add(CGSCCPassManager &To, StringRef Scope, Pass P) {
  if (Scope == "cgscc")
    To.addPass(std::move(P));
  else if (FunctionPassManager Inner; add(Inner, Scope, std::move(P)))
    To.addPass(createCGSCCToFunctionPassAdaptor(std::move(Inner)));
  else
    return false;
  return true;
}

template <typename Pass> bool add(ModulePassManager &To, StringRef Scope, Pass P) {
  if (Scope == "module")
    To.addPass(std::move(P));
  else if (FunctionPassManager Inner; add(Inner, Scope, P))
    To.addPass(createModuleToFunctionPassAdaptor(std::move(Inner)));
  else if (CGSCCPassManager Inner; add(Inner, Scope, P))
    To.addPass(createModuleToPostOrderCGSCCPassAdaptor(std::move(Inner)));
  return true;
}

template <typename Kind>
void renew(Function &F, FunctionAnalysisManager &FAM, const PreservedAnalyses &PA) {
  if (auto *Cached = FAM.getCachedResult<Kind>(F); Cached && Cached->endedBy(PA))
    Cached->renew();
}

} // namespace

void PythonPasses::attach(std::vector<PythonPass> Declared, PassBuilder &Builder,
                          ModuleAnalysisManager &Modules, FunctionAnalysisManager &Functions) {
  Passes = std::move(Declared);
  MAM = &Modules;
  FAM = &Functions;
  FAM->registerPass([&] { return BodyStamp(Stamps); });
  FAM->registerPass([&] { return ControlFlowStamp(Stamps); });
  if (Passes.empty())
    return;
  // LLVM invalidates nothing of a function until all the passes of a loop nest have run.
  Watcher.AfterLoopPass = [this](Function &F, const PreservedAnalyses &PA) {
    renew<BodyStamp>(F, *FAM, PA);
    renew<ControlFlowStamp>(F, *FAM, PA);
  };

  using Inner = ArrayRef<PassBuilder::PipelineElement>;
  auto Parse = [this](StringRef Text, auto &Manager, Inner Children) {
    for (const PythonPass &Pass : Passes)
      if (Children.empty() && (Pass.Name == Text || Pass.Name == Text.split('<').first))
        return Pass.Required ? add(Manager, Pass.Scope, Proxy<true>(*this, Text))
                             : add(Manager, Pass.Scope, Proxy<false>(*this, Text));
    return false;
  };
  auto Register = [&](auto *Kind) {
    Builder.registerPipelineParsingCallback(
        std::function<bool(StringRef, decltype(*Kind), Inner)>(Parse));
  };
  Register((ModulePassManager *)nullptr);
  Register((CGSCCPassManager *)nullptr);
  Register((FunctionPassManager *)nullptr);
  Register((LoopPassManager *)nullptr);
}

bool PythonPasses::isPolicy(StringRef Text) const {
  return any_of(Passes, [&](const PythonPass &Pass) {
    return Pass.IsPolicy && Pass.Name == Text.split('<').first;
  });
}

Visit PythonPasses::visit() const {
  Visit Given;
  Given.MAM = MAM;
  Given.FAM = FAM;
  Given.CallGraph = Watcher.CallGraph;
  return Given;
}

void PythonPasses::mendAttributes(Module &M) {
  MayTrustPointers = true;
  if (std::exchange(HaveEdited, false))
    mendAllCallers(M, FAM), Watcher.forgetSize();
}

Outcome PythonPasses::run(const std::string &Text, Visit Given, Module &M) {
  bool IsInWalk = Given.CallGraph;
  const Function *Busy = Given.CurrentLoop ? Given.Reach.Functions.front() : nullptr;
  Outcome Result = Current(Text, std::move(Given));
  if (IsInWalk && Result.Changed && MayTrustPointers)
    MayTrustPointers = mendIndirectCallers(M, FAM, Busy);
  HaveEdited |= Result.Changed;
  // LLVM's passes never make GlobalsAA's facts false, so it outlives them all. Python's may.
  if (auto *Facts = Result.Changed ? MAM->getCachedResult<GlobalsAA>(M) : nullptr) {
    if (!Nothing)
      Nothing = emptyModuleLike(M);
    Facts->~GlobalsAAResult();
    new (Facts) GlobalsAAResult(noGlobalsFacts(*Nothing, *FAM));
  }
  return Result;
}

} // namespace graphpm
