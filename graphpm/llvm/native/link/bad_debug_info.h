// Drops debug info that is of an old version, or invalid.
//
// LLVM's readers do that to each module, whether or not the tool verifies its input. graphpm has
// them leave it out (see support.cpp), so it is done here.
#pragma once

#include "support.h"

#include "llvm/IR/Module.h"

namespace graphpm {

/// Whether `M` has compile units of an old version, whose nodes cannot even be walked.
bool hasOutdatedDebugInfo(const llvm::Module &M);

/// For a module that is to be merged, with a warning. Its version becomes the current one, as the
/// merged module's decides for all the inputs. Returns whether anything has changed.
bool dropOutdatedDebugInfo(llvm::Module &Input);

/// What `verifyInput` does to debug info, for a module that is not to be verified.
void dropBadDebugInfo(llvm::Module &M);

/// An input of the merge without its bad debug info, and the warnings. Both are empty if it has
/// none.
std::pair<Bytes, std::vector<std::string>> withoutBadDebugInfo(BytesView Bitcode,
                                                               const std::string &Name);

} // namespace graphpm
