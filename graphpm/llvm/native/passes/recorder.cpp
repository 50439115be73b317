#include "recorder.h"

#include "parts/view.h"

#include "position.h"

#include "llvm/IR/Function.h"
#include "llvm/IR/PassInstrumentation.h"

using namespace llvm;

namespace graphpm {

void Recorder::attach(PassInstrumentationCallbacks &PIC) {
  Callbacks = &PIC;
  PIC.registerBeforeAnalysisCallback([this](StringRef Class, Any) {
    lap();
    ClassName Name = intern(Class);
    ++Passes[Current].Computed[{Computing.empty() ? nullptr : Computing.back(), Name}];
    Computing.push_back(Name);
  });
  PIC.registerAfterAnalysisCallback([this](StringRef, Any) {
    lap();
    Computing.pop_back();
  });
  PIC.registerAnalysisInvalidatedCallback(
      [this](StringRef Class, Any) { ++Passes[Current].Invalidated[intern(Class)]; });
}

Recorder::ClassName Recorder::intern(StringRef Class) {
  Classes.try_emplace(Class.data(), Class);
  return Class.data();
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
    Passes[Current].AnalysisSeconds[Computing.back()] +=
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

void Recorder::enter(unsigned Pass, const IRUnit &Where) {
  Current = Pass;
  enterPass(text(Pass), Where.F ? Where.F->getName() : "");
}

Stopwatch Recorder::start(const IRUnit &Where) {
  Stopwatch Run;
  if (detailed()) {
    Run.M = Where.M;
    const void *Unit = Where.C ? nullptr : Where.M ? static_cast<const void *>(Where.M) : Where.F;
    if (std::exchange(Counted, Unit) != Unit || !Unit)
      CountedSize = Where.size(), CountedState = 0;
    Run.Size = CountedSize;
    Run.State = Where.C || Where.L ? 0 : CountedState ? CountedState : Where.state();
    for (Function *F : Where.functions())
      Run.Functions.emplace_back(F, &Asked->Seconds[F->getName()]);
    if (Where.C && Where.F) {
      Run.Parent = Where.F->getParent();
      for (Function *F : Where.functions())
        Run.Names.push_back(F->getName().str());
    }
  }
  Run.HookSeconds = Asked ? Asked->HookSeconds : 0;
  Run.Start = std::chrono::steady_clock::now();
  return Run;
}

void Recorder::ran(unsigned Pass, const Stopwatch &Run, bool Claimed) {
  std::chrono::duration<double> Time = std::chrono::steady_clock::now() - Run.Start;
  Time -= std::chrono::duration<double>(Asked ? Asked->HookSeconds - Run.HookSeconds : 0);
  PassRecord &Totals = Passes[Pass].Totals;
  ++Totals.Runs;
  // infer-alignment, for one, edits the IR and preserves all. Others claim more than they do.
  CountedState = !Run.State ? 0
                 : Run.M    ? IRUnit(*Run.M).state()
                            : IRUnit(*cast<Function>(Run.Functions.front().first)).state();
  bool Changed = Run.State ? CountedState != Run.State : Claimed;
  Totals.Changes += Changed, Totals.Claims += Claimed;
  Totals.Seconds += Time.count();
  for (auto &[F, Seconds] : Run.Functions)
    *Seconds += Time.count() / Run.Functions.size();
  if (!Changed || !detailed())
    return;
  int64_t Size = Run.M ? IRUnit(*Run.M).size() : 0;
  for (auto [Index, One] : enumerate(Run.Functions)) {
    Value *F = One.first;
    if (Run.Parent && (!F || cast<Function>(F)->empty()))
      F = Run.Parent->getFunction(Run.Names[Index]);
    Size += F ? cast<Function>(F)->getInstructionCount() : 0;
  }
  Totals.Growth += Size - Run.Size;
  CountedSize = Size;
}

std::vector<PassRecord> Recorder::take() {
  // The proxies between analysis managers have no name in a pipeline, and are left out.
  auto NameOf = [&](ClassName Class) {
    return Class ? Callbacks->getPassNameForClassName(Classes[Class]).str() : "";
  };
  forgetSize();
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
