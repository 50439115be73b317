// Makes one symbol of each name that shards' objects share, and has their relocations refer to it.
#pragma once

#include "join/dead_code.h"
#include "join/names.h"
#include "join/shard_object.h"

#include "llvm/ADT/StringSet.h"
#include "llvm/Support/LEB128.h"

namespace graphpm::elf {

template <class ELFT> class SymbolJoiner {
  LLVM_ELF_IMPORT_TYPES_ELFT(ELFT)
  using Shard = ShardObject<ELFT>;

public:
  SymbolJoiner(Object &Out, const Names &Named) : Out(Out), Named(Named) {}

  bool hasGlobal(StringRef Name) const { return Globals.contains(Name); }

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
      std::string Name = Names::unmarked(Part.name(Entry));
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
            Out.Symbols.emplace_back(Symbol{widened(Entry), Named.realSymbolName(Name), Placed.In});
        New.Entry.st_value += Placed.Offset;
        if (Entry.getType() != STT_FILE && (!Index || Placed.In->Header.sh_type != SHT_GROUP))
          if (!(Local ? Locals : Globals).try_emplace(Name, &New).second && !Placed.Repeated)
            Ambiguous.insert(Name);
        New.Dropped = Local && Name != New.Name && needsNoSymbol(New);
        uint32_t Rank = Placed.In ? Named.rankOfSymbol(Part.name(Entry)) : 0;
        if (Rank && Entry.getType() == STT_FUNC)
          Functions.emplace_back(Rank, Placed.In);
        if (Named.isDroppable(Rank))
          DroppableSymbols.push_back(&New);
        Result = {&New};
      }
    }
  }

  void resolve(Shard &Part, const StringMap<Section *> &FirstOfName) {
    for (auto [Entry, Result] : drop_begin(zip(Part.Entries, Part.Targets))) {
      if (!Entry.isUndefined())
        continue;
      std::string Name = Names::unmarked(Part.name(Entry));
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

  /// After the last shard is relocated.
  void keepNeeded() {
    for (Symbol *Each : Needed)
      Each->Dropped = false;
  }

  void findDeadCode(const std::vector<std::string> &Suspects, DenseSet<Section *> &Droppable) {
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

private:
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
  Target withoutPrivate(Target Given, uint32_t Type, int64_t Addend) {
    Symbol *Each = Given.To;
    if (!Each || !Each->Dropped)
      return Given;
    if (needsOwnSymbol(Type) ||
        ((Each->Home->Header.sh_flags & SHF_MERGE) &&
         (Addend || !Out.hasAddends() || Out.Header.e_machine == EM_AARCH64))) {
      Needed.push_back(Each);
      return Given;
    }
    return {Out.startOf(*Each->Home), Each->Entry.st_value};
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

  Object &Out;
  const Names &Named;
  std::vector<Symbol *> DroppableSymbols;
  std::vector<std::pair<uint32_t, Section *>> Functions; // With their ranks.
  std::vector<Symbol *> Needed; // Private symbols that must stay in the table after all.
  StringMap<Symbol *> Globals, Locals, Files;
  StringSet<> Ambiguous; // Locals that several shards define, such as the labels that LLVM numbers.
};

} // namespace graphpm::elf
