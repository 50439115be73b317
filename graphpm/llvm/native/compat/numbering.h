// Gives statics the numbers that they would have in the merged program, as in `count.1234`.
//
// LLVM's merge tells namesakes apart by one counter, which every string advances too. Skeletons
// leave most strings out, as they would make the merge three times as slow. So the merge of the
// skeletons decides all that matters, and this replays only the order in which llvm::IRMover would
// have come to each name. Were it wrong, statics would have other numbers than lld gives them.
#pragma once

#include "support.h"

#include "llvm/IR/Module.h"

namespace graphpm {

/// Lists the symbols of a skeleton that still has its strings, with what each names. LTO merges the
/// modules that have a summary of LLVM's kind after the others.
Bytes listNames(llvm::Module &Hollow, bool HasSummary);

/// Before anything is dropped. There is a list for each input.
void numberStatics(llvm::Module &Merged, const std::vector<BytesView> &Lists);

/// The next namesake gets `.1`, as it would if the module had just been read.
void restartNumbering(llvm::Module &M);

} // namespace graphpm
