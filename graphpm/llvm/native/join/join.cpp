#include "join/join.h"

#include "join/dwarf/merge.h"
#include "join/sections.h"
#include "join/symbols.h"

using namespace llvm;

namespace graphpm {
namespace {

template <class ELFT>
elf::Object joinAs(const std::vector<BytesView> &Objects, const JoinPlan &Plan,
                   const std::vector<std::string> &Dead, ArrayRef<dwarf::Hidden> Hidden) {
  std::vector<elf::ShardObject<ELFT>> Shards;
  for (size_t I = 0; I != Objects.size(); ++I) { // LLVM writes the module's assembly first.
    size_t Number = (I + Objects.size() - 1) % Objects.size();
    Shards.emplace_back(Objects[Number], Number);
  }
  elf::Object Out;
  Out.Header = elf::asFile<object::ELF64LE::Ehdr>(Shards[0].File.getHeader());
  elf::Names Named(Plan);
  elf::SymbolJoiner<ELFT> Symbols(Out, Named);
  elf::SectionJoiner<ELFT> Sections(Out, Named,
                                    [&](StringRef Name) { return Symbols.hasGlobal(Name); });
  Sections.checkFrameSections(Shards);
  Sections.survey(Shards);
  std::vector<dwarf::ShardMarks> Marks;
  for (auto &Part : Shards) {
    auto &Own = Part.File.getHeader();
    Out.Header.e_flags |= Own.e_flags;
    Out.Header.e_ident[ELF::EI_OSABI] |= Own.e_ident[ELF::EI_OSABI];
    Sections.placeSections(Part);
    Symbols.define(Part);
    for (auto [Header, Placed] : zip(Part.Headers, Part.Places))
      if (Part.name(Header) == ".debug_info" && Part.Number < Plan.Nodes.size() &&
          !Plan.Nodes[Part.Number].empty())
        Marks.push_back({Placed.Offset, Plan.Nodes[Part.Number], &Hidden[Part.Number]});
  }
  for (auto &Part : Shards) {
    Symbols.resolve(Part, Sections.FirstOfName);
    Symbols.relocate(Part);
  }
  Symbols.keepNeeded();
  Symbols.findDeadCode(Dead, Sections.Droppable);
  Symbols.numberExceptionTables();
  if (!Marks.empty())
    dwarf::merge(Out, Marks, [&](StringRef Name) { return Symbols.definition(Name); });
  elf::removeDeadSections(Out);
  Symbols.checkNamesakes();
  return Out;
}

} // namespace

elf::Object joinObjects(const std::vector<BytesView> &Objects, const JoinPlan &Plan,
                        const std::vector<std::string> &Dead, ArrayRef<dwarf::Hidden> Hidden) {
  auto [Class, Order] = object::getElfArchType(Objects.at(0).Data);
  if (Order != ELF::ELFDATA2LSB)
    throw Failure("only little-endian ELF objects can be joined");
  return Class == ELF::ELFCLASS64 ? joinAs<object::ELF64LE>(Objects, Plan, Dead, Hidden)
                                  : joinAs<object::ELF32LE>(Objects, Plan, Dead, Hidden);
}

} // namespace graphpm
