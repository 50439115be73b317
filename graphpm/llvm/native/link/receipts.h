// What graphpm-cc leaves in its output to say which of the user's passes have run on it.
//
// A link that is asked for a pass of compile time can then tell whether any input has had it.
#pragma once

#include "support.h"

#include "llvm/IR/Module.h"

namespace graphpm {

/// Bitcode gets named metadata. `ForCode`, an ELF object gets a section that the linker leaves out.
void recordPasses(llvm::Module &M, const std::string &Text, bool ForCode);

/// Gives an ELF object that section.
Bytes withReceipt(BytesView Object, const std::string &Text);

/// The texts in bitcode or an object file, one after another. Any other file has none.
std::string recordedPasses(BytesView File);

} // namespace graphpm
