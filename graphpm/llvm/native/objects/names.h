// What the names in shards' objects stand for: the real names, and places in the module's order.
#pragma once

#include "shards/shard.h"

#include "llvm/ADT/StringMap.h"

namespace graphpm::elf {

using namespace llvm;

struct Names {
  static constexpr uint32_t FirstRank = 2; // Before it come the groups, and what assembly makes.

  explicit Names(const JoinPlan &Plan) {
    for (auto &[Old, New] : Plan.Renamed)
      Renamed[Old] = New;
    for (auto [Index, Name] : enumerate(Plan.Order))
      Ranks[Name] = FirstRank + Index;
  }

  /// With a section for each symbol, its name is a prefix such as .text, a dot, and the symbol's.
  uint32_t rankByName(StringRef Name) const {
    if (Name.contains(SectionMark))
      return Ranks.lookup(Name.split(SectionMark).second);
    for (size_t Dot = Name.find('.', 1); Dot != Name.npos; Dot = Name.find('.', Dot + 1))
      if (uint32_t Rank = rankOf(Name.substr(Dot + 1)))
        return Rank;
    return 0;
  }

  uint32_t rankOf(StringRef Name) const {
    uint32_t Rank = Ranks.lookup(Name);
    return Rank || !Name.consume_front(".L") ? Rank : Ranks.lookup(Name);
  }

  std::string realSectionName(StringRef Name) const {
    if (auto [Own, Function] = Name.split(SectionMark); !Function.empty())
      return Own.str();
    for (size_t Dot = Name.find('.', 1); Dot != Name.npos; Dot = Name.find('.', Dot + 1))
      if (auto Found = Renamed.find(Name.substr(Dot + 1)); Found != Renamed.end())
        return Name.take_front(Dot + 1).str() + Found->second;
    return withoutIds(Name);
  }

  /// For a name that a pass has made from another, as `f.specialized.1` is.
  static std::string withoutIds(StringRef Name) {
    auto [Before, After] = Name.split(IdMark);
    return After.size() < 16 ? Name.str() : Before.str() + withoutIds(After.drop_front(16));
  }

  static std::string unmarked(StringRef Name) {
    auto [Before, After] = Name.split(DirectMark);
    return (Before + After).str();
  }

  StringMap<uint32_t> Ranks;
  StringMap<std::string> Renamed;
};

} // namespace graphpm::elf
