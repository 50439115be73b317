#include "join/object.h"

#include "llvm/MC/StringTableBuilder.h"
#include "llvm/Support/LEB128.h"

namespace graphpm::elf {
namespace {

template <class ELFT> class ObjectWriter {
  LLVM_ELF_IMPORT_TYPES_ELFT(ELFT)

public:
  explicit ObjectWriter(Object &In) : In(In) {}

  /// The sections, each followed by its relocations, and then the three tables.
  Bytes write() {
    std::vector<Section *> Ranked;
    for (Section &Each : In.Sections)
      if (!Each.Dead)
        Ranked.push_back(&Each);
    stable_sort(Ranked, [](Section *A, Section *B) { return A->Rank < B->Rank; });
    uint32_t SymbolTable = 1;
    for (Section *Each : Ranked) {
      Each->Index = SymbolTable;
      SymbolTable += Each->Relocations.empty() ? 1 : 2;
    }
    std::vector<Symbol *> Listed = numberSymbols();
    std::deque<Section> Tables;
    std::vector<Section *> All;
    for (Section *Each : Ranked)
      connect(*Each, SymbolTable);
    for (Section *Each : Ranked) {
      All.push_back(Each);
      if (!Each->Relocations.empty())
        All.push_back(&Tables.emplace_back(relocationTable(*Each, SymbolTable)));
    }

    uint32_t Globals = 1 + count_if(Listed, std::mem_fn(&Symbol::isLocal));
    Section Entries =
        table(".symtab", SHT_SYMTAB, sizeof(Elf_Sym), sizeof(Elf_Addr), SymbolTable + 1, Globals);
    Section Names = table(".strtab", SHT_STRTAB, 0, 1);
    Section LargeIndices = table(".symtab_shndx", SHT_SYMTAB_SHNDX, 4, 4, SymbolTable);
    All.insert(All.end(), {&Entries, &Names});
    if (All.size() + 2 >= SHN_LORESERVE)
      All.push_back(&LargeIndices);

    StringTableBuilder Strings(StringTableBuilder::ELF);
    for (Section *Each : All)
      Each->Header.sh_name = Strings.add(Each->Name);
    append(Entries.Data, Elf_Sym{});
    append(LargeIndices.Data, Elf_Word(0));
    for (Symbol *Each : Listed) {
      uint32_t Index = Each->Home ? Each->Home->Index : 0;
      if (Index)
        Each->Entry.st_shndx = Index < SHN_LORESERVE ? Index : uint32_t(SHN_XINDEX);
      Each->Entry.st_name = Each->Name.empty() ? 0 : Strings.add(Each->Name);
      append(Entries.Data, asSymbol<Elf_Sym>(Each->Entry));
      append(LargeIndices.Data, Elf_Word(Index < SHN_LORESERVE ? 0 : Index));
    }
    Strings.finalizeInOrder();
    raw_string_ostream OS(Names.Data);
    Strings.write(OS);
    return layOut(All, SymbolTable + 1);
  }

private:
  static Section table(StringRef Name, uint32_t Type, uint64_t EntrySize, uint64_t Alignment,
                       uint32_t Link = 0, uint32_t Info = 0) {
    Section Table{{}, Name.str()};
    Table.Header.sh_type = Type;
    Table.Header.sh_entsize = EntrySize;
    Table.Header.sh_addralign = Alignment;
    Table.Header.sh_link = Link;
    Table.Header.sh_info = Info;
    return Table;
  }

  /// The file's name must come before its locals, and they before the globals.
  std::vector<Symbol *> numberSymbols() {
    std::vector<Symbol *> Listed;
    for (Symbol &Each : In.Symbols)
      if (!Each.Dropped)
        Listed.push_back(&Each);
    std::stable_partition(Listed.begin(), Listed.end(), std::mem_fn(&Symbol::isLocal));
    for (auto [Index, Each] : enumerate(Listed))
      Each->Index = Index + 1;
    return Listed;
  }

  void connect(Section &Each, uint32_t SymbolTable) {
    auto &Header = Each.Header;
    if (Header.sh_flags & SHF_LINK_ORDER)
      Header.sh_link = Each.Linked ? Each.Linked->Index : 0;
    else if (Header.sh_link)
      Header.sh_link = SymbolTable;
    if (Each.Signature)
      Header.sh_info = Each.Signature->Index;
    for (Section *Member : Each.Members) {
      append(Each.Data, Elf_Word(Member->Index));
      if (!Member->Relocations.empty())
        append(Each.Data, Elf_Word(Member->Index + 1));
    }
    if (Header.sh_type == SHT_LLVM_ADDRSIG) {
      raw_string_ostream OS(Each.Data);
      for (Symbol *One : In.Significant)
        encodeULEB128(One->Index, OS);
    }
  }

  /// It takes them from the section, so that the next table can have their memory.
  Section relocationTable(Section &Of, uint32_t SymbolTable) const {
    bool Addends = In.hasAddends();
    size_t Size = Addends ? sizeof(Elf_Rela) : sizeof(Elf_Rel);
    Section Table = table((Addends ? ".rela" : ".rel") + Of.Name, Addends ? SHT_RELA : SHT_REL,
                          Size, sizeof(Elf_Addr), SymbolTable, Of.Index);
    Table.Header.sh_flags = SHF_INFO_LINK | (Of.Header.sh_flags & SHF_GROUP);
    Table.Data.reserve(Size * Of.Relocations.size());
    for (const Relocation &Each : std::exchange(Of.Relocations, {})) {
      Elf_Rela Entry;
      Entry.r_offset = Each.Offset;
      Entry.r_addend = Each.Addend;
      Entry.setSymbolAndType(Each.To ? Each.To->Index : 0, Each.Type, false);
      Table.Data.append(reinterpret_cast<const char *>(&Entry), Size);
    }
    return Table;
  }

  Bytes layOut(ArrayRef<Section *> All, uint32_t Names) {
    auto Header = asFile<Elf_Ehdr>(In.Header);
    std::string Out(sizeof Header, '\0');
    size_t Most = sizeof Header + 2 * sizeof(Elf_Shdr);
    for (Section *Each : All)
      Most += 16 + Each->Data.size() + sizeof(Elf_Shdr);
    Out.reserve(Most);
    for (Section *Each : All) {
      Out.resize(alignTo(Out.size(), std::clamp<uint64_t>(Each->Header.sh_addralign, 1, 16)));
      Each->Header.sh_offset = Out.size();
      if (Each->Header.sh_type != SHT_NOBITS)
        Each->Header.sh_size = Each->Data.size();
      Out += std::exchange(Each->Data, {});
    }
    Out.resize(alignTo(Out.size(), sizeof(Elf_Addr)));
    Header.e_shoff = Out.size();
    // What the header has no room for goes into the null section.
    Elf_Shdr Null{};
    bool Many = All.size() + 1 >= SHN_LORESERVE, Late = Names >= SHN_LORESERVE;
    Header.e_shnum = Many ? 0 : All.size() + 1;
    Null.sh_size = Many ? All.size() + 1 : 0;
    Header.e_shstrndx = Late ? uint32_t(SHN_XINDEX) : Names;
    Null.sh_link = Late ? Names : 0;
    append(Out, Null);
    for (Section *Each : All)
      append(Out, asSection<Elf_Shdr>(Each->Header));
    memcpy(Out.data(), &Header, sizeof Header);
    return {std::move(Out)};
  }

  Object &In;
};

} // namespace

ArrayRef<Relocation> Section::relocationsIn(uint64_t Begin, uint64_t End) const {
  auto First = partition_point(Relocations, [&](auto &Each) { return Each.Offset < Begin; });
  return ArrayRef(Relocations).drop_front(First - Relocations.begin()).take_while([&](auto &Each) {
    return Each.Offset < End;
  });
}

Section *Object::find(StringRef Name) {
  auto Found = find_if(Sections, [&](Section &Each) { return Each.Name == Name; });
  return Found == Sections.end() ? nullptr : &*Found;
}

Symbol *Object::startOf(Section &Home) {
  if (!Home.Start) {
    Home.Start = &Symbols.emplace_back(Symbol{{}, "", &Home});
    Home.Start->Entry.setBindingAndType(STB_LOCAL, STT_SECTION);
  }
  return Home.Start;
}

Bytes Object::write() {
  return is64Bit() ? ObjectWriter<object::ELF64LE>(*this).write()
                   : ObjectWriter<object::ELF32LE>(*this).write();
}

} // namespace graphpm::elf
