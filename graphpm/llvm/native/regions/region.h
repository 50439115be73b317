// A region: a part of the program that goes through the whole link-time pipeline by itself.
//
// It is put together from its view (view.h), which says what each symbol is, and from the inputs,
// of which only the bodies and initializers that it needs are read. For code generation it is
// sealed as a shard is, and its locals are local again.
#pragma once

#include "module.h"
#include "regions/view.h"

namespace graphpm {

struct RegionInput {
  BytesView Bitcode;
  uint64_t Id; // No edit changes it.
  bool Home;   // This region has the lists of its compile units, such as that of their enums.
  Renames Locals;
  std::vector<std::string> Taken; // By their names in the region.
};

struct RegionPlan {
  BytesView View;
  std::string Preamble; // As for a shard.
  std::vector<RegionInput> Inputs;
  Renames Aliases; // Those that are replaced by their targets.
  /// The definitions whose order matters. Taking them from the inputs does not give the merge's.
  std::vector<std::string> InOrder;
  OptionList Options;
};

struct Region {
  std::unique_ptr<IRModule> IR;
  std::vector<uint64_t> Nodes; // See debug_nodes.h.
};

Region assembleRegion(const RegionPlan &Plan);

/// Removes `!callees`. It may list functions that a region lacks, and without them it is false.
void dropCalleeLists(llvm::Module &M);

/// Takes the bodies from the copies of other regions' functions.
void dropImportedFunctions(IRModule &Region);

/// Returns the names of the symbols that other regions may use.
std::vector<std::string> sealRegion(llvm::Module &M, bool PositionIndependent);

} // namespace graphpm
