// Reads the merged skeletons: what the program's symbols are, once lld's resolutions are applied.
#pragma once

#include "summary/skeleton.h"

#include "llvm/Analysis/TargetLibraryInfo.h"

#include <map>

namespace graphpm {

/// The lists run in parallel with those of `Symbols`, which describes the stubs, and has yet to be
/// given what the side tables know.
struct Program {
  SymbolTable Symbols;
  // The `Origin` of each. A declaration or a list such as llvm.used has the input -1.
  std::vector<int> Inputs;
  std::vector<unsigned> Rows;
  std::vector<std::string> StaticNames;
};

/// What the pipeline would do to the merged module, and so may be done to its summary. lld's -O1
/// leaves a variable writable though no IR writes to it, and programs rely on that.
struct Anticipated {
  bool DropsDeadCode, OptimizesGlobals, InfersAttributes;
};

/// `Mend` drops the attributes that Python passes' edits of the inputs have made false.
Program describeProgram(llvm::Module &Merged, Anticipated Pipeline,
                        llvm::function_ref<void()> Mend);

/// In place of `numberStatics`, for inputs that passes have edited. Gives the statics the `Names`
/// that they had before, each by its input and its name there.
void restoreStaticNames(llvm::Module &Merged,
                        const std::map<std::pair<unsigned, std::string>, std::string> &Names);

bool isCall(const llvm::Use &Each);

/// A name for each symbol that no edit elsewhere changes, and that no pass will make up. `Ids` are
/// the inputs', and `Digests` the symbols'.
///
/// The merge tells statics of one name apart by a counter, as clang does strings. Here they are
/// known by their input, and data by its contents too. A static that has a library's name loses it,
/// so that passes do not take it for the library's while it is external, and so that it takes none
/// of the calls that code generation adds. `Namesakes` lose theirs too, and the `Kept` never do.
std::vector<std::string> regionNames(llvm::Module &Merged, const std::vector<uint64_t> &Ids,
                                     const std::vector<uint64_t> &Digests,
                                     const std::vector<unsigned> &Kept,
                                     const std::vector<unsigned> &Namesakes);

} // namespace graphpm
