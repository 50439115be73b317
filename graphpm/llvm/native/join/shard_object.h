// One shard's object file as the join reads it, with what has become of its sections and symbols.
#pragma once

#include "join/object.h"

#include "llvm/Object/ELF.h"

namespace graphpm::elf {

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

template <class ELFT> struct ShardObject {
  LLVM_ELF_IMPORT_TYPES_ELFT(ELFT)

  ShardObject(BytesView Object, size_t Number)
      : File(check(object::ELFFile<ELFT>::create(Object.Data))), Number(Number) {
    Headers = check(File.sections());
    SectionNames = check(File.getSectionStringTable(Headers));
    for (const Elf_Shdr &Header : Headers)
      if (Header.sh_type == SHT_SYMTAB) {
        Entries = check(File.symbols(&Header));
        SymbolNames = check(File.getStringTableForSymtab(Header));
      } else if (Header.sh_type == SHT_SYMTAB_SHNDX) {
        LargeIndices = check(File.getSHNDXTable(Header));
      }
    Places.resize(Headers.size());
    Targets.resize(Entries.size());
  }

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

} // namespace graphpm::elf
