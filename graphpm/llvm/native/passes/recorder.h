// Watches a pipeline run: the time of each pass, and the analyses it computed and invalidated.
// Passes are numbered by their place among the leaves of the pipeline's tree.
#pragma once

#include "walk_stop.h"
#include "watch.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/ValueMap.h"

#include <deque>
#include <functional>
#include <vector>

namespace llvm {
class Function;
class LazyCallGraph;
class PassInstrumentationCallbacks;
class PreservedAnalyses;
} // namespace llvm

namespace graphpm {

/// Where a pass or an adaptor stands in the pipeline.
struct Place {
  /// LLVM's callbacks are given only a pass's name. So each has a copy, known by its address.
  std::string Class;
  unsigned Id, End; // Of the passes inside it.
  bool Leaf;
  std::vector<std::pair<std::string, std::string>> Wanted; // Attributes, by `only<...>`.
};

/// Of a module, or of the functions of a smaller unit. It is slow to take.
struct Snapshot {
  int64_t Size = 0;
  uint64_t ByAddress = 0, ByPlace = 0; // See `stateOf`.
};

/// Of one run of one pass.
struct Stopwatch {
  std::chrono::steady_clock::time_point Start;
  double HookSeconds = 0; // Until then.
  /// The rest is filled in only for a detailed watch. The unit itself may not outlive the pass.
  const llvm::Module *M = nullptr;
  Snapshot Before;
  bool OfLoop = false;
  llvm::SmallVector<std::pair<llvm::WeakVH, double *>, 1> Functions;
  /// Of an SCC, whose pass may put a new function in the place of one.
  const llvm::Module *Parent = nullptr;
  std::vector<std::string> Names;
};

class Recorder {
public:
  void attach(llvm::PassInstrumentationCallbacks &Callbacks);
  unsigned addPass(std::string Text);
  unsigned passCount() const { return Passes.size(); }

  const Place &addPlace(Place New);
  const Place *placeOf(llvm::StringRef Class) const { return ByClass.lookup(Class.data()); }
  bool isLeftOut(const Place &Pass, const IRUnit &Where) const;
  /// Keeps `Stop` up to date, and returns whether the walk has ended.
  bool hasStopped(const Place &Pass, const IRUnit &Where);

  /// Analyses computed or invalidated from now on are put down to `Pass`.
  void enter(unsigned Pass, const IRUnit &Where);
  const std::string &text(unsigned Pass) const { return Passes[Pass].Text; }
  unsigned current() const { return Current; }
  void forgetSize() { Counted = nullptr; }
  Stopwatch start(const IRUnit &Where);
  /// `Claimed` is whether the pass has said that it does not preserve all analyses.
  void ran(unsigned Pass, const Stopwatch &Run, bool Claimed);
  void skipped(unsigned Pass, const std::string &Reason) { ++Passes[Pass].Totals.Skipped[Reason]; }
  bool cancelled() const { return Cancel && Cancel->Requested.load(std::memory_order_relaxed); }

  /// What has happened since the last call.
  std::vector<PassRecord> take();

  const Cancellation *Cancel = nullptr;
  Watch *Asked = nullptr;
  /// Below module scope, only the passes numbered from the first up to the second run.
  std::pair<unsigned, unsigned> Range{0, UINT_MAX};
  WalkStop *Stop = nullptr;
  /// The functions that CGSCC passes leave alone.
  llvm::ValueMap<const llvm::Value *, bool> Skipped;
  llvm::LazyCallGraph *CallGraph = nullptr; // While a CGSCC pass runs.
  std::function<void(llvm::Function &, const llvm::PreservedAnalyses &)> AfterLoopPass;

private:
  // Class names are string literals, so their addresses make cheap keys.
  using ClassName = const char *;
  struct Entry {
    std::string Text;
    PassRecord Totals;
    llvm::SmallDenseMap<std::pair<ClassName, ClassName>, unsigned, 16> Computed;
    llvm::SmallDenseMap<ClassName, unsigned, 16> Invalidated;
    llvm::DenseMap<ClassName, double> AnalysisSeconds;
  };

  /// Adds one to `Times`, and notes the text of a class that it sees for the first time.
  void count(unsigned &Times, llvm::StringRef Class);
  Entry &asking() { return WalkDepth ? ForWalk : Passes[Current]; }
  bool detailed() const { return Asked && Asked->Detail; }
  /// Puts the time since the last call down to the analysis that is being computed.
  void lap();
  /// Whether the pass has changed the IR. It brings `Latest` up to date.
  bool compare(const Stopwatch &Run, bool Claimed);

  llvm::PassInstrumentationCallbacks *Callbacks = nullptr;
  std::vector<Entry> Passes;
  llvm::DenseMap<ClassName, llvm::StringRef> Classes;
  llvm::SmallVector<ClassName> Computing;
  unsigned Current = 0;
  bool InPass = false; // And not between two, or in an adaptor's own code.
  /// A call graph that no pass has asked for is the next CGSCC walk's, and counts as its first
  /// pass's. The inliner's wrapper builds it after some module passes, and a shard before them.
  Entry ForWalk;
  size_t WalkDepth = 0; // The size of `Computing` with that call graph in it, while it is.
  std::deque<Place> Places;
  llvm::DenseMap<const char *, const Place *> ByClass;
  std::chrono::steady_clock::time_point Lap;
  /// The module or function that the last pass ran on, and how it has left that.
  const void *Counted = nullptr;
  Snapshot Latest;
};

} // namespace graphpm
