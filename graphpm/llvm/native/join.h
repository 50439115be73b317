// Makes one ELF object of the several that a module's shards become.
//
// The result is what the whole module would have given: each name is one symbol again, so a local
// of one shard answers the references of another, and stays local. `ld -r` cannot do that, and it
// would also lose the address-significance table.
#pragma once

#include "support.h"

#include <map>
#include <vector>

namespace graphpm {

/// `Renamed` gives the real names of the local symbols that had others in the shards.
Bytes joinObjects(const std::vector<BytesView> &Objects,
                  const std::map<std::string, std::string> &Renamed);

/// The same for IR, for --save-temps. Each sealed shard is given with the locals that it exports.
Bytes joinBitcode(const std::vector<std::pair<BytesView, std::vector<std::string>>> &Shards,
                  const std::map<std::string, std::string> &Renamed);

} // namespace graphpm
