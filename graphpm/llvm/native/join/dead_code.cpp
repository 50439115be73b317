#include "join/dead_code.h"

#include "llvm/ADT/SetOperations.h"
#include "llvm/Support/Endian.h"

#include <map>

namespace graphpm::elf {
namespace {

using support::endian::read32le;

Section *targetOf(const Relocation &Use) { return Use.To ? Use.To->Home : nullptr; }
bool leadsToDead(const Relocation &Use) { return targetOf(Use) && targetOf(Use)->Dead; }

// As in lld, these two are known by the names that their standards give them.
bool isUnwindTable(const Section &Each) { return Each.Name == ".eh_frame"; }
bool isDebugInfo(const Section &Each) {
  return !(Each.Header.sh_flags & SHF_ALLOC) && StringRef(Each.Name).starts_with(".debug_");
}

/// A CIE or an FDE.
struct UnwindRecord {
  uint64_t Begin, End;
  uint32_t ToCIE; // Zero in a CIE.
  ArrayRef<Relocation> Uses;

  /// The section with the code that an FDE describes.
  Section *code() const {
    return ToCIE && !Uses.empty() && Uses[0].Offset == Begin + 8 ? targetOf(Uses[0]) : nullptr;
  }
};

std::vector<UnwindRecord> recordsOf(Section &Table) {
  stable_sort(Table.Relocations, [](auto &A, auto &B) { return A.Offset < B.Offset; });
  std::vector<UnwindRecord> Records;
  for (uint64_t At = 0, Size = Table.Data.size(); At != Size;) {
    uint64_t Length = At + 8 <= Size ? read32le(&Table.Data[At]) : 0, End = At + 4 + Length;
    if (Length < 4 || End > Size)
      throw Failure("an unwind table is not a row of CIEs and FDEs");
    Records.push_back({At, End, read32le(&Table.Data[At + 4]), Table.relocationsIn(At, End)});
    At = End;
  }
  return Records;
}

/// Whether it is nothing but addresses within one function.
bool isJumpTable(const Section &Each) {
  Section *Code = Each.Relocations.empty() ? nullptr : targetOf(Each.Relocations[0]);
  if (!Code || !(Code->Header.sh_flags & SHF_EXECINSTR) ||
      (Each.Header.sh_flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR)) != SHF_ALLOC)
    return false;
  DenseSet<uint64_t> Entries;
  for (const Relocation &Use : Each.Relocations) {
    if (targetOf(Use) != Code && targetOf(Use) != &Each) // An entry may count from the table.
      return false;
    Entries.insert(Use.Offset);
  }
  return Each.Data.size() == 4 * Entries.size() || Each.Data.size() == 8 * Entries.size();
}

class Liveness {
public:
  Liveness(Object &In, const DenseSet<Section *> &Droppable) : In(In), Droppable(Droppable) {
    for (Section &Each : In.Sections) {
      if (Each.Linked)
        Companions[Each.Linked].push_back(&Each), Companions[&Each].push_back(Each.Linked);
      if (isUnwindTable(Each))
        for (const UnwindRecord &Record : recordsOf(Each))
          follow(Record);
    }
    for (Symbol &Each : In.Symbols)
      if (Each.Home && !Each.isLocal())
        Needed.insert(Each.Home);
      else if (Each.Home && !Each.Name.empty() && !StringRef(Each.Name).starts_with(".L") &&
               Each.Name[0] != '$') // ARM and RISC-V mark data and code with such names.
        Named.insert(Each.Home);
  }

  std::vector<Section *> dead(ArrayRef<Section *> Suspects) {
    DenseSet<Section *> Doubtful = reached(Suspects, [&](Section *Each) { return mayGo(*Each); });
    std::vector<Section *> Roots;
    for (Section &Each : In.Sections)
      if (!Doubtful.contains(&Each) && !isUnwindTable(Each) && !isDebugInfo(Each) &&
          Each.Header.sh_type != SHT_LLVM_CALL_GRAPH_PROFILE)
        Roots.push_back(&Each);
    DenseSet<Section *> Live =
        reached(Roots, [&](Section *Each) { return Doubtful.contains(Each); }, /*AreIn=*/true);
    set_subtract(Doubtful, Live);
    return {Doubtful.begin(), Doubtful.end()};
  }

private:
  /// A function needs its exception table, and a personality routine is always needed.
  void follow(const UnwindRecord &Record) {
    Section *Code = Record.code();
    for (const Relocation &Use : Record.Uses)
      if (Section *Target = targetOf(Use); Target && !Code)
        Needed.insert(Target);
      else if (Target && Target != Code)
        Companions[Code].push_back(Target), ExceptionTables.insert(Target);
  }

  bool mayGo(Section &Each) const {
    if (Needed.contains(&Each) || (Each.Header.sh_flags & SHF_GNU_RETAIN))
      return false;
    return Droppable.contains(&Each) || Each.Linked || ExceptionTables.contains(&Each) ||
           (!Named.contains(&Each) && isJumpTable(Each));
  }

  /// Goes on from `Starts` through the sections that `Enters` accepts.
  DenseSet<Section *> reached(ArrayRef<Section *> Starts, function_ref<bool(Section *)> Enters,
                              bool AreIn = false) const {
    DenseSet<Section *> Seen, Entered;
    std::vector<Section *> Pending;
    auto Visit = [&](Section *Each) {
      if (Each && Seen.insert(Each).second && Enters(Each))
        Entered.insert(Pending.emplace_back(Each));
    };
    for (Section *Each : Starts)
      AreIn ? Pending.push_back(Each) : Visit(Each);
    while (!Pending.empty()) {
      Section *Each = Pending.back();
      Pending.pop_back();
      for (const Relocation &Use : Each->Relocations)
        Visit(targetOf(Use));
      if (auto Own = Companions.find(Each); Own != Companions.end())
        for_each(Own->second, Visit);
    }
    return Entered;
  }

  Object &In;
  const DenseSet<Section *> &Droppable;
  DenseMap<Section *, SmallVector<Section *, 1>> Companions; // Needed with no relocation.
  DenseSet<Section *> Needed, Named, ExceptionTables;
};

/// Keeps the parts of a section that are listed by where they begin and end.
void keepOnly(Object &In, Section &Table, ArrayRef<std::pair<uint64_t, uint64_t>> Parts) {
  std::string Data;
  std::vector<Relocation> Relocations;
  std::map<uint64_t, uint64_t> Moved{{0, 0}};
  for (auto [Begin, End] : Parts) {
    for (Relocation Use : Table.relocationsIn(Begin, End))
      Use.Offset += Data.size() - Begin, Relocations.push_back(Use);
    Moved[Begin] = Data.size();
    Data.append(Table.Data, Begin, End - Begin);
  }
  for (Symbol &Each : In.Symbols)
    if (Each.Home == &Table) {
      auto [Old, New] = *std::prev(Moved.upper_bound(Each.Entry.st_value));
      Each.Entry.st_value = std::min<uint64_t>(Each.Entry.st_value + New - Old, Data.size());
    }
  Table.Data = std::move(Data), Table.Relocations = std::move(Relocations);
}

void removeDeadFDEs(Object &In, Section &Table) {
  std::vector<std::pair<uint64_t, uint64_t>> Kept;
  DenseMap<uint64_t, uint64_t> RemovedBefore; // By the place of a CIE.
  uint64_t Removed = 0;
  for (const UnwindRecord &Record : recordsOf(Table)) {
    if (Record.code() && Record.code()->Dead) {
      Removed += Record.End - Record.Begin;
      continue;
    }
    Kept.emplace_back(Record.Begin, Record.End);
    if (!Record.ToCIE) {
      RemovedBefore[Record.Begin] = Removed;
      continue;
    }
    uint64_t Between = Removed - RemovedBefore.lookup(Record.Begin + 4 - Record.ToCIE);
    support::endian::write32le(&Table.Data[Record.Begin + 4], Record.ToCIE - Between);
  }
  keepOnly(In, Table, Kept);
  // lld -r would put zeros before the next object's table, and a length of zero ends it. So the
  // last record takes up that gap, with instructions that do nothing.
  uint64_t Size = Table.Data.size();
  if (uint64_t Gap = alignTo(Size, std::max<uint64_t>(Table.Header.sh_addralign, 1)) - Size) {
    uint64_t Last = Kept.back().second - Kept.back().first;
    support::endian::write32le(&Table.Data[Size - Last], Last - 4 + Gap);
    Table.Data.append(Gap, '\0');
    Table.Header.sh_size = Table.Data.size();
  }
}

/// Each entry is a weight, with a relocation for the caller and one for the callee.
void removeDeadCalls(Object &In, Section &Profile) {
  std::vector<std::pair<uint64_t, uint64_t>> Kept;
  for (uint64_t At = 0; At < Profile.Data.size(); At += 8)
    if (none_of(Profile.relocationsIn(At, At + 8), leadsToDead))
      Kept.emplace_back(At, At + 8);
  keepOnly(In, Profile, Kept);
}

/// Writes what lld writes for the address of discarded code. In two sections, zero ends a list.
void writeTombstones(Object &In, Section &Debug) {
  bool EndsList = Debug.Name == ".debug_loc" || Debug.Name == ".debug_ranges";
  for (const Relocation &Use : make_filter_range(Debug.Relocations, leadsToDead)) {
    if (!In.hasAddends())
      support::endian::write32le(&Debug.Data[Use.Offset], 0);
    if (EndsList)
      Debug.Data[Use.Offset] = 1;
  }
  erase_if(Debug.Relocations, leadsToDead);
}

} // namespace

void markDeadSections(Object &In, ArrayRef<Section *> Suspects,
                      const DenseSet<Section *> &Droppable) {
  if (!Suspects.empty())
    for (Section *Each : Liveness(In, Droppable).dead(Suspects))
      Each->Dead = true;
}

void removeDeadSections(Object &In) {
  if (none_of(In.Sections, std::mem_fn(&Section::Dead)))
    return;
  // An undefined symbol that only dead code refers to goes too, or a library would import it.
  DenseSet<Symbol *> Unwanted;
  for (Section &Each : In.Sections)
    if (Each.Dead) {
      for (const Relocation &Use : std::exchange(Each.Relocations, {}))
        if (Use.To && !Use.To->Home && Use.To->Entry.isUndefined())
          Unwanted.insert(Use.To);
    } else if (isUnwindTable(Each)) {
      removeDeadFDEs(In, Each);
    } else if (isDebugInfo(Each)) {
      writeTombstones(In, Each);
    } else if (Each.Header.sh_type == SHT_LLVM_CALL_GRAPH_PROFILE) {
      removeDeadCalls(In, Each);
    }
  for (Section &Each : In.Sections) {
    for (const Relocation &Use : Each.Relocations)
      if (leadsToDead(Use))
        throw Failure("the section " + Each.Name + " refers to dead code");
      else if (Use.To && !Use.To->Home)
        Unwanted.erase(Use.To);
    if (!Each.Signature)
      continue;
    erase_if(Each.Members, std::mem_fn(&Section::Dead));
    Each.Dead = Each.Members.empty();
    Unwanted.erase(Each.Signature);
    if (Symbol &Key = *Each.Signature; !Each.Dead && Key.Home && Key.Home->Dead) {
      Key.Home = &Each, Key.Entry.st_value = 0, Key.Entry.st_size = 0;
      Key.Entry.setType(STT_NOTYPE);
    }
  }
  auto IsGone = [&](Symbol *Each) {
    return Each->Home ? Each->Home->Dead : Unwanted.contains(Each);
  };
  for (Symbol &Each : In.Symbols)
    Each.Dropped |= IsGone(&Each);
  erase_if(In.Significant, IsGone);
}

} // namespace graphpm::elf
