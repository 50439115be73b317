// Puts the sections of shards' objects together, as the whole module's object would have them.
#pragma once

#include "join/names.h"
#include "join/shard_object.h"

#include "llvm/ADT/StringExtras.h"

namespace graphpm::elf {

template <class ELFT> class SectionJoiner {
  LLVM_ELF_IMPORT_TYPES_ELFT(ELFT)
  using Shard = ShardObject<ELFT>;

public:
  /// `IsDefined` says whether an earlier shard has given a global symbol.
  SectionJoiner(Object &Out, const Names &Named, std::function<bool(StringRef)> IsDefined)
      : Out(Out), Named(Named), IsDefined(std::move(IsDefined)) {}

  /// If one function of a module needs .eh_frame, LLVM puts the frames of all there, and they can
  /// be unwound. A shard that has no such function uses .debug_frame.
  static void checkFrameSections(ArrayRef<Shard> Shards) {
    bool Unwinds = false, OnlyDescribes = false;
    for (const Shard &Part : Shards) {
      auto Has = [&](StringRef Name) {
        return any_of(Part.Headers, [&](const Elf_Shdr &Each) { return Part.name(Each) == Name; });
      };
      Has(".eh_frame") ? Unwinds = true : OnlyDescribes |= Has(".debug_frame");
    }
    if (Unwinds && OnlyDescribes)
      throw Failure("some frames would be in .debug_frame, and not in .eh_frame");
  }

  /// Learns each section's flags, and places the loose functions in the module's order.
  void survey(std::vector<Shard> &Shards) {
    std::vector<std::tuple<uint32_t, Shard *, size_t>> InSpreadSection;
    for (Shard &Part : Shards)
      for (auto [Index, Header] : enumerate(Part.Headers)) {
        auto [Name, Function] = Part.name(Header).split(SectionMark);
        if (Header.sh_flags & (SHF_GROUP | SHF_LINK_ORDER))
          continue;
        if (Header.sh_flags)
          Declared.try_emplace(Name, &Header);
        if (!Function.empty() && (Header.sh_flags & SHF_EXECINSTR))
          InSpreadSection.emplace_back(Named.rankOfSymbol(Function), &Part, Index);
      }
    stable_sort(InSpreadSection, less_first());
    for (auto [Rank, Part, Index] : InSpreadSection)
      Part->Places[Index] = place(*Part, Part->Headers[Index], {}, true, Rank);
  }

  void placeSections(Shard &Part) {
    std::vector<Place> GroupOf(Part.Headers.size());
    for (auto [Index, Header] : enumerate(Part.Headers)) {
      if (Header.sh_type != SHT_GROUP)
        continue;
      auto Words = check(Part.File.template getSectionContentsAsArray<Elf_Word>(Header));
      Part.Places[Index] = placeGroup(Part, Header, Words);
      for (uint32_t Member : Words.drop_front())
        GroupOf[Member] = Part.Places[Index];
    }
    DenseMap<std::pair<Section *, StringRef>, unsigned> Namesakes;
    for (auto [Header, Group] : zip(Part.Headers, GroupOf))
      ++Namesakes[{Group.In, Part.name(Header)}];
    std::vector<uint32_t> BySymbol(Part.Headers.size());
    for (const Elf_Sym &Entry : Part.Entries)
      if (uint32_t &Least = BySymbol[Part.sectionOf(Entry)],
          Own = Named.rankOfSymbol(Part.name(Entry));
          Own)
        Least = Least ? std::min(Least, Own) : Own;
    uint32_t Rank = Names::FirstRank - 1;
    for (auto [Index, Header] : enumerate(Part.Headers)) {
      if (is_contained(
              {SHT_NULL, SHT_GROUP, SHT_SYMTAB, SHT_SYMTAB_SHNDX, SHT_STRTAB, SHT_REL, SHT_RELA},
              Header.sh_type))
        continue;
      // One with no symbol, such as a jump table, stays behind the section that LLVM wrote before
      // it.
      StringRef Name = Part.name(Header);
      uint32_t ByMark = Named.rankOfMark(Name);
      Rank = BySymbol[Index] ? BySymbol[Index] : ByMark ? ByMark : Rank;
      Place &Placed = Part.Places[Index];
      if (Placed.In)
        continue;
      bool Early = Name == ".text" && !Header.sh_size;
      bool Added = Name.ends_with(AddedMark);
      bool OfOneSymbol = Added || (ByMark && !Name.contains(SectionMark));
      Placed = place(Part, Header, GroupOf[Index],
                     Namesakes[{GroupOf[Index].In, Name}] == 1 && !OfOneSymbol,
                     Early ? Names::FirstRank - 1 : Rank);
      if (OfOneSymbol && (Added || Named.isDroppable(ByMark)) && !(Header.sh_flags & SHF_MERGE))
        Droppable.insert(Placed.In);
    }
    for (auto [Header, Placed] : zip(Part.Headers, Part.Places))
      if (Placed.In && !Placed.Repeated && (Header.sh_flags & SHF_LINK_ORDER))
        Placed.In->Linked = Part.Places[Header.sh_link].In;
  }

  DenseSet<Section *> Droppable; // They hold one local, which may go if nothing needs it.
  StringMap<Section *> FirstOfName;

private:
  /// Parts of one group add up, as the entries that two functions' assembly puts there must.
  Place placeGroup(Shard &Part, const Elf_Shdr &Header, ArrayRef<Elf_Word> Words) {
    const Elf_Sym &Key = Part.Entries[Header.sh_info];
    StringRef Name = Key.st_name ? Part.name(Key) : Part.name(Part.Headers[Part.sectionOf(Key)]);
    Section *&Known = Groups[Names::unmarked(Name)];
    if (Known && Known->Data != toStringRef(ArrayRef((const uint8_t *)Words.data(), 4)))
      throw Failure("the group '" + Name + "' is a comdat in only some shards");
    if (Known)
      return {Known, 0, isRepeated(Part, Key, Words.drop_front())};
    Known = &add(Header, ".group");
    elf::append(Known->Data, Words[0]);
    return {Known};
  }

  /// Code generation adds two kinds of comdat to every object that needs them: DWARF's type units,
  /// and weak symbols of its own, such as the personality's pointer.
  bool isRepeated(Shard &Part, const Elf_Sym &Key, ArrayRef<Elf_Word> Members) const {
    auto IsTypeUnit = [&](uint32_t Index) {
      const Elf_Shdr &Member = Part.Headers[Index];
      return Member.sh_type == SHT_REL || Member.sh_type == SHT_RELA ||
             Part.name(Member) == ".debug_info" || Part.name(Member) == ".debug_types";
    };
    bool DefinesKey = Key.getBinding() != STB_LOCAL && is_contained(Members, Part.sectionOf(Key));
    return (DefinesKey && IsDefined(Names::unmarked(Part.name(Key)))) ||
           all_of(Members, IsTypeUnit);
  }

  /// Whether the contents of two such sections may simply follow one another.
  bool canFollow(const Elf_Shdr &Header) const {
    bool Unwinds = Out.Header.e_machine == EM_X86_64 && Header.sh_type == SHT_X86_64_UNWIND;
    return !(Header.sh_flags & SHF_COMPRESSED) &&
           (Unwinds ||
            is_contained({SHT_PROGBITS, SHT_NOBITS, SHT_NOTE, SHT_INIT_ARRAY, SHT_FINI_ARRAY,
                          SHT_PREINIT_ARRAY, SHT_LLVM_ADDRSIG, SHT_LLVM_CALL_GRAPH_PROFILE},
                         Header.sh_type));
  }

  Place place(Shard &Part, const Elf_Shdr &Given, Place Group, bool OnlyOneOfItsName,
              uint32_t Rank) {
    std::string Name = Named.realSectionName(Part.name(Given));
    // Assembly need not repeat the flags of a section that it has declared before.
    Elf_Shdr Header = Given;
    if (const Elf_Shdr *Known = Header.sh_flags ? nullptr : Declared.lookup(Name))
      Header.sh_flags = Known->sh_flags, Header.sh_type = Known->sh_type,
      Header.sh_entsize = Known->sh_entsize;
    StringRef Data;
    if (Header.sh_type != SHT_NOBITS && Header.sh_type != SHT_LLVM_ADDRSIG)
      Data = toStringRef(check(Part.File.getSectionContents(Given)));
    if (Group.Repeated) {
      auto Twin = find_if(Group.In->Members, [&](Section *Kept) { return Kept->Name == Name; });
      bool IsTypeUnit = !(Header.sh_flags & SHF_ALLOC); // Its offsets differ from shard to shard.
      if (Twin == Group.In->Members.end() || (!IsTypeUnit && (*Twin)->Data != Data))
        throw Failure("two shards disagree about the comdat section " + Name);
      return {*Twin, 0, /*Repeated=*/true};
    }

    Section *Alone = nullptr;
    // Where the linker may shorten code, only the start of a section stays aligned.
    bool Code = Header.sh_flags & SHF_EXECINSTR;
    bool Shrinks = Code && Header.sh_size && Out.Header.e_machine == EM_RISCV;
    // lld's --icf takes two places in one section of literals to differ, whatever they hold.
    bool Literals = (Header.sh_flags & SHF_MERGE) && (StringRef(Name).starts_with(".rodata.str") ||
                                                      StringRef(Name).starts_with(".rodata.cst"));
    bool Shares = OnlyOneOfItsName && !Shrinks && !Literals && !(Header.sh_flags & SHF_LINK_ORDER);
    Section *&Into =
        Shares ? Shared[{Name, Group.In, Header.sh_type, Header.sh_flags, Header.sh_entsize}]
               : Alone;
    // Code generation writes these into every object, to describe the whole of it.
    bool Attributes = Header.sh_type == SHT_RISCV_ATTRIBUTES; // AArch64's have the same number.
    if (Into && (Attributes || Name == ".note.gnu.property") && Into->Data == Data)
      return {Into, 0, /*Repeated=*/true};
    bool HasHeader = Attributes || Header.sh_type == SHT_GNU_SFRAME; // The linker combines them.
    if (Into && !HasHeader && !canFollow(Header))
      throw Failure("several shards add to " + Name + ", a section of an unknown type");
    if (!Into || HasHeader) {
      Into = &add(Header, Name);
      Into->Rank = Rank;
      if ((Into->Group = Group.In))
        Group.In->Members.push_back(Into);
    }
    uint64_t Offset = alignTo(Into->Header.sh_size, std::max<uint64_t>(Header.sh_addralign, 1));
    Into->Header.sh_size = Offset + Header.sh_size;
    Into->Header.sh_addralign = std::max<uint64_t>(Into->Header.sh_addralign, Header.sh_addralign);
    Into->Rank = std::min(Into->Rank, Rank);
    StringRef Nop = Out.Header.e_machine == EM_AARCH64 ? "\x1f\x20\x03\xd5" : "\x90";
    while (!Data.empty() && Into->Data.size() < Offset)
      Into->Data += Code ? Nop[Into->Data.size() % Nop.size()] : '\0';
    Into->Data.append(Data);
    return {Into, Offset};
  }

  Section &add(const Elf_Shdr &Like, StringRef Name) {
    Section &New =
        Out.Sections.emplace_back(Section{elf::asSection<object::ELF64LE::Shdr>(Like), Name.str()});
    New.Header.sh_size = 0;
    FirstOfName.try_emplace(Name, &New);
    return New;
  }

  Object &Out;
  const Names &Named;
  std::function<bool(StringRef)> IsDefined;
  StringMap<const Elf_Shdr *> Declared;
  std::map<std::tuple<std::string, Section *, uint32_t, uint64_t, uint64_t>, Section *> Shared;
  StringMap<Section *> Groups;
};

} // namespace graphpm::elf
