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
  /// The verifier's complaint, if any.
  std::string fault() const;

  const llvm::Module *M = nullptr;
  const llvm::LazyCallGraph::SCC *C = nullptr;
  const llvm::Function *F = nullptr; // Also a loop's, and the first of an SCC.
  const llvm::Loop *L = nullptr;
};

/// A hash that any edit of the module, if there is one, or of the functions changes. It is made of
/// addresses, so it can be compared only with an earlier one of the same IR. `ByPlace` is slower,
/// and stays the same if an instruction or a block is only replaced by its like.
uint64_t stateOf(const llvm::Module *M, llvm::ArrayRef<const llvm::Function *> Functions,
                 bool ByPlace);

} // namespace graphpm
