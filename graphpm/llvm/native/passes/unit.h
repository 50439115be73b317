// What a pass or an analysis runs on, named and printed as `opt` does.
#pragma once

#include "llvm/ADT/Any.h"
#include "llvm/Analysis/LazyCallGraph.h"

#include <set>

namespace llvm {
class Loop;
class LoopNest;
} // namespace llvm

namespace graphpm {

using NameSet = std::set<std::string, std::less<>>;

struct IRUnit {
  IRUnit() = default; // One that a pass has deleted.
  IRUnit(const llvm::Module &M) : M(&M) {}
  IRUnit(const llvm::LazyCallGraph::SCC &C);
  IRUnit(const llvm::Function &F) : F(&F) {}
  IRUnit(const llvm::Loop &L);
  IRUnit(const llvm::LoopNest &Nest);
  static IRUnit of(const llvm::Any &IR);

  const char *scope() const;
  std::string name() const;
  /// None for a module.
  llvm::SmallVector<llvm::Function *, 1> functions() const;
  /// Whether it has any of these functions. No names stand for all.
  bool hasAny(const NameSet &Names) const;
  std::string text(const NameSet &Names) const;
  /// In instructions. A loop counts as its function.
  int64_t size() const;
  /// Of a module or a function: a hash that any edit of its IR changes. It is made of addresses, so
  /// it can be compared only with an earlier one of the same unit.
  uint64_t state() const;
  /// The verifier's complaint, if any.
  std::string fault() const;

  const llvm::Module *M = nullptr;
  const llvm::LazyCallGraph::SCC *C = nullptr;
  const llvm::Function *F = nullptr; // Also a loop's, and the first of an SCC.
  const llvm::Loop *L = nullptr;
};

} // namespace graphpm
