// Makes the debug info of a module's shards into that of the module.
//
// Each shard writes its own part of a compile unit, with its own copy of every type that it uses.
// Left so, that is larger, and it misleads: a debugger looks for a file's statics, macros and
// using-directives in the unit of the function that it has stopped in. So the parts of a unit are
// merged into one, with one line table, and each type is kept once.
//
// DWARF does not say which metadata node an entry came from, and two types can look alike. So
// before code generation a shard marks its units and types with numbers, in fields that LLVM writes
// out. No mark is left after the merge.
#pragma once

#include "join/dwarf/stand_ins.h"
#include "join/object.h"

namespace llvm {
class Module;
}

namespace graphpm::dwarf {

/// Named metadata that lists a shard's units and types. It is also the name of the annotation that
/// marks a type, and comes before the number at the end of a unit's producer.
inline constexpr llvm::StringLiteral Mark = "graphpm.node";

/// Gives each listed node its place in the list as its mark, and marks the variables.
void markNodes(llvm::Module &Shard);

struct ShardMarks {
  uint64_t Start;              // Of its share of .debug_info.
  std::vector<uint32_t> Nodes; // For each of its marks, the node's number in the whole module.
  const Hidden *Real;
};

/// Finds a symbol by its name in the shards.
using SymbolLookup = llvm::function_ref<elf::Symbol *(llvm::StringRef)>;

/// Of an object in which the shards' sections follow one another. This knows what LLVM writes for
/// DWARF 4 and 5, without split units, type units or indexes of names, and fails on all else.
void merge(elf::Object &Joined, llvm::ArrayRef<ShardMarks> Shards, SymbolLookup Lookup);

} // namespace graphpm::dwarf
