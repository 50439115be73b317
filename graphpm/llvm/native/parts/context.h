// How a shard or a region shows a symbol that another one defines.
//
// A plain declaration would mislead LLVM. It gives a declared `malloc` the C library's attributes,
// and takes two declared variables for two objects though one may be an alias of the other. So such
// a symbol gets a stand-in: a definition that says nothing of the real body or contents, and that
// is never emitted. docs/shards.md lists what LLVM asks, and how the stand-ins answer.
#pragma once

#include "llvm/IR/Module.h"

namespace graphpm {

/// A variable with a section and an alignment is one that no pass merges with another, or realigns.
inline constexpr llvm::StringLiteral FrozenSection = "graphpm.context";

/// A body that cannot be inlined, and that no pass is run on.
void giveStandIn(llvm::Function &F);
bool isStandIn(const llvm::Function &F);

/// An initializer that no pass reads.
void giveStandIn(llvm::GlobalVariable &Variable);

/// Keeps passes from changing a variable on behalf of the shard or region that emits it.
void freeze(llvm::GlobalVariable &Variable);

/// Stands in `M` for an alias or an ifunc, as yet with no name. It is a weak alias of a
/// placeholder, so LLVM assumes that it may have the address of anything.
llvm::GlobalAlias *opaqueAlias(llvm::GlobalValue &Original, llvm::Module &M);
/// Whether it is the placeholder of an `opaqueAlias`.
bool isPlaceholder(const llvm::GlobalValue &Global);
/// Leaves the opaque aliases undefined in the object file. The instruction scheduler still needs
/// them, so this comes after the code of the last function.
void undefineOpaqueAliases(llvm::Module &M);

} // namespace graphpm
