// What the two ways to make a part share: shards, which are cut from a module, and regions, which
// are cut from merged summaries. Either way a plan says what each part owns and imports, and what
// each symbol is to all the parts. Symbols are given by their places in the `SymbolTable`.
#pragma once

#include "ledger.h"

#include "llvm/IR/Mangler.h"

namespace graphpm {

/// `Part` in graphpm/plan/parts/layout.py explains each field.
struct PartPlan {
  std::vector<unsigned> Owned, Imported, Visible, CallTargets;
  bool Remainder = false;
};

/// `Roles` in graphpm/plan/parts/layout.py explains each field.
struct RolesPlan {
  std::vector<std::string> Names;
  std::vector<unsigned> Exported, NamedByAssembly, InSpreadSections;
};

using Renames = std::vector<std::pair<std::string, std::string>>;

/// What the join must know of the whole module. Symbols have their names in the parts' objects.
struct JoinPlan {
  Renames Renamed;                          // The real names of locals.
  std::vector<std::string> Order;           // Of the definitions.
  std::vector<bool> Droppable;              // For each of those: whether it goes if unused.
  std::vector<std::vector<uint32_t>> Nodes; // For each part; see join/dwarf/merge.h.
};

/// The symbols of a module that is being cut into parts, as they were before the first cut.
class RoleTable {
public:
  RoleTable(llvm::Module &M, RolesPlan Plan);

  /// After the last extraction.
  JoinPlan joinPlan() const;

  struct Symbol {
    unsigned Index;
    RoleSet Roles; // Those that it has in every part.
    bool Defined;
    bool Used = false, CompilerUsed = false; // In llvm.used, or in llvm.compiler.used.
    unsigned Uses = 0;                       // Of a local function. Only shards count them.
  };
  Symbol &symbolOf(const llvm::GlobalValue *Global) { return Symbols.find(Global)->second; }

  llvm::Module &M;
  std::vector<std::string> Names; // In the parts.
  std::vector<llvm::GlobalValue *> Globals;
  llvm::DenseMap<const llvm::GlobalValue *, Symbol> Symbols;
  std::vector<std::vector<uint32_t>> MarkedNodes; // By part. A region lists its own.
};

} // namespace graphpm
