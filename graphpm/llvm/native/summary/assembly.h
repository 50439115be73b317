// Module assembly as the assembler sees it.
#pragma once

#include <string>

namespace llvm {
class Module;
}

namespace graphpm {

/// The module's assembly, followed by the files that it includes and by what its macros, loops and
/// conditions expand to. Errors are left for code generation to report.
std::string expandedAssembly(const llvm::Module &M);

} // namespace graphpm
