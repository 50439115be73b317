#include "recorder.h"

#include "parts/view.h"

#include "position.h"

#include "llvm/Analysis/LazyCallGraph.h"
#include "llvm/IR/Function.h"
#include "llvm/IR/PassInstrumentation.h"

using namespace llvm;

namespace graphpm {

void Recorder::attach(PassInstrumentationCallbacks &PIC) {
  Callbacks = &PIC;
  PIC.registerBeforeAnalysisCallback([this](StringRef Class, Any) {
    lap();
    ClassName Asker = Computing.empty() ? nullptr : Computing.back();
    if (!InPass && Class == LazyCallGraphAnalysis::name())
      WalkDepth = Computing.size() + 1;
    count(asking().Computed[{Asker, Class.data()}], Class);
    Computing.push_back(Class.data());
  });
  PIC.registerAfterAnalysisCallback([this](StringRef, Any) {
    lap();
    if (Computing.size() == WalkDepth)
      WalkDepth = 0;
    Computing.pop_back();
  });
  PIC.registerAnalysisInvalidatedCallback(
      [this](StringRef Class, Any) { count(Passes[Current].Invalidated[Class.data()], Class); });
}

void Recorder::count(unsigned &Times, StringRef Class) {
  if (!Times++)
    Classes.try_emplace(Class.data(), Class);
}

unsigned Recorder::addPass(std::string Text) {
  Passes.emplace_back().Text = std::move(Text);
  return Passes.size() - 1;
}

void Recorder::lap() {
  if (!detailed())
    return;
  auto Start = std::exchange(Lap, std::chrono::steady_clock::now());
  if (!Computing.empty())
    asking().AnalysisSeconds[Computing.back()] +=
        std::chrono::duration<double>(Lap - Start).count();
}

const Place &Recorder::addPlace(Place New) {
  const Place &Kept = Places.emplace_back(std::move(New));
  ByClass[Kept.Class.data()] = &Kept;
  return Kept;
}

bool Recorder::isLeftOut(const Place &Pass, const IRUnit &Where) const {
  if (cancelled())
    return true;
  if (Where.F && isStandIn(*Where.F) && Where.F->getParent()->getNamedMetadata(RegionSymbols))
    return true;
  if (const Function *F = Where.F)
    for (auto &[Key, Value] : Pass.Wanted)
      if (F->hasFnAttribute(Key) && F->getFnAttribute(Key).getValueAsString() != Value)
        return true;
  if (Where.C) {
    int Copies = count_if(*Where.C, [&](auto &Node) { return Skipped.count(&Node.getFunction()); });
    // Passes may do what they like to a copy, except change its signature.
    if (Copies == Where.C->size() || (Copies && Pass.Leaf && text(Pass.Id) == "argpromotion"))
      return true;
  }
  return !Where.M && (Pass.End <= Range.first || Pass.Id >= Range.second);
}

bool Recorder::hasStopped(const Place &Pass, const IRUnit &Where) {
  if (!Stop || Where.M)
    return false;
  if (Stop->At.empty() && Where.C && Pass.Id == Stop->Before && Where.size() > Stop->Size)
    append_range(Stop->At, Where.functions());
  if (Stop->At.empty() && Pass.Leaf && Pass.Id == Stop->Last)
    append_range(Stop->Done, Where.functions());
  return !Stop->At.empty();
}

void Recorder::enter(unsigned Pass, const IRUnit &Where) {
  Current = Pass;
  if (Where.C && !ForWalk.Computed.empty()) {
    for (auto [Edge, Count] : ForWalk.Computed)
      Passes[Pass].Computed[Edge] += Count;
    for (auto [Class, Seconds] : ForWalk.AnalysisSeconds)
      Passes[Pass].AnalysisSeconds[Class] += Seconds;
    ForWalk = {};
  }
  enterPass(text(Pass), Where.F ? Where.F->getName() : "");
}

static Snapshot snapshot(const Module *M, ArrayRef<const Function *> Functions,
                         uint64_t ByAddress) {
  int64_t Size = M ? IRUnit(*M).size() : 0;
  for (const Function *F : Functions)
    Size += F->getInstructionCount();
  return {Size, ByAddress, stateOf(M, Functions, /*ByPlace=*/true)};
}

Stopwatch Recorder::start(const IRUnit &Where) {
  Stopwatch Run;
  InPass = true;
  if (detailed()) {
    auto Functions = Where.functions();
    const void *Unit = Where.M                 ? static_cast<const void *>(Where.M)
                       : Functions.size() == 1 ? Where.F
                                               : nullptr;
    if (std::exchange(Counted, Unit) != Unit || !Unit)
      Latest = snapshot(Where.M, Functions, stateOf(Where.M, Functions, /*ByPlace=*/false));
    Run.M = Where.M, Run.Before = Latest, Run.OfLoop = Where.L;
    for (Function *F : Functions)
      Run.Functions.emplace_back(F, &Asked->Seconds[F->getName()]);
    if (Where.C && Where.F) {
      Run.Parent = Where.F->getParent();
      for (Function *F : Functions)
        Run.Names.push_back(F->getName().str());
    }
  }
  Run.HookSeconds = Asked ? Asked->HookSeconds : 0;
  Run.Start = std::chrono::steady_clock::now();
  return Run;
}

bool Recorder::compare(const Stopwatch &Run, bool Claimed) {
  // To hash all of a function after each pass on each of its loops takes quadratic time.
  constexpr int64_t LargeFunction = 2000;
  if (Run.OfLoop && Run.Before.Size > LargeFunction) {
    if (Claimed)
      Latest.Size = cast<Function>(Run.Functions[0].first)->getInstructionCount();
    if (Latest.Size <= LargeFunction) // The next pass needs its hashes.
      forgetSize();
    return Claimed;
  }
  SmallVector<const Function *, 1> Functions;
  for (auto [Index, One] : enumerate(Run.Functions)) {
    auto *F = cast_or_null<Function>(One.first);
    if (Run.Parent && (!F || F->empty()))
      F = Run.Parent->getFunction(Run.Names[Index]);
    if (F)
      Functions.push_back(F);
  }
  if (uint64_t Now = stateOf(Run.M, Functions, /*ByPlace=*/false); Now != Run.Before.ByAddress)
    Latest = snapshot(Run.M, Functions, Now);
  return Latest.ByPlace != Run.Before.ByPlace;
}

void Recorder::ran(unsigned Pass, const Stopwatch &Run, bool Claimed) {
  std::chrono::duration<double> Time = std::chrono::steady_clock::now() - Run.Start;
  Time -= std::chrono::duration<double>(Asked ? Asked->HookSeconds - Run.HookSeconds : 0);
  InPass = false;
  PassRecord &Totals = Passes[Pass].Totals;
  ++Totals.Runs;
  Totals.Claims += Claimed;
  Totals.Seconds += Time.count();
  for (auto &[F, Seconds] : Run.Functions)
    *Seconds += Time.count() / Run.Functions.size();
  // infer-alignment, for one, edits the IR and preserves all. Others claim more than they do.
  if (detailed()) {
    Totals.Changes += compare(Run, Claimed);
    Totals.Growth += Latest.Size - Run.Before.Size;
  } else {
    Totals.Changes += Claimed && !StringRef(text(Pass)).starts_with("invalidate<");
  }
}

std::vector<PassRecord> Recorder::take() {
  // The proxies between analysis managers have no name in a pipeline, and are left out.
  auto NameOf = [&](ClassName Class) {
    return Class ? Callbacks->getPassNameForClassName(Classes[Class]).str() : "";
  };
  forgetSize();
  ForWalk = {}, InPass = false;
  std::vector<PassRecord> Records;
  for (auto [Index, Pass] : enumerate(Passes)) {
    PassRecord Record = std::exchange(Pass.Totals, {});
    Record.Pass = Index;
    for (auto [Edge, Count] : Pass.Computed)
      if (std::string Name = NameOf(Edge.second); !Name.empty())
        Record.Computed[NameOf(Edge.first)][Name] += Count;
    for (auto [Class, Count] : Pass.Invalidated)
      if (std::string Name = NameOf(Class); !Name.empty())
        Record.Invalidated[Name] += Count;
    for (auto [Class, Seconds] : Pass.AnalysisSeconds)
      if (std::string Name = NameOf(Class); !Name.empty())
        Record.AnalysisSeconds[Name] += Seconds;
    Pass.AnalysisSeconds.clear();
    Pass.Computed.clear();
    Pass.Invalidated.clear();
    if (Record.Runs || !Record.Computed.empty() || !Record.Invalidated.empty() ||
        !Record.Skipped.empty())
      Records.push_back(std::move(Record));
  }
  return Records;
}

} // namespace graphpm
