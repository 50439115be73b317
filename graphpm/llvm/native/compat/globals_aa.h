// Takes what GlobalsAA knows of a whole module to its shards, which see too little to work it out.
// GlobalsAA can be neither read out nor built from facts, except through its private members.
#pragma once

#include "llvm/IR/Module.h"
#include "llvm/IR/PassManager.h"

namespace llvm {
class GlobalsAAResult;
}

namespace graphpm {

struct GlobalsFacts {
  /// What a call may do to memory, and to each variable that does not escape.
  struct Effects {
    unsigned Overall;
    std::vector<std::pair<const llvm::GlobalValue *, unsigned>> ByVariable;
  };

  /// Empty if GlobalsAA is not cached.
  static GlobalsFacts of(llvm::Module &M, llvm::ModuleAnalysisManager &MAM);

  std::vector<const llvm::GlobalValue *> NonEscaping;
  std::vector<const llvm::GlobalValue *> Indirect; // Alone in pointing to what they point to.
  llvm::DenseMap<const llvm::GlobalValue *, Effects> Calls;
  bool CallsByVariable = false; // LLVM gives that up once a local function's address is taken.
};

/// Named metadata with the effects of calls, by the symbols' numbers in the ledger.
inline constexpr llvm::StringLiteral EffectList = "graphpm.effects";
using IdOf = llvm::function_ref<std::optional<uint64_t>(const llvm::GlobalValue *)>;
void writeEffects(llvm::Module &Shard, const GlobalsFacts &Facts,
                  llvm::ArrayRef<llvm::GlobalValue *> Originals, IdOf Id);

/// Makes `MAM` answer for GlobalsAA with what a shard has been told, and never compute it.
void carryGlobalsAA(llvm::ModuleAnalysisManager &MAM);

/// Only LLVM can construct a GlobalsAA result, so it is given a module with nothing in it.
/// That module must outlive the result.
std::unique_ptr<llvm::Module> emptyModuleLike(llvm::Module &M);
llvm::GlobalsAAResult noGlobalsFacts(llvm::Module &Empty, llvm::FunctionAnalysisManager &FAM);

} // namespace graphpm
