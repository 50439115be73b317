// A slice of a large input: just what one region takes from it.
//
// To open bitcode takes time in all of its symbols, initializers and debug info, however few bodies
// are then read. So if every region of one large input opened it, a link would take time in the
// square of its size. Instead the input is opened once for many regions, and each gets a small
// module, from which it is assembled exactly as it would be from the input.
#pragma once

#include "parts/region.h"

namespace graphpm {

/// One slice for each of the `Wanted`, none of which may have the unit lists. What a slice holds
/// does not depend on the others.
std::vector<Bytes> sliceInput(BytesView Bitcode, llvm::ArrayRef<RegionInput> Wanted);

} // namespace graphpm
