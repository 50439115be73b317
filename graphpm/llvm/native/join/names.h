// What the names in shards' objects stand for: the real names, and places in the module's order.
//
// Nothing is guessed from the shape of a name. A section called `.note.version` has nothing to do
// with a function called `version`. A name is changed only where it has one of graphpm's own marks.
#pragma once

#include "parts/shard.h"

#include "llvm/ADT/StringMap.h"

namespace graphpm::elf {

using namespace llvm;

class Names {
public:
  static constexpr uint32_t FirstRank = 2; // Before it come the groups, and what assembly makes.

  explicit Names(const JoinPlan &Plan) : Droppable(Plan.Droppable) {
    for (auto &[Old, New] : Plan.Renamed)
      if (StringRef Id = idIn(Old); Id.empty())
        Unmarked[Old] = New;
      else
        Marked.try_emplace(Id, Old, New);
    for (auto [Index, Name] : enumerate(Plan.Order))
      Ranks[idIn(Name).empty() ? StringRef(Name) : idIn(Name)] = FirstRank + Index;
  }

  /// The place of a definition in the module, or zero. LLVM names a section or a table after the
  /// symbol that it is for, so what has a symbol's mark has its rank too.
  uint32_t rankOfMark(StringRef Name) const { return Ranks.lookup(idIn(Name)); }
  uint32_t rankOfSymbol(StringRef Name) const {
    if (uint32_t Rank = rankOfMark(Name))
      return Rank;
    return Name.consume_front(DirectMark) ? Ranks.lookup((".L" + Name).str()) : Ranks.lookup(Name);
  }

  bool isDroppable(uint32_t Rank) const { return Rank && Droppable[Rank - FirstRank]; }

  std::string realSymbolName(StringRef Name) const {
    auto Found = Unmarked.find(Name);
    return Found == Unmarked.end() ? withRealNames(Name) : Found->second.str();
  }

  std::string realSectionName(StringRef Name) const {
    return withRealNames(unmarked(Name.split(SectionMark).first));
  }

  static std::string unmarked(StringRef Name) {
    Name.consume_back(AddedMark);
    auto [Before, After] = Name.split(DirectMark);
    return (Before + After).str();
  }

private:
  static constexpr size_t Digits = 16;

  static StringRef idIn(StringRef Name) { return Name.split(IdMark).second.take_front(Digits); }

  /// A marked name may be part of another, as in `.text.f` or `f.specialized.1`.
  std::string withRealNames(StringRef Name) const {
    auto Found = Marked.find(idIn(Name));
    if (Found == Marked.end())
      return Name.str();
    auto [InShard, Real] = Found->second;
    auto [Before, After] = Name.split(InShard);
    if (Before.size() == Name.size())
      throw Failure("'" + Name + "' has the mark of another symbol");
    if (Real.starts_with(".L"))
      Before.consume_back(".L");
    return (Before + Real).str() + withRealNames(After);
  }

  const std::vector<bool> &Droppable;
  StringMap<uint32_t> Ranks;                         // By the mark's digits, or else by the name.
  StringMap<std::pair<StringRef, StringRef>> Marked; // By the digits: its two names.
  StringMap<StringRef> Unmarked;
};

} // namespace graphpm::elf
