// The LTO merge: LLVM's own, fed with the linker's symbol resolution.
#pragma once

#include "module.h"

#include <set>

namespace graphpm {

/// What the linker decided about a symbol, in the letters of its resolution file.
using Resolution = std::pair<std::string, std::string>;

struct MergeInput {
  std::string Name;
  BytesView Bitcode;
  std::vector<Resolution> Resolutions;
};

/// The fields of lto::Config that act before the first pass.
struct MergeSettings {
  unsigned Level;
  bool WholeProgramVisibility, ValidateTypeInfos, AllHaveTypeInfos, KeepValueNames;
  std::string TempsPrefix;
  std::vector<std::string> Temps; // Those of --save-temps to write.
  bool HasThin;     // An input was compiled for an object file of its own, and is to behave so.
  bool Relocatable; // The output goes into another link.
};

/// Merges and internalizes. Warnings are appended to `Warnings`.
std::unique_ptr<IRModule> merge(const std::vector<MergeInput> &Inputs,
                                const MergeSettings &Settings, std::vector<std::string> &Warnings);

/// Bitcode as `clang -flto` writes it. The module's LTO flags are changed to say so.
Bytes writeForMerge(llvm::ArrayRef<llvm::Module *> Modules);

struct BitcodeInfo {
  std::string Triple;
  std::string Source; // The name of its source file.
  unsigned Modules = 0;
  std::vector<std::string> Defined, Undefined, Intrinsics;
  std::vector<std::string> Local; // With the labels of module-level assembly.
};

/// Reads the symbol table, and none of the IR.
BitcodeInfo inspectBitcode(BytesView Bitcode);
bool isThinBitcode(BytesView Bitcode);
/// Whether it was compiled with -funified-lto.
bool isUnifiedBitcode(BytesView Bitcode);

/// Writes an edited `Input` so that it is still the same kind of LTO's. Only its skeleton is
/// merged, so it needs no real summary.
Bytes writeLike(const llvm::Module &Edited, BytesView Input);

/// The names that a `MergeInput` must have a resolution for, in order.
std::vector<std::string> symbolsToResolve(BytesView Bitcode);

} // namespace graphpm
