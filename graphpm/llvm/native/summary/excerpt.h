// An excerpt of an input: only those definitions that are small enough to import.
//
// Most of the inputs that a region reads give it just a small function or two. To open the input
// for that takes time in all of its symbols and debug info, and any edit of the file would have the
// region put together again. So it reads the excerpt, which is made once, with the summary.
#pragma once

#include "support.h"

#include "llvm/ADT/StringSet.h"

namespace graphpm {

/// `Small` are the names of those definitions.
Bytes makeExcerpt(BytesView Bitcode, const llvm::StringSet<> &Small);

} // namespace graphpm
