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
// - What another region defines has a stand-in (shards/context.h), whose linkage keeps passes from
//   inferring anything from it. docs/regions.md says when a function needs none.
// - It has what the summaries have found: constants, and the attributes of functions.
#pragma once

#include "regions/program.h"

namespace graphpm {

/// Symbols are given by their places in the `Program`.
struct ViewsPlan {
  std::vector<std::string> Names; // Of every symbol, in the regions.
  std::vector<unsigned> Exported, KeepName, Loose;
  std::map<unsigned, unsigned> Found; // Of `ProgramFlag`: OnlyLoaded, and what is never done.
};

class Views {
public:
  /// `Merged` has been through `describeProgram`, and loses its stubs.
  Views(llvm::Module &Merged, ViewsPlan Plan);

  /// `Readable` are the copies, and `Visible` all else that the region is to know of.
  Bytes extract(const ShardPlan &Region);
  JoinPlan joinPlan() const;

private:
  friend class ViewWriter;

  struct Symbol {
    unsigned Index;
    RoleSet Roles;
    bool Used = false, CompilerUsed = false;
  };

  llvm::Module &Merged;
  std::vector<std::string> Names;
  std::vector<llvm::GlobalValue *> Globals;
  llvm::DenseMap<const llvm::GlobalValue *, Symbol> Symbols;
};

/// What a symbol is to a region. It goes by name, as passes replace one symbol by another.
struct RegionSymbol {
  std::string Name;
  RoleSet Roles;                           // `Readable` is a copy, of a function too.
  llvm::GlobalValue::LinkageTypes Linkage; // In the merged module.
};

/// Named metadata that lists them.
inline constexpr llvm::StringLiteral RegionSymbols = "graphpm.region";
std::vector<RegionSymbol> symbolsOfRegion(const llvm::Module &Region);

/// Whether a function of another region would look to LLVM like something else if only declared.
bool needsStandIn(const llvm::Function &Definition, RoleSet Roles);

} // namespace graphpm
