// Makes one ELF object of the several that a module's shards become.
//
// The result is what the whole module would have given: each name is one symbol again, so a local
// of one shard answers the references of another, and stays local. Sections come in the module's
// order. `ld -r` cannot do that, and it would also lose the address-significance table.
//
// It fails on whatever it cannot be sure to put together rightly, and the module is then compiled
// whole.
#pragma once

#include "join/dwarf/stand_ins.h"
#include "join/object.h"
#include "parts/shard.h"

namespace graphpm {

/// The shard with the module's assembly is the last. `Dead` are the local symbols that were kept
/// only for other shards, which have turned out not to need them. `Hidden` is by object.
elf::Object joinObjects(const std::vector<BytesView> &Objects, const JoinPlan &Plan,
                        const std::vector<std::string> &Dead, llvm::ArrayRef<dwarf::Hidden> Hidden);

/// The same for IR, for --save-temps. Each sealed shard is given with the locals that it exports.
Bytes joinBitcode(const std::vector<std::pair<BytesView, std::vector<std::string>>> &Shards,
                  const Renames &Renamed);

} // namespace graphpm
