// Names calls for an inlining policy, in a way that other decisions of the inliner do not change.
//
// `main:grow#1` is the second call to `grow` in `main`. If that is inlined, its copy of
// `grow:hash#0` is `main:grow#1:hash#0`. A call that another pass makes, by unrolling for one, gets
// its function's next number for that callee. No name is given twice, and none is kept in the IR.
#pragma once

#include "llvm/ADT/StringMap.h"
#include "llvm/Analysis/InlineAdvisor.h"
#include "llvm/IR/ValueMap.h"

namespace graphpm {

class CallSiteIds {
public:
  std::string idOf(llvm::CallBase &Call);

  /// The same advice, which also names the calls that inlining `Call` copies.
  std::unique_ptr<llvm::InlineAdvice> tracking(std::unique_ptr<llvm::InlineAdvice> Advice,
                                               llvm::InlineAdvisor &Advisor, llvm::CallBase &Call,
                                               llvm::OptimizationRemarkEmitter &Remarks);

private:
  class TrackingAdvice;

  /// Whether it has a name, and has not moved to another function since it got that.
  bool isNamed(const llvm::CallBase &Call) const;
  /// Numbers the calls that have no name yet, in the order in which they stand.
  void nameCalls(llvm::Function &F);

  llvm::ValueMap<const llvm::Value *, std::string> Ids;
  llvm::StringMap<unsigned> Counts; ///< By "caller:callee".
};

} // namespace graphpm
