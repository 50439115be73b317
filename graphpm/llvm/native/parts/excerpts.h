// What a finished shard of a CGSCC stage leaves for the shards that call into it.
//
// To open a module costs what it declares, however little is read of it. A caller wants only a few
// of a shard's functions, so the shard gives them out in several small modules, its *excerpts*.
#pragma once

#include "support.h"
#include "transfer.h"

#include <set>

namespace graphpm {

/// Whether the inliner could take the body at any call that is not `alwaysinline`.
bool isWorthImporting(llvm::Function &F);

/// The functions whose bodies other shards might inline: those of `Shared` that are also `Small`,
/// each followed by those that it names. With each comes its weight, which is about how many
/// instructions, symbols and elements of constants it would bring into an excerpt. That is zero if
/// it is not worth importing after all.
std::vector<std::pair<uint64_t, uint64_t>> importableBodies(llvm::Module &Shard,
                                                            const std::vector<uint64_t> &Shared,
                                                            const std::set<uint64_t> &Small);

/// The first excerpt has only the attributes of the `Shared` functions. Then there is one for each
/// of the `Groups`, with those bodies and all that they name. The shard loses the bodies.
std::vector<Bytes> writeExcerpts(llvm::Module &Shard, const std::vector<uint64_t> &Shared,
                                 const std::vector<std::vector<uint64_t>> &Groups);

} // namespace graphpm
