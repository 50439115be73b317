#include "join.h"

#include "elf_object.h"
#include "shard.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace llvm;

namespace graphpm {
namespace {

using namespace ELF;
using elf::ElfObject;

template <class ELFT> class Joiner {
  LLVM_ELF_IMPORT_TYPES_ELFT(ELFT)
  using Symbol = typename ElfObject<ELFT>::Symbol;
  using Section = typename ElfObject<ELFT>::Section;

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
  explicit Joiner(const std::map<std::string, std::string> &Names) {
    for (auto &[Old, New] : Names)
      Renamed[Old] = New;
  }

  Bytes join(const std::vector<BytesView> &Objects) {
    std::vector<Shard> Shards;
    for (BytesView Object : Objects)
      Shards.push_back(open(Object));
    Out.Header = Shards[0].File.getHeader();
    for (Shard &Part : Shards) {
      const Elf_Ehdr &Own = Part.File.getHeader();
      Out.Header.e_flags |= Own.e_flags;
      Out.Header.e_ident[EI_OSABI] |= Own.e_ident[EI_OSABI];
      placeSections(Part);
      define(Part);
    }
    for (Shard &Part : Shards) {
      resolve(Part);
      relocate(Part);
    }
    return Out.write();
  }

private:
  static Shard open(BytesView Object) {
    Shard Part{check(object::ELFFile<ELFT>::create(Object.Data))};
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

  void placeSections(Shard &Part) {
    std::vector<Place> GroupOf(Part.Headers.size());
    StringMap<unsigned> Namesakes;
    for (auto [Index, Header] : enumerate(Part.Headers)) {
      Namesakes[Part.name(Header)] += !(Header.sh_flags & SHF_GROUP);
      if (Header.sh_type != SHT_GROUP)
        continue;
      auto Words = check(Part.File.template getSectionContentsAsArray<Elf_Word>(Header));
      Part.Places[Index] = placeGroup(Part, Header, Words[0] & GRP_COMDAT);
      for (uint32_t Member : Words.drop_front())
        GroupOf[Member] = Part.Places[Index];
    }
    for (auto [Index, Header] : enumerate(Part.Headers))
      if (!is_contained(
              {SHT_NULL, SHT_GROUP, SHT_SYMTAB, SHT_SYMTAB_SHNDX, SHT_STRTAB, SHT_REL, SHT_RELA},
              Header.sh_type))
        Part.Places[Index] = place(Part, Header, GroupOf[Index], Namesakes[Part.name(Header)] == 1);
    for (auto [Header, Placed] : zip(Part.Headers, Part.Places))
      if (Placed.In && !Placed.Repeated && (Header.sh_flags & SHF_LINK_ORDER))
        Placed.In->Linked = Part.Places[Header.sh_link].In;
  }

  /// Code generation adds some comdats to every object, such as the personality's pointer.
  Place placeGroup(Shard &Part, const Elf_Shdr &Header, bool IsComdat) {
    const Elf_Sym &Key = Part.Entries[Header.sh_info];
    StringRef Name = Key.st_name ? Part.name(Key) : Part.name(Part.Headers[Part.sectionOf(Key)]);
    if (Section *Known = IsComdat ? Comdats.lookup(Name) : nullptr)
      return {Known, 0, /*Repeated=*/true};
    Section &Group = add(Header, ".group");
    Out.append(Group.Data, Elf_Word(IsComdat ? GRP_COMDAT : 0));
    if (IsComdat)
      Comdats[Name] = &Group;
    return {&Group};
  }

  Place place(Shard &Part, const Elf_Shdr &Header, Place Group, bool OnlyOneOfItsName) {
    std::string Name = realSectionName(Part.name(Header));
    StringRef Data;
    if (Header.sh_type != SHT_NOBITS && Header.sh_type != SHT_LLVM_ADDRSIG)
      Data = toStringRef(check(Part.File.getSectionContents(Header)));
    if (Group.Repeated) {
      auto Twin = find_if(Group.In->Members, [&](Section *Kept) { return Kept->Name == Name; });
      return {Twin == Group.In->Members.end() ? nullptr : *Twin, 0, /*Repeated=*/true};
    }

    Section *Alone = nullptr;
    bool Shares = OnlyOneOfItsName && !(Header.sh_flags & (SHF_GROUP | SHF_LINK_ORDER));
    Section *&Into =
        Shares ? Shared[{Name, Header.sh_type, Header.sh_flags, Header.sh_entsize}] : Alone;
    // These describe the whole object. Attributes have a header, so one cannot follow another.
    bool Attributes = Header.sh_type == SHT_RISCV_ATTRIBUTES || Header.sh_type == SHT_GNU_SFRAME;
    if (Into && (Attributes || Header.sh_type == SHT_NOTE) && Header.sh_type != SHT_GNU_SFRAME &&
        Into->Data == Data)
      return {Into, 0, /*Repeated=*/true};
    if (!Into || Attributes) {
      Into = &add(Header, Name);
      if ((Into->Group = Group.In))
        Group.In->Members.push_back(Into);
    }
    uint64_t Offset = alignTo(Into->Header.sh_size, std::max<uint64_t>(Header.sh_addralign, 1));
    Into->Header.sh_size = Offset + Header.sh_size;
    Into->Header.sh_addralign = std::max<uint64_t>(Into->Header.sh_addralign, Header.sh_addralign);
    if (!Data.empty())
      Into->Data.append(Offset - Into->Data.size(), '\0').append(Data);
    return {Into, Offset};
  }

  Section &add(const Elf_Shdr &Like, StringRef Name) {
    Section &New = Out.Sections.emplace_back(Section{Like, Name.str()});
    New.Header.sh_size = 0;
    return New;
  }

  /// With a section for each symbol, its name is a prefix such as .text, a dot, and the symbol's.
  std::string realSectionName(StringRef Name) const {
    for (size_t Dot = Name.find('.', 1); Dot != Name.npos; Dot = Name.find('.', Dot + 1))
      if (auto Found = Renamed.find(Name.substr(Dot + 1)); Found != Renamed.end())
        return Name.take_front(Dot + 1).str() + Found->second;
    return Name.str();
  }

  // Symbols.

  Symbol *startOf(Section &Home) {
    if (!Home.Start) {
      Home.Start = &Out.Symbols.emplace_back(Symbol{{}, "", &Home});
      Home.Start->Entry.setBindingAndType(STB_LOCAL, STT_SECTION);
    }
    return Home.Start;
  }

  static std::string unmarked(StringRef Name) {
    auto [Before, After] = Name.split(DirectMark);
    return (Before + After).str();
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
        Result = {startOf(*Placed.In), Placed.Offset};
      } else if (Symbol *Earlier = Local ? nullptr : Globals.lookup(Name)) {
        Result = {Earlier};
      } else if (Entry.getType() != STT_FILE || Files.try_emplace(Name).second) {
        auto Real = Local ? Renamed.find(Name) : Renamed.end();
        Symbol &New = Out.Symbols.emplace_back(
            Symbol{Entry, Real == Renamed.end() ? Name : Real->second, Placed.In});
        New.Entry.st_value += Placed.Offset;
        if (Entry.getType() != STT_FILE && (!Index || Placed.In->Header.sh_type != SHT_GROUP))
          (Local ? Locals : Globals).try_emplace(Name, &New);
        New.Dropped = Real != Renamed.end() && Name != New.Name && needsNoSymbol(New);
        Result = targetOf(New);
      }
    }
  }

  /// A private symbol got into the table only so that other shards could name it.
  bool needsNoSymbol(const Symbol &Local) const {
    return StringRef(Local.Name).starts_with(".L") && Local.Home &&
           !(Local.Home->Header.sh_flags & (SHF_MERGE | SHF_TLS)) &&
           Out.Header.e_machine != EM_RISCV;
  }

  Target targetOf(Symbol &Each) {
    return Each.Dropped ? Target{startOf(*Each.Home), Each.Entry.st_value} : Target{&Each};
  }

  void resolve(Shard &Part) {
    for (auto [Entry, Result] : drop_begin(zip(Part.Entries, Part.Targets))) {
      if (!Entry.isUndefined())
        continue;
      std::string Name = unmarked(Part.name(Entry));
      Symbol *Global = Globals.lookup(Name);
      if (Symbol *Local = Global ? nullptr : Locals.lookup(Name)) {
        Result = targetOf(*Local);
      } else if (Global && Global->Home && Part.name(Entry).contains(DirectMark)) {
        Result = localAlias(*Global);
      } else if (!Global) {
        Result = {Globals[Name] = &Out.Symbols.emplace_back(Symbol{Entry, Name})};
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
    if (needsNoSymbol(Alias))
      return {startOf(*Alias.Home), Alias.Entry.st_value};
    Symbol *&Known = Locals[Alias.Name];
    return {Known ? Known : Known = &Out.Symbols.emplace_back(Alias)};
  }

  /// Adds what one shard says of a global symbol to what others have said.
  static void mention(Elf_Sym &Known, const Elf_Sym &Reference) {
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
      if (Header.sh_type == SHT_GROUP && !Placed.Repeated) {
        Placed.In->Signature = Part.Targets[Header.sh_info].To;
        Placed.In->Signature->Dropped = false;
      } else if (Header.sh_type == SHT_LLVM_ADDRSIG) {
        ArrayRef<uint8_t> List = check(Part.File.getSectionContents(Header));
        for (const uint8_t *At = List.begin(); At != List.end();)
          Out.Significant.push_back(Part.Targets[decodeULEB128AndIncUnsafe(At)].To);
      } else if (Header.sh_type == SHT_RELA) {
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
    auto [To, Shift] = Part.Targets[Entry.getSymbol(false)];
    uint32_t Type = Entry.getType(false);
    uint64_t Offset = Start + Entry.r_offset;
    In->Relocations.push_back({Offset, Type, To, Addend + int64_t(Shift)});
    In->HasAddends = Table.sh_type == SHT_RELA;
    if (In->HasAddends || !Shift || !Type)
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

  ElfObject<ELFT> Out;
  StringMap<std::string> Renamed;
  std::map<std::tuple<std::string, uint32_t, uint64_t, uint64_t>, Section *> Shared;
  StringMap<Section *> Comdats;
  StringMap<Symbol *> Globals, Locals, Files;
};

} // namespace

Bytes joinObjects(const std::vector<BytesView> &Objects,
                  const std::map<std::string, std::string> &Renamed) {
  auto [Class, Order] = object::getElfArchType(Objects.at(0).Data);
  if (Order != ELFDATA2LSB)
    throw Failure("only little-endian ELF objects can be joined");
  return Class == ELFCLASS64 ? Joiner<object::ELF64LE>(Renamed).join(Objects)
                             : Joiner<object::ELF32LE>(Renamed).join(Objects);
}

} // namespace graphpm
