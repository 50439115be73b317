// Joins line tables. A compile unit has one, with one numbering of its files.
//
// A debugger shows a path as the table spells it, and LLVM spells one file differently from unit to
// unit. So each unit keeps its own spellings, and entries are compared by the whole path.
#pragma once

#include "join/dwarf/bytes.h"
#include "join/dwarf/stand_ins.h"

namespace graphpm::dwarf {

struct File {
  StringRef Base; // The compilation's directory.
  StringRef Directory, Name, Source;
  std::string Checksum; // A table has none if any of its files lacks one.
  uint32_t Path = 0;    // The same number however it is spelled.
};

/// A shard's table for one unit.
struct OldLines {
  uint64_t Start = 0, Program = 0, End = 0;
  StringRef Parameters; // From minimum_instruction_length to standard_opcode_lengths.
  std::vector<const File *> Files;
  const Hidden *Real = nullptr;
};

struct NewLines {
  void add(const OldLines &Part);
  /// The number of the file that is spelled so, which is added if need be.
  unsigned number(const File *Wanted);

  StringRef Base;
  std::vector<const OldLines *> Parts;
  std::vector<const File *> Files;
  DenseMap<const File *, unsigned> Numbers;
  DenseMap<uint32_t, SmallVector<unsigned, 1>> ByPath;
};

class Lines {
public:
  explicit Lines(Format &Of) : Table(Of, ".debug_line"), Names(Of, ".debug_line_str"), Of(Of) {}

  OldLines read(uint64_t Offset, StringRef Base, const Hidden &Real);
  /// The first part's files keep their numbers.
  NewLines begin(const OldLines &First, StringRef Base) const;
  /// For an entry, which may have come from another unit.
  unsigned number(const File *Wanted, NewLines &In);
  /// Returns its offset.
  uint64_t write(NewLines &New);

  Rewrite Table;
  Strings Names;

private:
  std::vector<File> readEntries(Reader &In, ArrayRef<File> Directories);
  const File *intern(File Listed);
  void writeFiles(const NewLines &New);
  void writeRow(const OldLines &Old, int64_t Lines, uint64_t Address);
  void copyProgram(const OldLines &Old, NewLines &New);

  Format &Of;
  StringMap<File> Files;
  StringMap<uint32_t> Paths;
};

} // namespace graphpm::dwarf
