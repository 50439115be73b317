#include "watch.h"

#include "position.h"
#include "recorder.h"

#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/LLVMRemarkStreamer.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/Remarks/RemarkStreamer.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace graphpm {
namespace {

/// LLVM's own CGSCC passes look for the attribute themselves, and Python's never have to.
bool isOptNone(StringRef Class, const IRUnit &Where) {
  if (Where.C && Class == "PythonPass")
    return all_of(Where.functions(), [](Function *F) { return F->hasOptNone(); });
  return Where.F && !Where.C && Where.F->hasOptNone();
}

double secondsOn(clockid_t Clock) {
  timespec Now;
  clock_gettime(Clock, &Now);
  return Now.tv_sec + Now.tv_nsec / 1e9;
}

struct RemarkHandler : DiagnosticHandler {
  explicit RemarkHandler(Watch &Asked) : Asked(Asked) {
    for (auto [Pattern, Text] : zip(Patterns, Asked.Remarks))
      if (std::string Problem; !Text.empty() && !Pattern.emplace(Text).isValid(Problem))
        throw Failure("the remarks' pattern '" + Text + "' is invalid: " + Problem);
  }

  bool handleDiagnostics(const DiagnosticInfo &Diagnostic) override {
    if (Diagnostic.getSeverity() != DS_Remark)
      return Usual->handleDiagnostics(Diagnostic);
    if (auto *Passed = dyn_cast<OptimizationRemark>(&Diagnostic)) {
      noteInlining(*Passed);
      if (!wants(0, Passed->getPassName()))
        return true;
    }
    if (Asked.Remarks == decltype(Asked.Remarks)())
      return Usual->handleDiagnostics(Diagnostic);
    std::string Text;
    raw_string_ostream OS(Text);
    DiagnosticPrinterRawOStream Printer(OS);
    Diagnostic.print(Printer);
    Asked.tell({"remark", Text});
    return true;
  }

  /// Only an inliner's remarks tell a call that was inlined from one that was deleted.
  void noteInlining(const OptimizationRemark &Remark) {
    if (!isWatchedInliner(Remark.getPassName()))
      return;
    StringRef Callee, Caller;
    for (auto &Each : Remark.getArgs())
      if (StringRef(Each.Key).equals_insensitive("callee"))
        Callee = Each.Val;
      else if (StringRef(Each.Key).equals_insensitive("caller"))
        Caller = Each.Val;
    // A remark drops the mark of a name that is not to be mangled.
    for (const std::string &Name : {Callee.str(), "\1" + Callee.str()})
      if (!Caller.empty() && Asked.Inlined.count(Name))
        Asked.tell({"inlined", Name, Caller});
  }

  bool isWatchedInliner(StringRef Pass) const {
    return !Asked.Inlined.empty() && (Pass.contains("inlin") || Pass == "coro-annotation-elide");
  }
  bool wants(int Kind, StringRef Pass) const {
    return Patterns[Kind] && Patterns[Kind]->match(Pass);
  }
  bool isPassedOptRemarkEnabled(StringRef Pass) const override {
    return wants(0, Pass) || isWatchedInliner(Pass);
  }
  bool isMissedOptRemarkEnabled(StringRef Pass) const override { return wants(1, Pass); }
  bool isAnalysisRemarkEnabled(StringRef Pass) const override { return wants(2, Pass); }
  bool isAnyRemarkEnabled() const override { return true; }

  Watch &Asked;
  DiagnosticHandler *Usual = nullptr;
  std::array<std::optional<Regex>, 3> Patterns;
};

} // namespace

std::string Watch::tell(const Event &What) {
  double Start = secondsOn(CLOCK_MONOTONIC), CpuStart = secondsOn(CLOCK_THREAD_CPUTIME_ID);
  std::optional<std::string> Answer = Failed ? std::nullopt : Hook(What);
  HookCpuSeconds += secondsOn(CLOCK_THREAD_CPUTIME_ID) - CpuStart;
  HookSeconds += secondsOn(CLOCK_MONOTONIC) - Start;
  Failed = !Answer;
  return Answer.value_or("");
}

void Watch::stopIfFailed() const {
  if (Failed)
    throw FatalFailure("an observer failed");
}

bool Announcer::listening() const { return Records.Asked && Records.Asked->Passes; }

void Announcer::attach(PassInstrumentationCallbacks &PIC) {
  Callbacks = &PIC;
  PIC.registerShouldRunOptionalPassCallback(
      [this](StringRef Class, Any IR) { return ask(Class, IRUnit::of(IR)); });
  PIC.registerBeforeNonSkippedPassCallback([this](StringRef Class, Any IR) {
    if (!listening())
      return;
    std::optional<Event> What = describe("before", Class, IRUnit::of(IR));
    bool Wanted = What && (What->Where.hasAny(Records.Asked->Functions) ||
                           Records.Asked->Everywhere.count(What->Name.str()));
    Running.push_back(Wanted ? What : std::nullopt);
    if (Running.back())
      Records.Asked->tell(*What);
    Records.Asked->stopIfFailed();
  });
  PIC.registerAfterPassCallback([this](StringRef, Any IR, const PreservedAnalyses &Kept) {
    if (listening())
      finish(IRUnit::of(IR), !Kept.areAllPreserved());
  });
  PIC.registerAfterPassInvalidatedCallback([this](StringRef, const PreservedAnalyses &) {
    if (listening())
      finish({}, true);
  });
  PIC.registerBeforeAnalysisCallback(
      [this](StringRef Class, Any IR) { analysis("computed", Class, IR); });
  PIC.registerAnalysisInvalidatedCallback(
      [this](StringRef Class, Any IR) { analysis("invalidated", Class, IR); });
  PIC.registerAnalysesClearedCallback([this](StringRef Unit) {
    if (Records.Asked && Records.Asked->Analyses)
      Records.Asked->tell({"cleared", Unit});
  });
}

std::optional<Event> Announcer::describe(const char *Kind, StringRef Class, IRUnit Where) {
  const Place *Own = Records.placeOf(Class);
  if (Own && Records.isLeftOut(*Own, Where))
    return std::nullopt;
  StringRef Name = listening() ? Callbacks->getPassNameForClassName(Class) : "";
  return Event{Kind, Class, Name, Where, Own && Own->Leaf ? int(Own->Id) : -1, Own && !Own->Leaf};
}

bool Announcer::ask(StringRef Class, IRUnit Where) {
  bool OptNone = isOptNone(Class, Where);
  std::optional<Event> What = OptNone || listening() ? describe("ask", Class, Where) : std::nullopt;
  if (!What)
    return !OptNone;
  What->Flag = OptNone;
  std::string Reason = OptNone ? "optnone" : "";
  if (listening() && Where.hasAny(Records.Asked->Functions)) {
    Reason = Records.Asked->tell(*What);
    Records.Asked->stopIfFailed();
  }
  if (!Reason.empty() && What->Index >= 0)
    Records.skipped(What->Index, Reason);
  return Reason.empty();
}

void Announcer::finish(IRUnit Where, bool Changed) {
  std::optional<Event> What = Running.back();
  Running.pop_back();
  if (What) {
    What->Kind = "after", What->Where = Where, What->Flag = Changed;
    Records.Asked->tell(*What);
  }
  Records.Asked->stopIfFailed();
}

void Announcer::analysis(const char *Kind, StringRef Class, const Any &IR) {
  if (Records.Asked && Records.Asked->Analyses && !Class.starts_with("graphpm::"))
    Records.Asked->tell({Kind, Class, Callbacks->getPassNameForClassName(Class), IRUnit::of(IR)});
}

CodeGate::CodeGate(LLVMContext &Context, Watch *Asked) : Context(Context), Asked(Asked) {
  Context.setOptPassGate(*this);
}

CodeGate::~CodeGate() { Context.setOptPassGate(getGlobalPassGate()); }

bool CodeGate::shouldRunPass(StringRef Pass, StringRef Unit) const {
  if (Asked && Asked->Detail) {
    auto Start = std::exchange(Since, std::chrono::steady_clock::now());
    if (!Function.empty())
      Asked->Seconds[Function] += std::chrono::duration<double>(Since - Start).count();
  }
  if (StringRef Name = Unit; Name.consume_front("function (") && Name.consume_back(")")) {
    Function = Name;
  } else if (Unit.starts_with("module")) {
    Function.clear();
  }
  enterPass(Pass, Function);
  if (!Asked || !Asked->Passes)
    return true;
  std::string Reason = Asked->tell({"ask-codegen", Unit, Pass});
  Asked->stopIfFailed();
  return Reason.empty();
}

RemarkScope::RemarkScope(LLVMContext &Context, Watch *Asked) : Context(Context) {
  if (!Asked)
    return;
  auto Handler = std::make_unique<RemarkHandler>(*Asked);
  if (Asked->RecordRemarks)
    check(setupLLVMOptimizationRemarks(Context, Yaml.emplace(Asked->Recorded),
                                       *Asked->RecordRemarks, "yaml", false));
  Context.setDiagnosticsHotnessRequested(Asked->Hotness.has_value());
  Context.setDiagnosticsHotnessThreshold(Asked->Hotness.value_or(0));
  if (Asked->Remarks == decltype(Asked->Remarks)() && Asked->Inlined.empty())
    return;
  Usual = Context.getDiagnosticHandler();
  Handler->Usual = Usual.get();
  Context.setDiagnosticHandler(std::move(Handler), true);
}

RemarkScope::~RemarkScope() {
  if (Usual)
    Context.setDiagnosticHandler(std::move(Usual), true);
  if (Yaml) {
    finalizeLLVMOptimizationRemarks(Context);
    Context.setLLVMRemarkStreamer(nullptr);
    Context.setMainRemarkStreamer(nullptr);
  }
}

} // namespace graphpm
