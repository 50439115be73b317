// Reads and writes the debug sections of an object file, in which an address or an offset is
// partly bytes and partly a relocation.
#pragma once

#include "join/object.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/Support/Allocator.h"
#include "llvm/Support/LEB128.h"

namespace graphpm::dwarf {

using namespace llvm;
using namespace llvm::dwarf;
using elf::Relocation;
using elf::Section;

[[noreturn]] inline void unknown(const Twine &What) {
  throw Failure("the shards' debug info cannot be joined, as it has " + What);
}

class Reader {
public:
  Reader(const Section &In, uint64_t At) : In(In), At(At) {}

  StringRef bytes(uint64_t Size) {
    if (At + Size > In.Data.size())
      unknown("a truncated " + In.Name);
    At += Size;
    return {In.Data.data() + At - Size, Size};
  }
  uint64_t number(unsigned Size) {
    support::ulittle64_t Value(0);
    memcpy(&Value, bytes(Size).data(), Size);
    return Value;
  }
  /// From the start of the section that it is in.
  uint64_t offset(unsigned Size = 4) {
    ArrayRef<Relocation> Applied = In.relocationsIn(At, At + 1);
    uint64_t Value = number(Size);
    for (auto [Index, Each] : enumerate(Applied)) // RISC-V has a pair for a difference.
      Value += (Index ? -1 : 1) * ((Each.To ? uint64_t(Each.To->Entry.st_value) : 0) + Each.Addend);
    return Value;
  }
  /// Where the unit or table that starts here ends.
  uint64_t end() {
    uint64_t Length = offset();
    if (Length >= DW_LENGTH_lo_reserved)
      unknown("64-bit offsets");
    return At + Length;
  }
  uint64_t uleb() { return leb(decodeULEB128); }
  int64_t sleb() { return leb(decodeSLEB128); }
  StringRef string() { return bytes(strlen(In.Data.c_str() + At) + 1).drop_back(); }

  const Section &In;
  uint64_t At;

private:
  template <typename Decode> uint64_t leb(Decode Decoder) {
    unsigned Size;
    ArrayRef<uint8_t> All(reinterpret_cast<const uint8_t *>(In.Data.data()), In.Data.size());
    uint64_t Value = Decoder(All.begin() + At, &Size, All.end(), nullptr);
    bytes(std::max(Size, 1u));
    return Value;
  }
};

/// What all the sections of one object have in common.
struct Format {
  elf::Object &Object;
  unsigned Version = 0, AddressSize = 0;
  uint32_t OffsetRelocation = 0;
};

/// One debug section: what it has held, and what is to take the place of that.
class Rewrite {
public:
  Rewrite(Format &Of, StringRef Name) : Of(Of), Name(Name), Home(Of.Object.find(Name)) {
    if (Home)
      sortByOffset(Home->Relocations);
  }

  const Section &old() const {
    if (!Home)
      unknown("no " + Name);
    return *Home;
  }
  bool is(const Section *Other) const { return Home && Other == Home; }
  bool existed() const { return Home; }
  Reader read(uint64_t At) const { return {old(), At}; }
  uint64_t size() const { return Data.size(); }

  void bytes(StringRef Given) { Data.append(Given); }
  void number(uint64_t Value, unsigned Size) {
    Data.append(Size, '\0');
    patch(size() - Size, Value, Size);
  }
  void patch(uint64_t At, uint64_t Value, unsigned Size = 4) {
    support::ulittle64_t Little(Value);
    memcpy(&Data[At], &Little, Size);
  }
  void uleb(uint64_t Value) {
    uint8_t Encoded[10];
    Data.append(reinterpret_cast<char *>(Encoded), encodeULEB128(Value, Encoded));
  }
  void sleb(int64_t Value) {
    uint8_t Encoded[10];
    Data.append(reinterpret_cast<char *>(Encoded), encodeSLEB128(Value, Encoded));
  }
  void string(StringRef Text) { bytes(Text), number(0, 1); }
  /// Leaves room for a length, which `close` fills in.
  uint64_t open() { return number(0, 4), size(); }
  void close(uint64_t Opened) { patch(Opened - 4, size() - Opened); }

  void offset(Rewrite &Into, uint64_t Value) {
    number(0, 4);
    patchOffset(size() - 4, Into, Value);
  }
  void patchOffset(uint64_t At, Rewrite &Into, uint64_t Value) {
    relocate({At, Of.OffsetRelocation, Of.Object.startOf(Into.home()), int64_t(Value)}, 4);
  }
  void address(uint32_t Type, elf::Symbol *To, int64_t Addend) {
    number(0, Of.AddressSize);
    relocate({size() - Of.AddressSize, Type, To, Addend}, Of.AddressSize);
  }
  /// With their relocations.
  void copy(const Section &From, uint64_t Begin, uint64_t End) {
    for (Relocation Each : From.relocationsIn(Begin, End)) {
      Each.Offset += size() - Begin;
      Relocations.push_back(Each);
    }
    Data.append(From.Data, Begin, End - Begin);
  }

  void commit() {
    if (!Home && Data.empty())
      return;
    sortByOffset(Relocations);
    home().Data = std::move(Data);
    home().Relocations = std::move(Relocations);
  }

  Section &home() {
    if (!Home) {
      Home = &Of.Object.Sections.emplace_back(Section{{}, Name.str()});
      Home->Header.sh_type = ELF::SHT_PROGBITS;
      Home->Header.sh_addralign = 1;
      Home->Rank = UINT32_MAX;
    }
    return *Home;
  }

private:
  static void sortByOffset(std::vector<Relocation> &All) {
    if (auto Less = [](auto &A, auto &B) { return A.Offset < B.Offset; }; !is_sorted(All, Less))
      stable_sort(All, Less);
  }

  void relocate(Relocation New, unsigned Size) {
    if (!Of.Object.hasAddends())
      patch(New.Offset, std::exchange(New.Addend, 0), Size);
    Relocations.push_back(New);
  }

  Format &Of;
  StringRef Name;
  Section *Home;
  std::string Data;
  std::vector<Relocation> Relocations;
};

/// .debug_str or .debug_line_str. Only the strings that are asked for again are kept.
class Strings : public Rewrite {
public:
  struct Use {
    uint32_t Offset = UINT32_MAX, Index = UINT32_MAX; // The latter in .debug_str_offsets.
  };
  using String = StringMapEntry<Use>;
  using Rewrite::Rewrite;

  String &intern(StringRef Text) { return *Known.try_emplace(Text).first; }
  String &at(uint64_t OldOffset) { return intern(read(OldOffset).string()); }
  uint32_t keep(String &Each) {
    if (Each.second.Offset == UINT32_MAX)
      Each.second.Offset = size(), string(Each.first());
    return Each.second.Offset;
  }

private:
  StringMap<Use, BumpPtrAllocator> Known;
};

} // namespace graphpm::dwarf
