// Keeps the descriptions of global and static variables true when their storage goes.
//
// In one module, LLVM replaces a variable that it folds by its value. A shard or a region must keep
// what others name, and only the join learns that nothing uses it. Its address would then lead a
// debugger to some other variable's bytes. So small variables are marked with their values, and the
// join gives the value in place of such an address, or else says that it is optimized out.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace llvm {
class Module;
}

namespace graphpm::dwarf {

class DebugInfo;

/// Starts the name of a variable's annotation. By itself it says that the variable is a function's
/// static. Otherwise "constant" or "initial", an offset, and bytes in hex follow it.
inline constexpr llvm::StringLiteral VariableMark = "graphpm.variable";

/// Before passes run on a region. LLVM notes the value of a variable that it finds is never
/// written, but not of one that is already constant, as the summaries have made these.
void markConstants(llvm::Module &Region);

/// Before code generation.
void markVariables(llvm::Module &Shard);

/// Replaces each location that is of no use by the marked value, if there is one.
void replaceDeadLocations(DebugInfo &All);

} // namespace graphpm::dwarf
