// Copies what says where code and values are: expressions, and lists of ranges and of locations.
//
// In a shard these lean on their unit: on its table of addresses, its base address and the offsets
// of its base types. A merged unit has the one table that all share, and a base address of zero.
#pragma once

#include "join/dwarf/entries.h"

namespace graphpm::dwarf {

class Places {
public:
  explicit Places(DebugInfo &All);

  /// After its length, which is of `LengthSize` bytes or else a LEB128.
  void copyExpression(Rewrite &Out, const Section &From, uint64_t Begin, uint64_t End,
                      const Part &Of, unsigned LengthSize = 0);
  /// These two return the new list's offset.
  uint64_t copyList(const Attribute &List, const Part &Of);
  uint64_t writeRanges(const Unit &Of);
  void finish();

  /// Of the first address in .debug_addr.
  static constexpr uint64_t AddressBase = 8;

private:
  Rewrite &open(Rewrite &Lists);
  void copyEntries(Rewrite &Lists, uint64_t Offset, const Part &Of);
  void copyPairs(Rewrite &Lists, uint64_t Offset, const Part &Of);
  void write(Rewrite &Lists, Address Value, int64_t Beyond = 0);
  void end(Rewrite &Lists);

  DebugInfo &All;
  unsigned Size; // Of an address.
  bool Modern;   // DWARF 5.
};

} // namespace graphpm::dwarf
