// Lets a shard be written with its parent's metadata, without copying any.
//
// Copying would leave the copies in the parent's context for good. Instead the shard points at the
// parent's own nodes, and the few operands that must differ are swapped for as long as this
// object lives: references to the parent's symbols, and the lists in each compile unit, through
// which every shard would otherwise reach all of the module's debug info.
#pragma once

#include "shard.h"

#include "llvm/ADT/SetVector.h"

namespace llvm {
class DICompileUnit;
}

namespace graphpm {

class LentMetadata {
public:
  using ConstantMap = llvm::function_ref<llvm::Constant *(llvm::Constant *)>;

  using Owners = llvm::DenseMap<const llvm::GlobalValue *, RoleSet>;

  LentMetadata(const Splitter &Parent, bool Remainder, const Owners &Roles, ConstantMap Map)
      : Parent(Parent), Remainder(Remainder), Roles(Roles), Map(Map) {}
  ~LentMetadata();

  /// Says that the shard uses `MD`.
  void add(llvm::Metadata *MD) {
    if (auto *Node = llvm::dyn_cast_or_null<llvm::MDNode>(MD); Node && Seen.insert(Node).second)
      Pending.push_back(Node);
  }
  /// Says that the shard defines the variable which `Description` describes.
  void own(llvm::DIGlobalVariableExpression *Description);

  /// Follows everything added so far. Returns whether there was anything new.
  bool walk();

  std::vector<llvm::DICompileUnit *> Units;
  /// The nodes that would come back from bitcode as copies and not as themselves.
  std::vector<llvm::MDNode *> Identities;

private:
  void swap(llvm::MDNode &Node, llvm::Metadata *Old, llvm::Metadata *New);
  void prune(llvm::DICompileUnit &Unit);

  struct Edit {
    llvm::MDNode *Node;
    unsigned Operand;
    llvm::Metadata *Old;
  };

  const Splitter &Parent;
  bool Remainder;
  const Owners &Roles;
  ConstantMap Map;
  llvm::DenseSet<const llvm::Metadata *> Seen, OwnedDescriptions;
  std::vector<llvm::MDNode *> Pending;
  std::vector<Edit> Edits;
};

} // namespace graphpm
