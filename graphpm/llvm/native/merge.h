// The LTO merge: LLVM's own, fed with the linker's symbol resolution.
#pragma once

#include "module.h"

namespace graphpm {

/// What the linker decided about a symbol, in the letters of its resolution file.
using Resolution = std::pair<std::string, std::string>;

struct MergeInput {
  std::string Name;
  BytesView Bitcode;
  std::vector<Resolution> Resolutions;
};

/// Merges and internalizes. Warnings are appended to `Warnings`.
std::unique_ptr<IRModule> merge(const std::vector<MergeInput> &Inputs,
                                std::vector<std::string> &Warnings);

/// Bitcode as `clang -flto` writes it. The module's LTO flags are changed to say so.
Bytes writeForMerge(llvm::ArrayRef<llvm::Module *> Modules);

/// Rewrites ThinLTO bitcode, which may hold two modules, so that it joins the merge.
Bytes convertThinBitcode(BytesView Bitcode);

struct BitcodeInfo {
  std::string Triple;
  bool Thin = false;
  std::vector<std::string> Defined, Undefined;
};

/// Reads the symbol table, and none of the IR.
BitcodeInfo inspectBitcode(BytesView Bitcode);

} // namespace graphpm
