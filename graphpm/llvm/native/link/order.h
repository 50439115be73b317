// Keeps the order that a program can see: that of its constructors, and of a named section's
// members.
#pragma once

#include "llvm/IR/Module.h"

namespace graphpm {

/// Makes a function or a variable the last that its module emits.
void moveToEnd(llvm::GlobalValue &Global);

/// Keeps globalopt from running constructors at compile time. It runs whichever it can, even ahead
/// of earlier ones that it cannot, and which those are depends on what shares the module.
void holdConstructors(llvm::Module &M);

/// An entry with a key gets a section of its own, and all the others share one. So a later file's
/// entries without keys would run ahead of its entries with keys. This removes the keys, which have
/// done their work once the link has chosen among the copies of each comdat.
void dropStructorKeys(llvm::Module &Merged);

} // namespace graphpm
