#include "join/join.h"

#include "join/dead_code.h"
#include "join/dwarf/merge.h"
#include "join/names.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/LEB128.h"

using namespace llvm;

namespace graphpm {
namespace {

using namespace ELF;
using elf::Names;
using elf::Section;
using elf::Symbol;

template <class ELFT> class Joiner : Names {
  LLVM_ELF_IMPORT_TYPES_ELFT(ELFT)

  /// A symbol, and how far into it: a shard's section may now start part of the way into another.
  struct Target {
    Symbol *To = nullptr;
    uint64_t Offset = 0;
  };

  struct Place {
    Section *In = nullptr;
    uint64_t Offset = 0;
    bool Repeated = false; // An earlier shard has given the same contents.
  };

  struct Shard {
    object::ELFFile<ELFT> File;
    size_t Number;
    ArrayRef<Elf_Shdr> Headers;
    ArrayRef<Elf_Sym> Entries;
    ArrayRef<Elf_Word> LargeIndices;
    StringRef SectionNames, SymbolNames;
    std::vector<Place> Places;
    std::vector<Target> Targets;

    StringRef name(const Elf_Shdr &Header) const { return SectionNames.data() + Header.sh_name; }
    StringRef name(const Elf_Sym &Entry) const { return SymbolNames.data() + Entry.st_name; }
    /// Zero for a symbol that is undefined, absolute or common.
    uint32_t sectionOf(const Elf_Sym &Entry) const {
      if (Entry.st_shndx == SHN_XINDEX)
        return LargeIndices[&Entry - Entries.data()];
      return Entry.st_shndx < SHN_LORESERVE ? uint32_t(Entry.st_shndx) : 0;
    }
  };

public:
  explicit Joiner(const JoinPlan &Plan) : Names(Plan), Plan(Plan) {}

  elf::Object join(const std::vector<BytesView> &Objects, const std::vector<std::string> &Dead,
                   ArrayRef<dwarf::Hidden> Hidden) {
    std::vector<Shard> Shards;
    for (size_t I = 0; I != Objects.size(); ++I) // LLVM writes the module's assembly first.
      Shards.push_back(open(Objects, (I + Objects.size() - 1) % Objects.size()));
    Out.Header = elf::asFile<object::ELF64LE::Ehdr>(Shards[0].File.getHeader());
    checkFrameSections(Shards);
    survey(Shards);
    std::vector<dwarf::ShardMarks> Marks;
    for (Shard &Part : Shards) {
      const Elf_Ehdr &Own = Part.File.getHeader();
      Out.Header.e_flags |= Own.e_flags;
      Out.Header.e_ident[EI_OSABI] |= Own.e_ident[EI_OSABI];
      placeSections(Part);
      define(Part);
      for (auto [Header, Placed] : zip(Part.Headers, Part.Places))
        if (Part.name(Header) == ".debug_info" && Part.Number < Plan.Nodes.size() &&
            !Plan.Nodes[Part.Number].empty())
          Marks.push_back({Placed.Offset, Plan.Nodes[Part.Number], &Hidden[Part.Number]});
    }
    for (Shard &Part : Shards) {
      resolve(Part);
      relocate(Part);
    }
    for (Symbol *Each : Needed)
      Each->Dropped = false;
    findDeadCode(Dead);
    numberExceptionTables();
    if (!Marks.empty())
      dwarf::merge(Out, Marks, [&](StringRef Name) { return definition(Name); });
    elf::removeDeadSections(Out);
    checkNamesakes();
    return std::move(Out);
  }

private:
  static Shard open(const std::vector<BytesView> &Objects, size_t Number) {
    Shard Part{check(object::ELFFile<ELFT>::create(Objects[Number].Data)), Number};
    Part.Headers = check(Part.File.sections());
    Part.SectionNames = check(Part.File.getSectionStringTable(Part.Headers));
    for (const Elf_Shdr &Header : Part.Headers)
      if (Header.sh_type == SHT_SYMTAB) {
        Part.Entries = check(Part.File.symbols(&Header));
        Part.SymbolNames = check(Part.File.getStringTableForSymtab(Header));
      } else if (Header.sh_type == SHT_SYMTAB_SHNDX) {
        Part.LargeIndices = check(Part.File.getSHNDXTable(Header));
      }
    Part.Places.resize(Part.Headers.size());
    Part.Targets.resize(Part.Entries.size());
    return Part;
  }

  // Sections.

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
          InSpreadSection.emplace_back(rankOfSymbol(Function), &Part, Index);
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
      if (uint32_t &Least = BySymbol[Part.sectionOf(Entry)], Own = rankOfSymbol(Part.name(Entry));
          Own)
        Least = Least ? std::min(Least, Own) : Own;
    uint32_t Rank = FirstRank - 1;
    for (auto [Index, Header] : enumerate(Part.Headers)) {
      if (is_contained(
              {SHT_NULL, SHT_GROUP, SHT_SYMTAB, SHT_SYMTAB_SHNDX, SHT_STRTAB, SHT_REL, SHT_RELA},
              Header.sh_type))
        continue;
      // One with no symbol, such as a jump table, stays behind the section that LLVM wrote before
      // it.
      StringRef Name = Part.name(Header);
      uint32_t ByMark = rankOfMark(Name);
      Rank = BySymbol[Index] ? BySymbol[Index] : ByMark ? ByMark : Rank;
      Place &Placed = Part.Places[Index];
      if (Placed.In)
        continue;
      bool Early = Name == ".text" && !Header.sh_size;
      bool OfOneSymbol = ByMark && !Name.contains(SectionMark);
      Placed = place(Part, Header, GroupOf[Index],
                     Namesakes[{GroupOf[Index].In, Name}] == 1 && !OfOneSymbol,
                     Early ? FirstRank - 1 : Rank);
      if (OfOneSymbol && isDroppable(ByMark) && !(Header.sh_flags & SHF_MERGE))
        Droppable.insert(Placed.In);
    }
    for (auto [Header, Placed] : zip(Part.Headers, Part.Places))
      if (Placed.In && !Placed.Repeated && (Header.sh_flags & SHF_LINK_ORDER))
        Placed.In->Linked = Part.Places[Header.sh_link].In;
  }

  /// Parts of one group add up, as the entries that two functions' assembly puts there must.
  Place placeGroup(Shard &Part, const Elf_Shdr &Header, ArrayRef<Elf_Word> Words) {
    const Elf_Sym &Key = Part.Entries[Header.sh_info];
    StringRef Name = Key.st_name ? Part.name(Key) : Part.name(Part.Headers[Part.sectionOf(Key)]);
    Section *&Known = Groups[unmarked(Name)];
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
    return (DefinesKey && Globals.contains(unmarked(Part.name(Key)))) ||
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
    std::string Name = realSectionName(Part.name(Given));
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

  bool isDroppable(uint32_t Rank) const { return Rank && Plan.Droppable[Rank - FirstRank]; }

  void findDeadCode(const std::vector<std::string> &Suspects) {
    for (Symbol *Each : DroppableSymbols)
      if (Section *Home = Each->Home; !(Home->Header.sh_flags & SHF_MERGE) &&
                                      !Each->Entry.st_value &&
                                      Each->Entry.st_size == Home->Header.sh_size)
        Droppable.insert(Home);
    std::vector<Section *> Homes;
    for (const std::string &Name : Suspects)
      if (Symbol *Each = Locals.lookup(Name))
        Homes.push_back(Each->Home);
    elf::markDeadSections(Out, Homes, Droppable);
  }

  // Symbols.

  /// LLVM names each for the number of its function in the module.
  void numberExceptionTables() {
    constexpr StringLiteral Stem = "GCC_except_table";
    sort(Functions, less_first());
    erase_if(Functions, [](auto &Each) { return Each.second->Dead; });
    for (Symbol &Each : Out.Symbols)
      if (Each.Home && StringRef(Each.Name).starts_with(Stem) && !Functions.empty() &&
          StringRef(Each.Home->Name).starts_with(".gcc_except_table.")) {
        auto Own = partition_point(Functions, [&](auto &F) { return F.first < Each.Home->Rank; });
        Each.Name = (Stem + Twine(Own - Functions.begin())).str();
      }
  }

  /// In one object, the code generator's calls to `memcpy` would bind to a static of that name.
  void checkNamesakes() const {
    for (const Symbol &Each : Out.Symbols)
      if (Symbol *Outside =
              Each.isLocal() && Each.Home && !Each.Dropped ? Globals.lookup(Each.Name) : nullptr;
          Outside && !Outside->Dropped)
        throw Failure("'" + Each.Name + "' is both a local and a global symbol");
  }

  Symbol *definition(StringRef Name) const {
    Symbol *Global = Globals.lookup(Name);
    return Global && Global->Home ? Global : Locals.lookup(Name);
  }

  void define(Shard &Part) {
    for (auto [Entry, Result] : zip(Part.Entries, Part.Targets)) {
      uint32_t Index = Part.sectionOf(Entry);
      Place Placed = Part.Places[Index];
      if (Entry.isUndefined() || (Index && !Placed.In))
        continue;
      std::string Name = unmarked(Part.name(Entry));
      bool Local = Entry.getBinding() == STB_LOCAL;
      if (Entry.getType() == STT_SECTION) {
        Result = {Out.startOf(*Placed.In), Placed.Offset};
      } else if (Symbol *Earlier = Local ? nullptr : Globals.lookup(Name)) {
        if (!Placed.Repeated)
          throw Failure("two shards define '" + Name + "'");
        Result = {Earlier};
      } else if (Symbol *Same = Entry.isAbsolute() ? Locals.lookup(Name) : nullptr;
                 Same && !Same->Home && Same->Entry.st_value == Entry.st_value) {
        Result = {Same};
      } else if (Entry.getType() != STT_FILE || Files.try_emplace(Name).second) {
        Symbol &New =
            Out.Symbols.emplace_back(Symbol{widened(Entry), realSymbolName(Name), Placed.In});
        New.Entry.st_value += Placed.Offset;
        if (Entry.getType() != STT_FILE && (!Index || Placed.In->Header.sh_type != SHT_GROUP))
          if (!(Local ? Locals : Globals).try_emplace(Name, &New).second && !Placed.Repeated)
            Ambiguous.insert(Name);
        New.Dropped = Local && Name != New.Name && needsNoSymbol(New);
        uint32_t Rank = Placed.In ? rankOfSymbol(Part.name(Entry)) : 0;
        if (Rank && Entry.getType() == STT_FUNC)
          Functions.emplace_back(Rank, Placed.In);
        if (isDroppable(Rank))
          DroppableSymbols.push_back(&New);
        Result = {&New};
      }
    }
  }

  static auto widened(const Elf_Sym &Entry) { return elf::asSymbol<object::ELF64LE::Sym>(Entry); }

  /// A private symbol got into the table only so that other shards could name it.
  bool needsNoSymbol(const Symbol &Local) const {
    return StringRef(Local.Name).starts_with(".L") && Local.Home &&
           !(Local.Home->Header.sh_flags & SHF_TLS) && Out.Header.e_machine != EM_RISCV;
  }

  /// Whether a relocation of this type is about the symbol itself, and not about its address.
  bool needsOwnSymbol(uint32_t Type) const {
    StringRef Name = object::getELFRelocationTypeName(Out.Header.e_machine, Type);
    return (Name.contains("GOT") && !Name.contains("86_GOTOFF") && !Name.ends_with("_GOTOFF64")) ||
           Name.contains("SIZE");
  }

  /// The linker finds a piece of a mergeable section by the offset, so there the addend must be 0.
  Target withoutPrivate(Target Named, uint32_t Type, int64_t Addend) {
    Symbol *Each = Named.To;
    if (!Each || !Each->Dropped)
      return Named;
    if (needsOwnSymbol(Type) ||
        ((Each->Home->Header.sh_flags & SHF_MERGE) &&
         (Addend || !Out.hasAddends() || Out.Header.e_machine == EM_AARCH64))) {
      Needed.push_back(Each);
      return Named;
    }
    return {Out.startOf(*Each->Home), Each->Entry.st_value};
  }

  void resolve(Shard &Part) {
    for (auto [Entry, Result] : drop_begin(zip(Part.Entries, Part.Targets))) {
      if (!Entry.isUndefined())
        continue;
      std::string Name = unmarked(Part.name(Entry));
      Symbol *Global = Globals.lookup(Name);
      if (Symbol *Local = Global ? nullptr : Locals.lookup(Name)) {
        if (Ambiguous.contains(Name))
          throw Failure("two shards define the local '" + Name + "', and a third refers to it");
        if (!Part.name(Entry).contains(DirectMark)) // It is assembly's, and IR has declared it.
          mention(Local->Entry, Entry);
        Result = {Local};
      } else if (Global && Global->Home && Part.name(Entry).contains(DirectMark)) {
        Result = localAlias(*Global);
      } else if (!Global && Part.name(Entry).starts_with(DirectMark)) {
        throw Failure("no shard defines '" + Name + "'");
      } else if (Section *Namesake = Global ? nullptr : FirstOfName.lookup(Name)) {
        Result = {Out.startOf(*Namesake)}; // To an assembler, a section's name is its start.
      } else if (!Global) {
        Result = {Globals[Name] = &Out.Symbols.emplace_back(Symbol{widened(Entry), Name})};
      } else {
        mention(Global->Entry, Entry);
        Result = {Global};
      }
    }
  }

  /// What the whole module's code calls .Lname$local: the definition, which nothing can preempt.
  Target localAlias(const Symbol &Global) {
    Symbol Alias{Global.Entry, ".L" + Global.Name + "$local", Global.Home};
    Alias.Entry.setBinding(STB_LOCAL);
    if (Alias.Entry.getType() != STT_FUNC)
      Alias.Entry.st_size = 0;
    Alias.Dropped = needsNoSymbol(Alias);
    Symbol *&Known = Locals[Alias.Name];
    return {Known ? Known : Known = &Out.Symbols.emplace_back(Alias)};
  }

  /// Adds what one shard says of a global symbol to what others have said.
  static void mention(object::ELF64LE::Sym &Known, const Elf_Sym &Reference) {
    if (Known.getVisibility() == STV_DEFAULT)
      Known.setVisibility(Reference.getVisibility());
    if (!Known.isUndefined())
      return;
    Known.st_other |= Reference.st_other & ~3;
    if (Reference.getBinding() == STB_WEAK)
      Known.setBinding(STB_WEAK); // In one object, a single .weak decides it.
    if (Known.getType() == STT_NOTYPE)
      Known.setType(Reference.getType());
  }

  // Whatever refers to symbols.

  void relocate(Shard &Part) {
    for (auto [Header, Placed] : zip(Part.Headers, Part.Places))
      if (Header.sh_type == SHT_GROUP && !Placed.In->Signature) {
        Placed.In->Signature = Part.Targets[Header.sh_info].To;
        Needed.push_back(Placed.In->Signature);
      } else if (Header.sh_type == SHT_LLVM_ADDRSIG) {
        ArrayRef<uint8_t> List = check(Part.File.getSectionContents(Header));
        for (const uint8_t *At = List.begin(); At != List.end();)
          if (Symbol *Each = Part.Targets[decodeULEB128AndIncUnsafe(At)].To)
            Out.Significant.push_back(Each->Dropped ? Out.startOf(*Each->Home) : Each);
      } else if (Header.sh_type == SHT_RELA) {
        if (Section *Of = Part.Places[Header.sh_info].In; Of && Of->Relocations.empty())
          Of->Relocations.reserve(Header.sh_size / sizeof(Elf_Rela));
        for (const Elf_Rela &Entry : check(Part.File.relas(Header)))
          relocate(Part, Header, Entry, Entry.r_addend);
      } else if (Header.sh_type == SHT_REL) {
        for (const Elf_Rel &Entry : check(Part.File.rels(Header)))
          relocate(Part, Header, Entry, 0);
      }
  }

  void relocate(Shard &Part, const Elf_Shdr &Table, const Elf_Rel &Entry, int64_t Addend) {
    auto [In, Start, Repeated] = Part.Places[Table.sh_info];
    if (Repeated)
      return;
    uint32_t Type = Entry.getType(false);
    auto [To, Shift] = withoutPrivate(Part.Targets[Entry.getSymbol(false)], Type, Addend);
    uint64_t Offset = Start + Entry.r_offset;
    In->Relocations.push_back({Offset, Type, To, Out.hasAddends() ? Addend + int64_t(Shift) : 0});
    if (Out.hasAddends() || !Shift || !Type)
      return;
    // Only 32-bit x86 comes here. Its addends are in the bytes that are to be relocated.
    unsigned Width = Type == R_386_8 || Type == R_386_PC8     ? 1
                     : Type == R_386_16 || Type == R_386_PC16 ? 2
                                                              : 4;
    support::ulittle32_t Value(0);
    memcpy(&Value, &In->Data[Offset], Width);
    Value += Shift;
    memcpy(&In->Data[Offset], &Value, Width);
  }

  const JoinPlan &Plan;
  elf::Object Out;
  StringMap<const Elf_Shdr *> Declared;
  DenseSet<Section *> Droppable; // They hold one local, which may go if nothing needs it.
  std::vector<Symbol *> DroppableSymbols;
  std::vector<std::pair<uint32_t, Section *>> Functions; // With their ranks.
  std::vector<Symbol *> Needed; // Private symbols that must stay in the table after all.
  std::map<std::tuple<std::string, Section *, uint32_t, uint64_t, uint64_t>, Section *> Shared;
  StringMap<Section *> Groups, FirstOfName;
  StringMap<Symbol *> Globals, Locals, Files;
  StringSet<> Ambiguous; // Locals that several shards define, such as the labels that LLVM numbers.
};

} // namespace

elf::Object joinObjects(const std::vector<BytesView> &Objects, const JoinPlan &Plan,
                        const std::vector<std::string> &Dead, ArrayRef<dwarf::Hidden> Hidden) {
  auto [Class, Order] = object::getElfArchType(Objects.at(0).Data);
  if (Order != ELFDATA2LSB)
    throw Failure("only little-endian ELF objects can be joined");
  return Class == ELFCLASS64 ? Joiner<object::ELF64LE>(Plan).join(Objects, Dead, Hidden)
                             : Joiner<object::ELF32LE>(Plan).join(Objects, Dead, Hidden);
}

} // namespace graphpm
