// A region's view of the program: each symbol that it mentions, as the merge has made it.
//
// The inputs disagree about a symbol. One declares a variable `extern const` and another writes to
// it, or one declares the C library's `malloc` and another defines its own. Only the merge settles
// that, so a region takes nothing from the inputs but bodies and initializers. All else comes from
// its view: a small module that is cut from the merged skeletons, as a shard is from its parent.
//
// A view differs from the merged module only as a part must:
// - A local that several regions mention is hidden and external, so that no pass takes the uses
//   that it sees for all.
// - What another region defines has a stand-in (parts/context.h), whose linkage keeps passes from
//   inferring anything from it. docs/regions.md says when a function needs none.
// - It has what the summaries have found: constants, and the attributes of functions.
#pragma once

#include "parts/shard.h"
#include "summary/program.h"

namespace graphpm {

class Views : public RoleTable {
public:
  /// `Merged` has been through `describeProgram`, and loses its stubs. `Findings` has flags by
  /// symbol: ONLY_LOADED, and what a function never does.
  Views(llvm::Module &Merged, RolesPlan Plan, const std::map<unsigned, unsigned> &Findings,
        bool KeepsTypeNames);

  Bytes extract(const PartPlan &Region);
};

/// What a symbol is to a region. It goes by name, as passes replace one symbol by another.
struct RegionSymbol {
  std::string Name;
  RoleSet Roles;                           // `Readable` is an import, of a function too.
  llvm::GlobalValue::LinkageTypes Linkage; // In the merged module.
};

/// Named metadata that lists them.
inline constexpr llvm::StringLiteral RegionSymbols = "graphpm.region";
std::vector<RegionSymbol> symbolsOfRegion(const llvm::Module &Region);
void listSymbolsOfRegion(llvm::Module &Region, llvm::ArrayRef<RegionSymbol> Symbols);

/// Whether a function of another region would look to LLVM like something else if only declared.
bool needsStandIn(const llvm::Function &Definition, RoleSet Roles);

} // namespace graphpm
