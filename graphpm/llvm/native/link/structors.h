// Keeps constructors and destructors running in the order of their lists.
#pragma once

#include "llvm/IR/Module.h"

namespace graphpm {

/// Keeps globalopt from running constructors at compile time. It runs whichever it can, even ahead
/// of earlier ones that it cannot, and which those are depends on what shares the module.
void holdConstructors(llvm::Module &M);

/// An entry with a key gets a section of its own, and all the others share one. So a later file's
/// entries without keys would run ahead of its entries with keys. This removes the keys, which have
/// done their work once the link has chosen among the copies of each comdat.
void dropStructorKeys(llvm::Module &Merged);

} // namespace graphpm
