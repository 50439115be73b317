// A module's summary, in the form of a module.
//
// A skeleton has all of its module's symbols, with their linkage, comdats and attributes, and its
// flags and assembly. Each body and initializer is a stub that names what the real one names. So
// LLVM's own LTO can merge and internalize skeletons by the linker's resolutions, and gives each
// symbol just what it would have in the merged program.
//
// What a stub cannot show of its definition, such as its size, is in a side table. Each definition
// has an `Origin`, which outlasts the merge, and leads to its row in that table.
#pragma once

#include "summary/profile.h"
#include "summary/symbols.h"
#include "support.h"

#include "llvm/IR/Module.h"
#include "llvm/IR/ValueHandle.h"

namespace graphpm {

/// Where a definition of the merged skeletons has come from. It travels in the symbol's
/// `partition`, which every kind of symbol has, and which the merge keeps.
struct Origin {
  /// The input's place in the link. Until `placeOrigins` it is the input's tag, so that one
  /// skeleton serves every link that has the input.
  uint64_t Input = 0;
  unsigned Row = 0;       // In the input's `SideTable`.
  bool HasStub = false;   // A variable whose initializer, and so its type, has been replaced.
  llvm::StringRef Static; // If it is local in its input, its name there.

  static void attach(llvm::GlobalValue &Global, uint64_t Input, unsigned Row, bool HasStub);
  static std::optional<Origin> of(const llvm::GlobalValue &Global);
};

/// Just after the merge. `Tags` has each input's, and they all differ.
void placeOrigins(llvm::Module &Merged, const std::vector<uint64_t> &Tags);

/// `SideTable` in graphpm/summary/program.py explains each field.
struct SideTable {
  std::vector<unsigned> Flags, Sizes;
  std::vector<uint64_t> Digests;
  std::vector<std::vector<unsigned>> Fragments;
  std::map<unsigned, uint64_t> EntryCounts;
  std::map<unsigned, FunctionProfile> Profiles;
};

/// It is made in two steps, because what may be imported from it is for Python to say.
class Skeleton {
public:
  Skeleton(BytesView Bitcode, uint64_t Tag);

  /// Returns the skeleton's bitcode and the input's excerpt. Both lists are of rows of the table.
  ///
  /// The skeleton lacks each string whose one user is `NeverImported`, as such a string simply goes
  /// where its user goes. That is most of the symbols of a C program.
  std::pair<Bytes, Bytes> finish(BytesView Bitcode, const std::vector<unsigned> &NeverImported,
                                 const std::vector<unsigned> &InExcerpt);

  SideTable Table;
  Bytes Names;                 // See compat/numbering.h.
  Outline Facts;               // Of the real module.
  std::string Source;          // The name of its source file.
  bool HasMacros = false;      // In its debug info.
  bool IncludesFiles = false;  // Its assembly does.
  bool HasPartitions = false;  // Loadable ones, for which the `Origin`s leave no room.
  bool IsSampled = false;      // It was compiled with a sample profile.
  bool TrustsPointers = false; // A call through a pointer says what memory its callee touches.

private:
  void hollow(uint64_t Tag);

  std::vector<std::string> Unsaid; // Whatever LLVM has to say of the module, it says again later.
  std::unique_ptr<llvm::LLVMContext> Context; // It owns the module.
  llvm::Module *M = nullptr;
  bool HasSummary = false;
  std::vector<llvm::WeakVH> Rows;
  std::vector<llvm::GlobalVariable *> Strings; // Those that no assembly could name.
};

/// Whether metadata of this kind is attached to a symbol in its skeleton. Debug info is not,
/// nor what only a profile, CFI or devirtualization reads.
bool isInSkeletons(unsigned Kind);
/// Whether a region has it for a symbol that another defines.
bool isInViews(unsigned Kind);

/// Takes from a merged symbol what only its skeleton has, and gives a variable its real type back.
void removeScaffolding(llvm::GlobalValue &Global);

/// A string literal, and nothing more.
bool isPlainString(const llvm::GlobalValue &Global);

/// Symbols are matched by name between an input and its skeleton, so each needs one.
void nameUnnamed(llvm::Module &M);

} // namespace graphpm
