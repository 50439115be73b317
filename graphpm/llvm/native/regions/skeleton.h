// A module's summary, in the form of a module.
//
// A skeleton has all of its module's symbols, with their linkage, comdats and attributes, and its
// flags and assembly. Each body and initializer is a stub that names what the real one names. So
// LLVM's own LTO can merge and internalize skeletons by the linker's resolutions, and gives each
// symbol just what it would have in the merged program.
#pragma once

#include "shards/summary.h"
#include "support.h"

#include "llvm/IR/Module.h"

namespace graphpm {

/// These go on from `SymbolFlag`, and graphpm/summary/flags.py has them too.
enum ProgramFlag : unsigned {
  WasStatic = 1 << 10, // Local in its input, and not only after internalizing.
  Inlinable = 1 << 12,
  AlwaysInline = 1 << 13,
  CalledOnce = 1 << 14, // A local function whose only use is one call.
  OnlyLoaded = 1 << 15, // A local variable that nothing writes to, or takes the address of.
  PlainAlias = 1 << 16, // A local alias that is just another name for its target.
  // What a function may do itself, apart from its direct calls within the program.
  Throws = 1 << 17,
  Reads = 1 << 18,
  Writes = 1 << 19,
  // What its attributes rule out, whatever it calls.
  NeverThrows = 1 << 20,
  NeverReads = 1 << 21,
  NeverWrites = 1 << 22,
  IsString = 1 << 23,        // See `isPlainString`.
  HasStub = 1 << 25,         // A variable whose initializer, and so its type, has been replaced.
  UnknownToOwnAsm = 1 << 27, // A static whose name is no word of its own input's assembly.
};

/// What a stub cannot show of its definition. It travels in the symbol's `partition`, which every
/// kind of symbol has, and which the merge keeps.
struct Note {
  uint64_t Digest = 0;
  uint32_t Input = 0, Size = 0, Flags = 0;
  uint32_t Fragment = 0; // Not zero for the pieces that one source variable has been split into.

  void attach(llvm::GlobalValue &Global) const;
  /// With the name that a local has in its input.
  static std::optional<std::pair<Note, llvm::StringRef>> of(const llvm::GlobalValue &Global);
};

/// The largest that a region may import, in instructions and in elements.
struct ImportLimits {
  unsigned Function, Constant;
};

struct Skeleton {
  /// This lacks each string whose one user is too large to import, as such a string simply goes
  /// where its user goes. That is most of the symbols of a C program.
  Bytes Bitcode;
  Bytes Names;            // See compat/numbering.h.
  Bytes Excerpt;          // See excerpt.h.
  Outline Facts;          // Of the real module.
  std::string Source;     // The name of its source file.
  bool HasMacros = false; // In its debug info.
};

/// `Input` is the module's place in the link.
Skeleton makeSkeleton(BytesView Bitcode, unsigned Input, ImportLimits Largest);

/// A skeleton has no debug info, and none of what only a profile, CFI or devirtualization reads.
inline constexpr unsigned AttachmentsLeftOut[] = {
    llvm::LLVMContext::MD_dbg, llvm::LLVMContext::MD_prof, llvm::LLVMContext::MD_type,
    llvm::LLVMContext::MD_vcall_visibility};

/// Takes from a merged symbol what only its skeleton has, and gives a variable its real type back.
void removeScaffolding(llvm::GlobalValue &Global);

/// A string literal, and nothing more.
bool isPlainString(const llvm::GlobalValue &Global);

/// Symbols are matched by name between an input and its skeleton, so each needs one.
void nameUnnamed(llvm::Module &M);

} // namespace graphpm
