// Shards: self-contained modules cut from a larger one.
//
// A shard owns some symbols. Everything else that they name is context, there only to be read:
// definitions with their true linkage, of which functions have a stand-in for a body. So passes
// conclude no more and no less about a symbol than they would in the whole module. A shard comes to
// one of two ends. It is spliced back into its parent, or it is sealed and becomes an object file.
// docs/shards.md lists what LLVM asks of a symbol, and how a shard answers.
#pragma once

#include "compat/globals_aa.h"
#include "context.h"
#include "roles.h"
#include "support.h"

#include "llvm/ADT/DenseSet.h"

#include <map>
#include <set>

namespace llvm {
class DICompileUnit;
class DIGlobalVariableExpression;
} // namespace llvm

namespace graphpm {

/// Starts the name by which a sealed shard reaches another's local symbol, or a global one that is
/// not to be preempted. No such name is left once the objects are joined.
inline constexpr llvm::StringLiteral DirectMark = "graphpm.local.";
std::string directName(llvm::StringRef Name);

/// With 16 digits after it, ends the name of each local that has another name in a shard or region
/// than in the program. So the join knows just which names to change. No name keeps it.
inline constexpr llvm::StringLiteral IdMark = ".graphpm.id.";

/// Ends the name of a table of addresses that passes have added to a shard or a region, as for a
/// switch. No plan lists it, and the join must be able to drop it along with its function.
inline constexpr llvm::StringLiteral AddedMark = ".graphpm.added";

/// Comes between the name of a section and that of the one function which a shard puts in it.
inline constexpr llvm::StringLiteral SectionMark = ".graphpm.for.";

/// Attached to context: the declaration to describe it by, so that calls to it get their entries.
inline constexpr llvm::StringLiteral CalleeDescription = "graphpm.callee";

/// Named metadata: pairs of a function, and a declaration with the attributes that it is to get.
inline constexpr llvm::StringLiteral RefinedAttributes = "graphpm.refined";

/// A variable that is never emitted. It stands for the uses that other shards make of some locals.
inline constexpr llvm::StringLiteral HeldList = "graphpm.held";

/// `Split` in graphpm/plan/split.py explains each field.
struct SplitPlan {
  bool ForCode = false, SelfContained = false, FinalDebugInfo = false, ForPython = false;
  bool ForWalk = false;
  std::string Preamble;
};

/// Those in llvm.used or llvm.compiler.used.
llvm::SmallPtrSet<llvm::GlobalValue *, 8> usedGlobals(llvm::Module &M);

/// Moves function bodies out of a module and back. The module is invalid in between.
///
/// The module may be a region, whose shards then take its place in the join. They inherit its
/// symbols' roles, and know debug nodes by their places in its list (debug_nodes.h).
class Splitter : public RoleTable {
public:
  Splitter(llvm::Module &M, RolesPlan Roles, SplitPlan Plan, GlobalsFacts Facts);

  Bytes extract(unsigned Number, const PartPlan &Plan);
  void splice(unsigned Number, BytesView Bitcode);
  /// After the last splice. Erases the functions that passes deleted, and those of `Sweep` that
  /// nothing uses any more. `Inlined` has the profile counts that went with inlined calls.
  void finish(const std::vector<unsigned> &Sweep, const std::map<uint64_t, uint64_t> &Inlined);

  SplitPlan Plan;
  GlobalsFacts Facts;
  bool IsRegion = false;
  /// What a later function-attrs is expected to find, where that is more than is known now.
  llvm::DenseMap<const llvm::Function *, llvm::AttributeList> Refined;
  /// Debug descriptions that go wherever their variable goes, with the units that list them.
  llvm::DenseMap<const llvm::Metadata *, llvm::DICompileUnit *> AttachedDescriptions;
  /// With `FinalDebugInfo`, a symbol of each compile unit that has any.
  llvm::DenseMap<const llvm::DICompileUnit *, const llvm::GlobalValue *> Anchors;
  llvm::DenseMap<const llvm::Function *, unsigned> PlacesInWalk;
  Ledger Known;
  llvm::DenseMap<const void *, uint64_t> Numbers; // Of the types and nodes in `Known`.
  std::map<unsigned, Ledger> KnownByShard;        // In place of those two, by shard.
  std::vector<std::pair<llvm::Function *, std::string>> Added;
  std::vector<std::pair<llvm::StructType *, std::string>> TypeNames;

private:
  void inheritFromRegion();
};

/// Attaches the `CalleeDescription`.
void describeCallee(llvm::Function &Context, llvm::StringRef Name, llvm::StringRef Symbol);

/// Their names count the types of the whole program. Returns the names that they had.
std::vector<std::pair<llvm::StructType *, std::string>> unnameStructTypes(llvm::Module &M);

/// Gives each a use that passes cannot see through, until `unpinShard`.
void pin(llvm::Module &Shard, llvm::ArrayRef<llvm::GlobalValue *> Pins);
/// Gives context its stand-ins. Keeps passes from dropping or merging what other shards rely on,
/// except the `Dead` exports, and from taking the uses that they see for all.
void pinShard(llvm::Module &Shard, const std::set<std::string> &Dead);
void unpinShard(llvm::Module &Shard);
/// Does to context what function-attrs is about to do to the shard's own functions.
void refineContext(llvm::Module &Shard);

/// Erases those that nothing uses, or that only such others use.
void eraseUnused(std::vector<llvm::GlobalValue *> Context);

/// Leaves context undefined in the object file. Returns the names of the symbols that other shards
/// may use.
std::vector<std::string> sealShard(llvm::Module &Shard, bool PositionIndependent);

} // namespace graphpm
