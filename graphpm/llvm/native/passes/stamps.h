// How Python learns what LLVM's passes have invalidated.
//
// A function has two stamps, which LLVM caches as it does any analysis. One lasts until a pass
// changes the function, the other until a pass changes its control flow. Python files its own
// results under their numbers, and reads here which have ended, and at whose hands.
#pragma once

#include "recorder.h"

#include "llvm/IR/PassManager.h"

namespace graphpm {

struct StampLog {
  const Recorder &Watcher;
  unsigned Issued = 0;
  std::vector<std::pair<unsigned, unsigned>> Ended; // Each stamp, and the pass.
};

template <bool ControlFlowOnly> struct Stamp : llvm::AnalysisInfoMixin<Stamp<ControlFlowOnly>> {
  struct Result {
    explicit Result(StampLog &Log) : Log(Log), Number(++Log.Issued) {}
    Result(Result &&Other) : Log(Other.Log), Number(std::exchange(Other.Number, 0)) {}
    ~Result() { renew(); }

    void renew() {
      if (Number)
        Log.Ended.emplace_back(std::exchange(Number, ++Log.Issued), Log.Watcher.current());
    }
    static bool endedBy(const llvm::PreservedAnalyses &PA) {
      auto Kept = PA.getChecker<Stamp>();
      return !Kept.preserved() &&
             !Kept.template preservedSet<llvm::AllAnalysesOn<llvm::Function>>() &&
             !(ControlFlowOnly && Kept.template preservedSet<llvm::CFGAnalyses>());
    }
    bool invalidate(llvm::Function &, const llvm::PreservedAnalyses &PA,
                    llvm::FunctionAnalysisManager::Invalidator &) {
      return endedBy(PA);
    }

    StampLog &Log;
    unsigned Number;
  };

  explicit Stamp(StampLog &Log) : Log(Log) {}
  Result run(llvm::Function &, llvm::FunctionAnalysisManager &) { return Result(Log); }

  StampLog &Log;
  static inline llvm::AnalysisKey Key;
};

using BodyStamp = Stamp<false>;
using ControlFlowStamp = Stamp<true>;

/// What a Python pass that changed something preserves. Python drops its own results itself.
inline llvm::PreservedAnalyses afterPython(bool KeepsControlFlow) {
  llvm::PreservedAnalyses PA;
  PA.preserve<BodyStamp>();
  PA.preserve<ControlFlowStamp>();
  if (KeepsControlFlow)
    PA.preserveSet<llvm::CFGAnalyses>();
  return PA;
}

} // namespace graphpm
