// The debugging information entries (DIEs) of all the shards, as trees in memory.
#pragma once

#include "join/dwarf/lines.h"
#include "join/dwarf/merge.h"

#include <map>

namespace graphpm::dwarf {

struct Entry;
struct Part;
struct Unit;

struct Attribute {
  /// What a value is, whatever its form. One that is `New` is the join's own.
  enum Kinds : uint8_t {
    Plain,
    Text,
    Reference,
    Source,
    Line,
    Expression,
    AddressIndex,
    List,
    New
  };

  uint16_t Name, Form;
  Kinds Kind;
  uint32_t Begin, End; // Its bytes in the old .debug_info, after any length of an expression.
  union {
    uint64_t Value; // For a list, its offset.
    Strings::String *String;
    Entry *Target;
    const File *In;
    const Section *Encoded;
  };
};

struct Entry {
  const Attribute *find(uint16_t Name) const;
  StringRef text(uint16_t Name) const;
  auto children() const { return make_range(Siblings{FirstChild}, Siblings{nullptr}); }

  struct Siblings {
    Entry &operator*() const { return *At; }
    void operator++() { At = At->Next; }
    bool operator!=(const Siblings &Other) const { return At != Other.At; }
    Entry *At;
  };

  uint16_t Tag = 0;
  bool Omitted = false;
  bool IsStatic = false; // A function's variable that outlives its calls.
  uint32_t Offset = 0;
  uint32_t Node = 0; // For a type that is marked: one more than its number in the whole module.
  MutableArrayRef<Attribute> Attributes;
  Part *From = nullptr;
  Entry *Parent = nullptr, *FirstChild = nullptr, *Next = nullptr;

  // These are for the joined tree.
  enum Details : uint8_t { Declared, Sized, WithFields } Detail = Declared; // Of a marked type.
  uint64_t Key = 0;
  Entry *Same = nullptr; // The one that is written in its place, which may be itself.
  Unit *In = nullptr;
  SmallVector<Entry *, 0> Kept; // Its children.
};

/// What one shard has written of a compile unit.
struct Part {
  Entry *Root = nullptr;
  uint64_t Start = 0;
  uint32_t Node = 0; // The unit's number in the whole module.
  uint64_t StringsBase = 0, AddressBase = 0, RangesBase = 0, LocationsBase = 0;
  uint64_t FirstAddress = 0; // Where its shard's addresses are in the new .debug_addr.
  OldLines Table;
};

/// A compile unit of the output.
struct Unit {
  std::vector<Part *> Parts;
  Entry Root;
  NewLines Table;
  uint64_t Start = 0;
};

/// A relocated address.
struct Address {
  const Relocation *By = nullptr;
  int64_t Addend = 0;

  /// Whether it is of code that the join leaves out.
  bool isDead() const { return By && By->To->Home && By->To->Home->Dead; }
};

class DebugInfo {
public:
  /// Reads it all.
  DebugInfo(elf::Object &Object, ArrayRef<ShardMarks> Shards);

  Entry &at(uint64_t OldOffset);
  Address address(const Part &Of, const Attribute &Value) const;
  uint64_t stringOffset(const Part &Of, uint64_t Index) const;

  Format Of;
  Rewrite Info, Abbreviations, StringOffsets, Addresses;
  Strings Text;
  Lines Tables;
  std::unique_ptr<Rewrite> Ranges, Locations;
  std::deque<Part> Parts;
  std::deque<Entry> Entries;
  std::deque<Entry> Copies; // For what is written twice.
  std::deque<Section> NewValues;
  std::map<uint32_t, Unit> Units;
  BumpPtrAllocator Memory;

private:
  struct Abbreviation {
    uint16_t Tag;
    bool HasChildren;
    SmallVector<Attribute, 8> Attributes;
  };

  const std::vector<Abbreviation> &abbreviations(uint64_t Offset);
  void readPart(Reader &In, const ShardMarks &Shard);
  void readValue(Reader &In, Attribute &Into, const Part &Of);
  void interpret(Attribute &Value, const Part &Of);
  void beginPart(Part &New, const ShardMarks &Shard);

  std::map<uint64_t, std::vector<Abbreviation>> KnownAbbreviations;
  DenseMap<uint64_t, Strings::String *> IndexedStrings;
  std::vector<uint32_t> Offsets; // Of `Entries`, as they were read.
};

/// Fills in `Units`: each gets one copy of what several of its parts describe.
void unify(DebugInfo &All, SymbolLookup Lookup);

} // namespace graphpm::dwarf
