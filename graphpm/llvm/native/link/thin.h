// What it takes to merge modules that were compiled for ThinLTO, and so for an object file each.
// graphpm/tasks/load/sharing.py decides which of them may share one.
#pragma once

#include "link/merge.h"

#include <map>

namespace graphpm {

struct ModuleFlag {
  std::string Name;
  unsigned Behavior; // A Module::ModFlagBehavior.
  std::string Value;
};

/// What holds for the whole object file that an input would become.
struct ObjectFacts {
  std::string Arch;
  std::string Target; // The parts of the triple that code generation reads.
  std::string DataLayout;
  std::vector<ModuleFlag> Flags;
  std::string ModuleAsm;
  std::set<std::string> InlineAsm;
  /// The sections that its definitions, constructors and destructors go to, each with the kinds of
  /// thing that do. The code generator keeps things in order only if they are of one kind.
  std::map<std::string, std::set<std::string>> Sections;
  std::set<std::string> Placed;         // Its global variables that have a named section.
  std::set<std::string> Aliases;        // The global ones whose address matters.
  std::set<std::string> LibraryStatics; // With a library name that `renameNamesakes` must leave.
};

/// Without `Bodies`, functions are read only if `LibraryStatics` needs that. So `InlineAsm` may be
/// empty.
ObjectFacts readObjectFacts(BytesView Bitcode, bool Bodies);

/// Keeps the merge from disturbing a module that was compiled for ThinLTO.
///
/// The merge concatenates the modules' file-scope assembly, so `M`'s is made to start and end in
/// the section, syntax and mode in which a file of assembly starts. The merge also moves a
/// definition when it meets a use, so those that have a named section are listed for
/// `takeListedOrder`.
void prepareThinModule(llvm::Module &M);

/// Removes those lists from the merged module, and returns their definitions in order.
std::vector<llvm::GlobalValue *> takeListedOrder(llvm::Module &Merged);

/// Renames the statics that have the name of a library function but not its type. They would take
/// the calls to that function that are added to other modules.
void renameNamesakes(llvm::Module &Merged, const std::vector<MergeInput> &Inputs);
inline constexpr llvm::StringLiteral NamesakeSuffix = ".static";

/// If another group defines `malloc`, this one only declares it, and must not take it for the C
/// library's. Such a symbol has an `o` in its resolution.
void distrustOwnLibraryFunctions(llvm::Module &Merged, const std::vector<MergeInput> &Inputs);

/// Hides the inline functions and the like that are global only for other groups, as ThinLTO does.
/// Such a symbol has an `h` in its resolution.
void hideSharedCopies(llvm::Module &Merged, const std::vector<MergeInput> &Inputs);

/// Rewrites ThinLTO bitcode, which may hold two modules, so that it joins the merge.
std::pair<Bytes, ObjectFacts> convertThinBitcode(BytesView Bitcode);

/// Makes ThinLTO bitcode of what `writeForMerge` has written for one module.
Bytes markAsThin(BytesView Bitcode);

/// The global symbols that the inputs' summaries show to be unreachable, under lld's names.
std::set<std::string> deadSymbols(const std::vector<MergeInput> &Inputs);

/// Those of `Names` to which a pass or the code generator may add a call.
std::vector<std::string> libraryNames(const std::string &Target,
                                      const std::vector<std::string> &Names);

} // namespace graphpm
