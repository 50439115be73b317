// Shards: self-contained modules cut from a larger one.
//
// A shard owns some symbols. Everything else that they name is context, there only to be read:
// functions as declarations, variables and aliases as they are, so that passes conclude no more
// and no less about an address than they would in the whole module. A shard comes to one of two
// ends. It is spliced back into its parent, or it is sealed and becomes an object file.
//
// A shard lists its symbols, struct types and distinct metadata in named metadata. The parent
// keeps the same lists, and so recognizes each of them by its place when the shard returns.
#pragma once

#include "private_access.h"

#include "llvm/ADT/DenseSet.h"
#include "llvm/IR/Module.h"

#include <map>
#include <set>

namespace llvm {
class DIGlobalVariableExpression;
}

namespace graphpm {

inline constexpr llvm::StringLiteral SymbolList = "graphpm.symbols";
inline constexpr llvm::StringLiteral TypeList = "graphpm.types";
inline constexpr llvm::StringLiteral NodeList = "graphpm.nodes";

/// Marks a local symbol that was made hidden so that another shard can refer to it.
inline constexpr llvm::StringLiteral PromotedSuffix = ".graphpm.local";

/// A variable with a section and an alignment is one whose alignment no pass will raise.
inline constexpr llvm::StringLiteral FrozenSection = "graphpm.context";

enum Role : uint8_t {
  Owned = 1 << 0,
  Exported = 1 << 1,    // Owned, and named by another shard.
  Foreign = 1 << 2,     // Context that another shard defines.
  WasLocal = 1 << 3,    // Local in the parent.
  Readable = 1 << 4,    // Context that has its real initializer.
  KeepsName = 1 << 5,   // Assembly may name it.
  NonEscaping = 1 << 6, // GlobalsAA's verdict on the whole module.
};

struct Member {
  llvm::GlobalValue *Global; // Null if a pass has erased it.
  uint8_t Roles;
  llvm::GlobalValue::LinkageTypes Linkage; // In the parent.
};

void writeMembers(llvm::Module &Shard, llvm::ArrayRef<Member> Members);
/// Empty for a module that is not a shard.
std::vector<Member> readMembers(const llvm::Module &Shard);

/// Symbols are given by their place in the module's summary.
struct ShardPlan {
  std::vector<unsigned> Owned;
  std::vector<unsigned> Readable; // Constants whose initializers come along.
  std::vector<unsigned> Visible;  // Context that comes along although nothing names it.
  bool Remainder = false;         // Takes what a module has once: asm and named metadata.
};

struct SplitPlan {
  bool ForCode = false;           // The shards will be sealed, and not spliced.
  std::vector<std::string> Names; // Of every symbol, in the shards.
  std::vector<unsigned> Exported;
  std::vector<unsigned> KeepName;
};

/// Moves function bodies out of a module and back. The module is invalid in between.
class Splitter {
public:
  Splitter(llvm::Module &M, SplitPlan Plan, llvm::ArrayRef<const llvm::GlobalValue *> NonEscaping);

  Bytes extract(unsigned Id, const ShardPlan &Plan);
  void splice(unsigned Id, BytesView Bitcode);

  struct Symbol {
    unsigned Index;
    uint8_t Roles = 0;
    bool Defined;
    bool Used = false, CompilerUsed = false;
  };
  struct Receipt {
    std::vector<llvm::GlobalValue *> Globals;
    std::vector<llvm::StructType *> Types;
    std::vector<llvm::MDNode *> Nodes;
  };

  llvm::Module &M;
  SplitPlan Plan;
  std::vector<llvm::GlobalValue *> Globals;
  llvm::DenseMap<const llvm::GlobalValue *, Symbol> Symbols;
  /// Debug descriptions that go wherever their variable goes.
  llvm::DenseSet<const llvm::Metadata *> AttachedDescriptions;
  std::map<unsigned, Receipt> Receipts;
};

/// Keeps passes from dropping or merging what other shards rely on, except the `Dead` exports.
void pinShard(llvm::Module &Shard, const std::set<std::string> &Dead);
void unpinShard(llvm::Module &Shard);

/// Turns context into declarations and promotes the locals that cross shards.
void sealShard(llvm::Module &Shard, bool PositionIndependent);

/// Moves the constructor and destructor lists into a module of their own, to be linked last.
std::unique_ptr<llvm::Module> detachStructors(llvm::Module &M);

} // namespace graphpm
