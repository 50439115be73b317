// What lets the join merge the regions' debug info, as it does that of shards.
//
// Shards number their compile units and types by the nodes of the module that they were cut from.
// Regions have no such module, so each node gets a hash that is the same in every region.
#pragma once

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/Module.h"

namespace graphpm {

/// Leaves a variable's description only to the region that defines it, and the rest of a compile
/// unit's lists only to its `Home`.
void pruneDebugInfo(llvm::Module &Input, const llvm::DenseSet<llvm::GlobalVariable *> &Defined,
                    bool Home);

class DebugNodes {
public:
  /// After an input's symbols have been moved in: the nodes that are new are that input's.
  void attribute(llvm::Module &Region, llvm::ArrayRef<std::string> Taken, uint64_t Input);
  /// Lists the units and types under `dwarf::Mark`, and returns their hashes.
  std::vector<uint64_t> list(llvm::Module &Region);

private:
  llvm::DenseMap<const llvm::MDNode *, uint64_t> Inputs;
};

} // namespace graphpm
