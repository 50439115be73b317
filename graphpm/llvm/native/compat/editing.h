// Inserts, removes and replaces passes inside the managers that LLVM has built. The passes around
// them stay the very same objects, with all the settings that their text would lose.
#pragma once

#include "private_access.h"

namespace graphpm {

struct PipelineEdit {
  std::string Action; // "before", "after" or "replace"
  std::string Name;
  int Occurrence; // Counted from zero; negative for all.
  std::string Text;
};

/// Throws if no pass matches. New passes inherit their neighbour's guard, and removed ones go to
/// `Dropped`, as passes are known by their addresses.
void applyEdit(const PipelineEdit &Edit, llvm::ModulePassManager &Passes,
               llvm::PassBuilder &Builder, Origins &Guards,
               std::vector<std::shared_ptr<void>> &Dropped);

} // namespace graphpm
