// Finishes globaldce on the joined object.
//
// A shard or a region must keep each local that another one mentioned when they were cut, even if
// that one has since inlined its last call. Such code is found here as a linker would find it: by
// relocations, by the unwind tables, and by sh_link. It cannot be left to the linker, which
// collects garbage only if it is asked to, and would first complain of what dead code refers to.
#pragma once

#include "join/object.h"

#include "llvm/ADT/DenseSet.h"

namespace graphpm::elf {

/// Marks those of the `Suspects` that nothing needs, and what only they have needed. It takes no
/// section but the `Droppable` ones, which hold one local each, and their functions' tables.
void markDeadSections(Object &In, ArrayRef<Section *> Suspects,
                      const DenseSet<Section *> &Droppable);

/// Removes all that still mentions them. The merge of debug info comes in between.
void removeDeadSections(Object &In);

} // namespace graphpm::elf
