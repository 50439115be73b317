#include "call_sites.h"

#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace llvm;

namespace graphpm {
namespace {

/// Holds a call's name without its function's, for the length of one inlining. Metadata would not
/// do, as it is lost where a copied call becomes an invoke.
constexpr StringLiteral Tag = "graphpm.call-site";

template <typename Action> void forEachCall(Function &F, Action Act) {
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallBase>(&I); Call && !isa<IntrinsicInst>(Call))
      Act(*Call);
}

} // namespace

/// LLVM does not say which call each copy came from, so the callee's calls are tagged meanwhile.
class CallSiteIds::TrackingAdvice : public InlineAdvice {
public:
  TrackingAdvice(CallSiteIds &Sites, std::unique_ptr<InlineAdvice> Inner, InlineAdvisor &Advisor,
                 CallBase &Call, OptimizationRemarkEmitter &Remarks)
      : InlineAdvice(&Advisor, Call, Remarks, /*IsInliningRecommended=*/true), Sites(Sites),
        Inner(std::move(Inner)), Call(&Call), Id(Sites.idOf(Call)) {
    Sites.nameCalls(*Callee);
    forEachCall(*Callee, [&](CallBase &Each) {
      StringRef Path = StringRef(Sites.Ids[&Each]).drop_front(Callee->getName().size());
      Each.addFnAttr(Attribute::get(Each.getContext(), Tag, Path));
    });
    Sites.Ids.erase(&Call); // Or the name would pass to the value that replaces the call.
  }

private:
  void recordInliningImpl() override {
    nameCopies();
    Inner->recordInlining();
  }

  void recordInliningWithCalleeDeletedImpl() override {
    nameCopies();
    Inner->recordInliningWithCalleeDeleted();
  }

  void recordUnsuccessfulInliningImpl(const InlineResult &Result) override {
    restore();
    Inner->recordUnsuccessfulInlining(Result);
  }

  void recordUnattemptedInliningImpl() override {
    restore();
    Inner->recordUnattemptedInlining();
  }

  void nameCopies() {
    forEachCall(*Caller, [&](CallBase &Each) {
      if (Attribute Path = Each.getAttributes().getFnAttr(Tag); Path.isValid()) {
        Sites.Ids.insert({&Each, Id + Path.getValueAsString().str()});
        Each.removeFnAttr(Tag);
      }
    });
    untagCallee();
  }

  void restore() {
    Sites.Ids[Call] = Id;
    untagCallee();
  }

  void untagCallee() {
    forEachCall(*Callee, [](CallBase &Each) { Each.removeFnAttr(Tag); });
  }

  CallSiteIds &Sites;
  std::unique_ptr<InlineAdvice> Inner;
  const CallBase *Call; ///< Gone once it is inlined.
  std::string Id;
};

std::string CallSiteIds::idOf(CallBase &Call) {
  if (!isNamed(Call))
    nameCalls(*Call.getCaller());
  return Ids.lookup(&Call);
}

std::unique_ptr<InlineAdvice> CallSiteIds::tracking(std::unique_ptr<InlineAdvice> Advice,
                                                    InlineAdvisor &Advisor, CallBase &Call,
                                                    OptimizationRemarkEmitter &Remarks) {
  if (!Advice->isInliningRecommended())
    return Advice;
  return std::make_unique<TrackingAdvice>(*this, std::move(Advice), Advisor, Call, Remarks);
}

bool CallSiteIds::isNamed(const CallBase &Call) const {
  auto Found = Ids.find(&Call);
  StringRef Id = Found == Ids.end() ? StringRef() : StringRef(Found->second);
  return Id.consume_front(Call.getFunction()->getName()) && Id.starts_with(":");
}

void CallSiteIds::nameCalls(Function &F) {
  forEachCall(F, [&](CallBase &Call) {
    if (isNamed(Call))
      return;
    const Function *Callee = Call.getCalledFunction();
    std::string Pair = (F.getName() + ":" + (Callee ? Callee->getName() : "*")).str();
    Ids[&Call] = Pair + "#" + std::to_string(Counts[Pair]++);
  });
}

} // namespace graphpm
