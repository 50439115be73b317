// A region: a part of the program that goes through the whole link-time pipeline by itself.
//
// It is put together from its view (view.h), which says what each symbol is, and from the inputs,
// of which only the bodies and initializers that it needs are read. For code generation it is
// sealed as a shard is, and its locals are local again.
#pragma once

#include "module.h"
#include "parts/view.h"
#include "summary/arguments.h"

namespace graphpm {

/// graphpm/plan/parts/region_inputs.py explains the fields of this and of `RegionPlan`.
struct RegionInput {
  uint64_t Id;
  bool HasUnitLists;
  Renames Statics;
  std::vector<std::string> Taken;
};

struct RegionPlan {
  std::string Preamble;
  std::vector<RegionInput> Inputs;
  Renames Aliases;
  std::vector<std::string> InOrder, Pinned;
  bool ForPython, IsEdited;
  RangesByName Ranges;
  std::vector<std::string> ToPromote, Copied;
};

struct Region {
  std::unique_ptr<IRModule> IR;
  std::vector<uint64_t> Nodes; // See debug_nodes.h.
};

/// `Bitcode` is that of each of the plan's inputs, or of its excerpt.
Region assembleRegion(const RegionPlan &Plan, BytesView View, llvm::ArrayRef<BytesView> Bitcode,
                      const OptionList &Options);

/// Removes `!callees`. It may list functions that a region lacks, and without them it is false.
void dropCalleeLists(llvm::Module &M);

/// Takes the bodies from those of the imported functions that are `Chosen`.
void dropImportedFunctions(llvm::Module &Region, llvm::function_ref<bool(llvm::Function &)> Chosen);

/// Once the imported bodies are gone: erases what only they have named. Nothing then shows what was
/// in a body that the inliner has not taken, so an edit to it leaves this region's IR the same.
void eraseUnusedContext(llvm::Module &Region);

/// What a plan must know to cut a region into shards. Symbols are given by their places in the
/// `SymbolTable`.
struct RegionContents {
  std::vector<unsigned> Context; // It has a definition here, which no shard is to emit.
  std::vector<unsigned> Added;   // A local that the merged module lacks, so its name is not unique.
};

/// Removes what only a region's own passes need. It can then be sealed, or be split as a module is.
RegionContents unpinRegion(llvm::Module &M);

/// After `unpinRegion`: makes its locals local again, and returns what it owns and its context.
std::vector<Member> dissolveRegion(llvm::Module &M);

/// Returns the names of the symbols that other regions may use.
std::vector<std::string> sealRegion(llvm::Module &M, bool PositionIndependent);

} // namespace graphpm
