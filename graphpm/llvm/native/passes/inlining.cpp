#include "inlining.h"

#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/InlineAdvisor.h"
#include "llvm/Analysis/OptimizationRemarkEmitter.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/ReplayInlineAdvisor.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/IR/PassInstrumentation.h"

using namespace llvm;

namespace graphpm {
namespace {

/// The policy is asked only where either answer gives a correct program.
class PolicyAdvisor : public InlineAdvisor {
public:
  PolicyAdvisor(Module &M, FunctionAnalysisManager &FAM, InlineParams Given, InlineContext Context)
      : InlineAdvisor(M, FAM, Context), Usual(M, FAM, Given, Context), Params(Given) {
    Params.ComputeFullInlineCost = true; // LLVM otherwise stops counting at the threshold.
  }

private:
  /// None if the call must be inlined, or cannot be.
  std::optional<InlineQuestion> question(CallBase &Call) {
    Function &Callee = *Call.getCalledFunction();
    if (getMandatoryKind(Call, FAM, getCallerORE(Call)) != MandatoryInliningKind::NotMandatory ||
        !isInlineViable(Callee).isSuccess())
      return std::nullopt;
    auto Assumed = [&](Function &F) -> auto & { return FAM.getResult<AssumptionAnalysis>(F); };
    auto Library = [&](Function &F) -> const TargetLibraryInfo & {
      return FAM.getResult<TargetLibraryAnalysis>(F);
    };
    auto Counts = [&](Function &F) -> auto & { return FAM.getResult<BlockFrequencyAnalysis>(F); };
    auto *Profile = FAM.getResult<ModuleAnalysisManagerFunctionProxy>(*Call.getCaller())
                        .getCachedResult<ProfileSummaryAnalysis>(M);
    auto &Target = FAM.getResult<TargetIRAnalysis>(Callee);
    InlineCost Cost = getInlineCost(Call, Params, Target, Assumed, Library, Counts, Profile);
    if (Cost.isVariable())
      return InlineQuestion{&Call, Cost.getCost(), Cost.getThreshold()};
    // With a profile, LLVM may weigh a benefit in place of the threshold.
    auto Estimate = Cost.isAlways() || Cost.getCostBenefit()
                        ? getInliningCostEstimate(Call, Target, Assumed, Counts, Library, Profile)
                        : std::nullopt;
    if (!Estimate)
      return std::nullopt;
    return InlineQuestion{&Call, *Estimate, Params.DefaultThreshold};
  }

  std::unique_ptr<InlineAdvice> getAdviceImpl(CallBase &Call) override {
    return InliningPolicy::Running->Sites.tracking(decide(Call), *this, Call, getCallerORE(Call));
  }

  std::unique_ptr<InlineAdvice> decide(CallBase &Call) {
    std::unique_ptr<InlineAdvice> Advice = Usual.getAdvice(Call);
    auto Asked = question(Call);
    if (!Asked)
      return Advice;
    Asked->Advised = Advice->isInliningRecommended();
    if (InliningPolicy::Running->ask(*Asked) == Asked->Advised)
      return Advice;
    Advice->recordUnattemptedInlining();
    std::optional<InlineCost> Verdict;
    if (!Asked->Advised)
      Verdict = InlineCost::getAlways("the inlining policy");
    else
      getCallerORE(Call).emit([&] {
        return OptimizationRemarkMissed("inline", "Policy", &Call)
               << "'" << ore::NV("Callee", Call.getCalledFunction()) << "' not inlined into '"
               << ore::NV("Caller", Call.getCaller()) << "' because of the inlining policy";
      });
    return std::make_unique<DefaultInlineAdvice>(this, Call, Verdict, getCallerORE(Call));
  }

  DefaultInlineAdvisor Usual;
  InlineParams Params;
};

InlineAdvisor *makeAdvisor(Module &M, FunctionAnalysisManager &FAM, InlineParams Params,
                           InlineContext Context) {
  return new PolicyAdvisor(M, FAM, Params, Context);
}

} // namespace

InliningPolicy::InliningPolicy(PythonPasses &Python, std::string Text, ModuleAnalysisManager &MAM,
                               PassInstrumentationCallbacks &Callbacks)
    : Python(Python), Text(std::move(Text)) {
  MAM.registerPass([] { return PluginInlineAdvisorAnalysis(makeAdvisor); });
  // A bare `inline` makes an advisor of its own, unless it finds one.
  Callbacks.registerBeforeNonSkippedPassCallback([&MAM](StringRef Pass, Any Unit) {
    auto *Whole = any_cast<const Module *>(&Unit);
    if (!Whole || !Pass.contains("CGSCCPassAdaptor"))
      return;
    auto &Found = MAM.getResult<InlineAdvisorAnalysis>(const_cast<Module &>(**Whole));
    if (!Found.getAdvisor())
      Found.tryCreate(getInlineParams(), InliningAdvisorMode::Default, {},
                      {ThinOrFullLTOPhase::None, InlinePass::CGSCCInliner});
  });
}

bool InliningPolicy::ask(InlineQuestion Question) {
  Visit Given = Python.visit();
  Given.Reach.ReadOnly = "an inlining policy cannot edit the IR; use a pass";
  Question.Id = Sites.idOf(*Question.Call);
  Given.Question = std::move(Question);
  return Python.Current(Text, std::move(Given)).Changed;
}

} // namespace graphpm
