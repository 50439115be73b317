// A region: a part of the program that goes through the whole link-time pipeline by itself.
//
// It is put together from the inputs, of which only the bodies that it needs are read. While passes
// run, a local that another region names is hidden and external, so that no pass takes the uses
// that it sees for all. For code generation it is sealed as a shard is, and the local is local
// again.
#pragma once

#include "module.h"
#include "regions/program.h"

namespace graphpm {

/// graphpm/plan/flags.py has these too.
enum RegionRole : unsigned {
  Defines = 1 << 0,
  Exports = 1 << 1,
  Imports = 1 << 2,  // It has a copy of the definition, to inline or to read.
  Declares = 1 << 3, // Another region defines it. With none of these, no region does.
  NamedByAssembly = 1 << 4,
  InSpreadSection = 1 << 5,
};

struct RegionSymbol {
  std::string Name;
  unsigned Roles;
  unsigned Found; // Of `ProgramFlag`: OnlyLoaded, and what a function never does.
  uint32_t Decided;
  std::vector<uint64_t> Attributes;
};

struct RegionInput {
  BytesView Bitcode;
  uint64_t Id; // No edit changes it.
  bool Home;   // This region has the lists of its compile units, such as that of their enums.
  Renames Locals;
  std::vector<std::string> Taken; // By their names in the region.
};

struct RegionPlan {
  BytesView Header;
  std::string Preamble; // As for a shard.
  std::vector<RegionInput> Inputs;
  std::vector<RegionSymbol> Symbols;
  Renames Aliases; // Those that are replaced by their targets.
  OptionList Options;
};

struct Region {
  std::unique_ptr<IRModule> IR;
  std::vector<uint64_t> Nodes; // See debug_nodes.h.
};

Region assembleRegion(const RegionPlan &Plan);

/// Makes declarations of the copies of other regions' functions.
void dropImportedFunctions(IRModule &Region);

/// Returns the names of the symbols that other regions may use.
std::vector<std::string> sealRegion(llvm::Module &M, const std::vector<RegionSymbol> &Symbols,
                                    bool PositionIndependent);

} // namespace graphpm
