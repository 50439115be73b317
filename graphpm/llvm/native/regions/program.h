// Reads the merged skeletons: what the program's symbols are, once lld's resolutions are applied.
#pragma once

#include "regions/skeleton.h"
#include "shards/shard.h"

namespace graphpm {

/// What the merge has decided about a symbol. Python only hands it on, as a number.
struct Traits {
  uint32_t Linkage : 4, Visibility : 2, UnnamedAddr : 2, DSOLocal : 1;
  uint32_t Alignment : 6; // Its logarithm plus one, or zero if it is not given.
  uint32_t Used : 1, CompilerUsed : 1, AddressTaken : 1, LocalAlias : 1, Unused : 13;

  auto linkage() const { return llvm::GlobalValue::LinkageTypes(Linkage); }
  bool isLocal() const { return llvm::GlobalValue::isLocalLinkage(linkage()); }
};

/// The lists run in parallel with those of `Symbols`.
struct Program {
  Summary Symbols;
  std::vector<int> Inputs;                       // That of the definition, or -1.
  std::vector<std::string> InputNames;           // What it is called there, if it was local.
  std::vector<uint32_t> Decided;                 // Its `Traits`.
  std::vector<std::vector<uint64_t>> Attributes; // See inference.h.
};

/// Drops what is dead first.
Program describeProgram(llvm::Module &Merged);

/// A name for each symbol that no edit elsewhere changes, and that no pass will make up. `Ids` are
/// the inputs'.
///
/// The merge tells statics of one name apart by a counter, as clang does strings. Here they are
/// known by their input, and data by its contents too. A static that has a library's name loses it,
/// so that passes do not take it for the library's while it is external.
std::vector<std::string> regionNames(llvm::Module &Merged, const std::vector<uint64_t> &Ids,
                                     const std::vector<unsigned> &Kept);

/// As text, the module that a region starts from: the program's target and flags. That of the
/// `Remainder` also has what is to be emitted once. `Names` are the symbols' names in the regions.
Bytes writeHeader(llvm::Module &Merged, const std::vector<std::string> &Names, bool Remainder);

JoinPlan joinPlanOfRegions(llvm::Module &Merged, const std::vector<std::string> &Names);

} // namespace graphpm
