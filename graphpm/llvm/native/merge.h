// The LTO merge: LLVM's own, fed with the linker's symbol resolution.
#pragma once

#include "module.h"

#include <map>
#include <set>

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

/// A module with only the target and the flags of `M`, which decide an object file's notes.
Bytes writeFlags(llvm::Module &M);

std::set<std::string> weakDefinitions(llvm::Module &M);

/// Takes every symbol out of its comdat, as lld does with the objects of its own LTO. Returns the
/// names of the comdats that others can see.
std::set<std::string> dissolveComdats(llvm::Module &M);

struct BitcodeInfo {
  std::string Triple;
  unsigned Modules = 0;
  bool Thin = false;
  std::vector<std::string> Defined, Undefined;
  std::map<std::string, std::string> Visibility; // "hidden" or "protected", where it is either.
};

/// Reads the symbol table, and none of the IR.
BitcodeInfo inspectBitcode(BytesView Bitcode);

} // namespace graphpm
