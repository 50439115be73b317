// A relocatable little-endian ELF object in memory. It has 64-bit records whatever its class.
#pragma once

#include "support.h"

#include "llvm/Object/ELFTypes.h"

#include <deque>
#include <vector>

namespace graphpm::elf {

using namespace llvm;
using namespace llvm::ELF;

struct Section;

struct Symbol {
  object::ELF64LE::Sym Entry;
  std::string Name;
  Section *Home = nullptr;
  bool Dropped = false;
  uint32_t Index = 0;

  bool isLocal() const { return Entry.getBinding() == STB_LOCAL; }
};

struct Relocation {
  uint64_t Offset;
  uint32_t Type;
  Symbol *To;
  int64_t Addend; // Zero on 32-bit x86, where it is in the bytes that are to be relocated.
};

struct Section {
  object::ELF64LE::Shdr Header;
  std::string Name, Data;
  std::vector<Relocation> Relocations;
  Section *Group = nullptr, *Linked = nullptr;
  std::vector<Section *> Members; // This and the next: of a group.
  Symbol *Signature = nullptr;
  Symbol *Start = nullptr;
  bool Dead = false; // It is not written: see dead_code.h.
  uint32_t Rank = 0; // Sections are written in this order.
  uint32_t Index = 0;

  /// They must be sorted.
  ArrayRef<Relocation> relocationsIn(uint64_t Begin, uint64_t End) const;
};

struct Object {
  object::ELF64LE::Ehdr Header;
  std::deque<Section> Sections;
  std::deque<Symbol> Symbols;
  std::vector<Symbol *> Significant; // Those whose address the program may compare.

  bool is64Bit() const { return Header.e_ident[EI_CLASS] == ELFCLASS64; }
  bool hasAddends() const { return Header.e_machine != EM_386; }
  Section *find(StringRef Name);
  /// The section's own symbol.
  Symbol *startOf(Section &Home);
  Bytes write();
};

template <typename Record> void append(std::string &Data, const Record &Item) {
  Data.append(reinterpret_cast<const char *>(&Item), sizeof Item);
}

// These give a record of one ELF class as one of another.

template <typename To, typename From> To asSymbol(const From &Entry) {
  To Out{};
  Out.st_name = Entry.st_name, Out.st_info = Entry.st_info, Out.st_other = Entry.st_other;
  Out.st_shndx = Entry.st_shndx, Out.st_value = Entry.st_value, Out.st_size = Entry.st_size;
  return Out;
}

template <typename To, typename From> To asSection(const From &Header) {
  To Out{};
  Out.sh_name = Header.sh_name, Out.sh_type = Header.sh_type, Out.sh_flags = Header.sh_flags;
  Out.sh_offset = Header.sh_offset, Out.sh_size = Header.sh_size, Out.sh_link = Header.sh_link;
  Out.sh_info = Header.sh_info, Out.sh_addralign = Header.sh_addralign;
  Out.sh_entsize = Header.sh_entsize;
  return Out;
}

template <typename To, typename From> To asFile(const From &Header) {
  To Out{};
  memcpy(Out.e_ident, Header.e_ident, EI_NIDENT);
  Out.e_type = Header.e_type, Out.e_machine = Header.e_machine, Out.e_version = Header.e_version;
  Out.e_flags = Header.e_flags, Out.e_ehsize = Header.e_ehsize;
  Out.e_shentsize = Header.e_shentsize;
  return Out;
}

} // namespace graphpm::elf
