// Linking a library of builtins, as clang's -mlink-builtin-bitcode does.
#pragma once

#include "support.h"

namespace llvm {
class Module;
}

namespace graphpm {

/// Takes what `M` needs, transitively, and makes it internal.
void linkBuiltins(llvm::Module &M, BytesView Library, const std::string &Name);

} // namespace graphpm
