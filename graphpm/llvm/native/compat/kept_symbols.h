#pragma once

#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/LTO/LTO.h"

namespace graphpm::compat {

/// Gives a test of whether LTO keeps one of this file's symbols though nothing may name it: it is
/// in `llvm.used`, or LLVM may add calls to it. From LLVM 23, `isUsed` tells only of the first.
inline auto keptByLTO(const llvm::lto::InputFile &File) {
  using Symbol = llvm::lto::InputFile::Symbol;
#if LLVM_VERSION_MAJOR >= 23
  llvm::Triple TT(File.getTargetTriple());
  return [Library = llvm::TargetLibraryInfoImpl(TT),
          Runtime = llvm::RTLIB::RuntimeLibcallsInfo(TT)](const Symbol &Each) {
    return Each.isUsed() || Each.isLibcall(llvm::TargetLibraryInfo(Library), Runtime);
  };
#else
  return [](const Symbol &Each) { return Each.isUsed(); };
#endif
}

} // namespace graphpm::compat
