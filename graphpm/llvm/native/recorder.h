// Watches a pipeline run: the time of each pass, and the analyses it computed and invalidated.
// Passes are numbered by their place among the leaves of the pipeline's tree.
#pragma once

#include "support.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/IR/ValueMap.h"

#include <functional>
#include <map>
#include <vector>

namespace llvm {
class Function;
class LazyCallGraph;
class PassInstrumentationCallbacks;
class PreservedAnalyses;
} // namespace llvm

namespace graphpm {

using Counts = std::map<std::string, unsigned>;

struct PassRecord {
  unsigned Pass = 0;
  unsigned Runs = 0;
  unsigned Changes = 0;
  double Seconds = 0;
  /// By what asked for them: the empty string for the pass itself, or another analysis.
  std::map<std::string, Counts> Computed;
  Counts Invalidated;
};

class Recorder {
public:
  void attach(llvm::PassInstrumentationCallbacks &Callbacks);
  unsigned addPass(std::string Text);
  unsigned passCount() const { return Passes.size(); }

  /// Analyses computed or invalidated from now on are put down to `Pass`.
  void enter(unsigned Pass, const llvm::Function *F) {
    Current = Pass;
    CurrentFunction = F;
  }
  const std::string &text(unsigned Pass) const { return Passes[Pass].Text; }
  unsigned current() const { return Current; }
  void ran(unsigned Pass, double Seconds, bool Changed);
  bool cancelled() const { return Cancel && Cancel->Requested.load(std::memory_order_relaxed); }

  /// The pass and function entered last, for an error message.
  std::string position() const;

  /// What has happened since the last call.
  std::vector<PassRecord> take();

  const Cancellation *Cancel = nullptr;
  /// Below module scope, only the passes numbered from the first up to the second run.
  std::pair<unsigned, unsigned> Range{0, UINT_MAX};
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
  };

  ClassName intern(llvm::StringRef Class);

  llvm::PassInstrumentationCallbacks *Callbacks = nullptr;
  std::vector<Entry> Passes;
  llvm::DenseMap<ClassName, llvm::StringRef> Classes;
  llvm::SmallVector<ClassName> Computing;
  unsigned Current = 0;
  const llvm::Function *CurrentFunction = nullptr;
};

} // namespace graphpm
