// For --audit: prints the real merged module and each region so that the two can be compared.
//
// The comparison is of LLVM's own text, so it covers whatever LLVM knows of a symbol. A region may
// differ from the merged module in the few ways that view.h lists. Each of those is undone here,
// but only if the merged module shows that it is sound. Whatever is not undone is left in the text.
#pragma once

#include "parts/view.h"

namespace graphpm {

/// Returns the input with an `Origin` on each static, by which `renumberStatics` can find it.
Bytes tagStatics(BytesView Bitcode, unsigned Input);

/// Removes those origins, and gives each numbered static the number that the summaries have. They
/// only imitate the merge's counter, and a wrong number changes no meaning. `Names` has each
/// static's name in the summaries, by its input and its name there.
void renumberStatics(llvm::Module &Merged,
                     const std::map<std::pair<unsigned, std::string>, std::string> &Names);

class CutAudit {
public:
  /// `RealNames` and `Names` are those of the program's symbols, in the merged module and in the
  /// regions. The text calls them s0, s1 and so on. `Aliases` are replaced by their targets.
  CutAudit(llvm::Module &Merged, const std::vector<std::string> &RealNames,
           const std::vector<std::string> &Names, const std::vector<unsigned> &Aliases,
           Anticipated Pipeline);

  /// The merged module, and the same with no bodies or initializers.
  Bytes Definitions, Declarations;

  struct Printed {
    Bytes Text;
    std::vector<unsigned> Defined, Declared; // Which of the two texts each symbol is to match.
    std::vector<std::pair<std::string, std::string>> Faults; // That no text shows, by real name.
  };
  /// Of a region that has just been put together.
  Printed print(BytesView Region);

private:
  /// What the merged module says of a symbol, and what LLVM can prove of it.
  struct Truth {
    llvm::GlobalValue *Global = nullptr;
    std::string Name;
    bool IsDefined = false, IsInterposable = false, TakesLibraryName = false;
    bool IsNeverStored = false, IsOnlyCalled = false, NeverThrows = false;
    std::vector<uint64_t> Attributes; // See inference.h.
    const llvm::Comdat *Group = nullptr;
  };

  void learnAttributes();
  void undoFindings(llvm::GlobalValue &Global, const Truth &Real);
  const char *undoRoles(llvm::GlobalValue &Global, RoleSet Roles, const Truth &Real);

  llvm::Module &Merged;
  std::vector<Truth> Symbols;
  llvm::StringMap<unsigned> Places; // By their names in the regions.
};

} // namespace graphpm
