// Joins line tables. A compile unit has one, with one numbering of its files.
#pragma once

#include "dwarf/bytes.h"

namespace graphpm::dwarf {

struct File {
  StringRef Base; // The compilation's directory.
  StringRef Directory, Name, Checksum, Source;
};

/// A shard's table for one unit.
struct OldLines {
  uint64_t Start = 0, Program = 0, End = 0;
  StringRef Parameters; // From minimum_instruction_length to standard_opcode_lengths.
  std::vector<const File *> Files;
};

struct NewLines {
  /// The file's number in this table, to which it is added if need be.
  unsigned number(const File *Wanted);

  StringRef Base;
  std::vector<const OldLines *> Parts;
  std::vector<const File *> Files;
  DenseMap<const File *, unsigned> Numbers;
};

class Lines {
public:
  explicit Lines(Format &Of) : Table(Of, ".debug_line"), Names(Of, ".debug_line_str"), Of(Of) {}

  /// Two tables that list the same file get the same `File`.
  OldLines read(uint64_t Offset, StringRef Base);
  /// The first part's files keep their numbers.
  NewLines begin(const OldLines &First, StringRef Base) const;
  /// Returns its offset.
  uint64_t write(NewLines &New);

  Rewrite Table;
  Strings Names;

private:
  std::vector<File> readEntries(Reader &In, ArrayRef<File> Directories);
  void writeFiles(const NewLines &New);
  void copyProgram(const OldLines &Old, NewLines &New);

  Format &Of;
  StringMap<File> Files;
};

} // namespace graphpm::dwarf
