// Changes line numbers and checksums in debug metadata, for which LLVM has no setters.
//
// A node is changed in place, so its users need not be found. The caller must see to it that no two
// nodes become equal.
#pragma once

#include "llvm/IR/DebugInfoMetadata.h"

namespace graphpm::compat {

/// Those that reach a line table, DW_AT_decl_line or DW_AT_call_line. A macro's do not.
llvm::SmallVector<unsigned, 2> linesOf(llvm::MDNode &Node);
void setLines(llvm::ArrayRef<llvm::MDNode *> Nodes,
              llvm::function_ref<unsigned(llvm::MDNode &, unsigned)> New);

void setChecksum(llvm::DIFile &File, llvm::MDString *Checksum);

} // namespace graphpm::compat
