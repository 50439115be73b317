// How modules that have been through bitcode recognize what they have in common.
//
// Reading a shard makes copies of its struct types and distinct metadata, and its symbols may have
// other names. So the parent numbers all three, and each shard lists the numbers of what it has, in
// named metadata. Any two of them can then exchange bodies without renaming or doubling anything.
#pragma once

#include "llvm/ADT/MapVector.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/ValueHandle.h"

namespace graphpm {

inline constexpr llvm::StringLiteral SymbolList = "graphpm.symbols";

using RoleSet = uint16_t;

enum Role : RoleSet {
  Owned = 1 << 0,
  Exported = 1 << 1,       // Owned, and named by another shard.
  Foreign = 1 << 2,        // Context that another shard defines.
  WasLocal = 1 << 3,       // Local in the parent.
  Readable = 1 << 4,       // Context that has its real initializer.
  KeepsName = 1 << 5,      // Assembly may name it.
  NonEscaping = 1 << 6,    // GlobalsAA's verdict on the whole module.
  AddressTaken = 1 << 7,   // A local function that the whole module does more with than call.
  HasLocalAlias = 1 << 8,  // In a shared library, code reaches it as .Lname$local.
  IndirectGlobal = 1 << 9, // Another of GlobalsAA's verdicts.
  UsedElsewhere = 1 << 10, // A local function that has uses in other shards too.
  InSpreadSection =
      1 << 11,           // Its named section is spread over shards, and the join puts it together.
  LibraryName = 1 << 12, // See `takesLibraryName`. This and the rest come from regions.
  StaticInInput = 1 << 13, // Local from the start, and not only after internalizing.
  CallTarget = 1 << 14,    // One of the region's indirect calls is known to lead to it.
};

struct Member {
  llvm::GlobalValue *Global; // Null if a pass has erased it, or the reader renamed an intrinsic.
  RoleSet Roles;
  llvm::GlobalValue::LinkageTypes Linkage; // In the parent.
  uint64_t Id; // Its place in the parent's summary, or far beyond if a pass has added it.
};

/// The `Id` of the first symbol that passes add to a shard.
inline uint64_t firstAddedId(unsigned Shard) { return uint64_t(Shard + 1) << 32; }
inline bool isAdded(uint64_t Id) { return Id >= firstAddedId(0); }

void writeMembers(llvm::Module &Shard, llvm::ArrayRef<Member> Members);
/// Empty for a module that is not a shard.
std::vector<Member> readMembers(const llvm::Module &Shard);

/// Its pointers hold only until passes run.
struct Ledger {
  static Ledger read(const llvm::Module &Shard);
  void write(llvm::Module &Shard) const;

  llvm::MapVector<uint64_t, Member> Symbols;
  llvm::MapVector<uint64_t, llvm::StructType *> Types;
  llvm::MapVector<uint64_t, llvm::MDNode *> Nodes;
};

} // namespace graphpm
