// What lets the join merge the regions' debug info, as it does that of shards.
//
// Shards number their compile units and types by the nodes of the module that they were cut from.
// Regions have no such module, so each node gets a hash that is the same in every region.
#pragma once

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/Module.h"

namespace graphpm {

/// Leaves a variable's location only to the region that defines it, and the rest of a compile
/// unit's lists only if it `HasUnitLists`.
void pruneDebugInfo(llvm::Module &Input, const llvm::DenseSet<llvm::GlobalVariable *> &Defined,
                    bool HasUnitLists);

/// Leaves its compile units listing nothing, not even variables.
void emptyUnitLists(llvm::Module &Input);

/// For an input's home: has it describe in full each type that another region may have emptied.
void retainSharedTypes(llvm::Module &Input);

class DebugNodes {
public:
  /// For any other region, before it moves `Taken` in. A C struct leads to hundreds of types, so
  /// one small import would bring in far more debug info than code. Here structs and enums lose
  /// their members. The join takes them for the home's, by their hashes.
  void emptySharedTypes(llvm::Module &Input, llvm::ArrayRef<llvm::GlobalValue *> Taken) const;
  /// After an input's symbols have been moved in: the nodes that are new are that input's.
  void attribute(llvm::Module &Region, llvm::ArrayRef<std::string> Taken, uint64_t Input);
  /// Lists the units and types under `dwarf::Mark`, and returns their hashes. It also marks the
  /// values of constants, so it comes after the region knows which variables those are.
  std::vector<uint64_t> list(llvm::Module &Region);

private:
  llvm::DenseMap<const llvm::MDNode *, uint64_t> Inputs;
};

} // namespace graphpm
