#include "recorder.h"

#include "llvm/IR/Function.h"
#include "llvm/IR/PassInstrumentation.h"

using namespace llvm;

namespace graphpm {

void Recorder::attach(PassInstrumentationCallbacks &PIC) {
  Callbacks = &PIC;
  PIC.registerBeforeAnalysisCallback([this](StringRef Class, Any) {
    ClassName Name = intern(Class);
    ++Passes[Current].Computed[{Computing.empty() ? nullptr : Computing.back(), Name}];
    Computing.push_back(Name);
  });
  PIC.registerAfterAnalysisCallback([this](StringRef, Any) { Computing.pop_back(); });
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

void Recorder::ran(unsigned Pass, double Seconds, bool Changed) {
  PassRecord &Totals = Passes[Pass].Totals;
  ++Totals.Runs;
  Totals.Changes += Changed;
  Totals.Seconds += Seconds;
}

std::string Recorder::position() const {
  std::string Text = "pass '" + Passes[Current].Text + "'";
  if (CurrentFunction)
    Text += " on function '" + CurrentFunction->getName().str() + "'";
  return Text;
}

std::vector<PassRecord> Recorder::take() {
  // The proxies between analysis managers have no name in a pipeline, and are left out.
  auto NameOf = [&](ClassName Class) {
    return Class ? Callbacks->getPassNameForClassName(Classes[Class]).str() : "";
  };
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
    Pass.Computed.clear();
    Pass.Invalidated.clear();
    if (Record.Runs || !Record.Computed.empty() || !Record.Invalidated.empty())
      Records.push_back(std::move(Record));
  }
  return Records;
}

} // namespace graphpm
