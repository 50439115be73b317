#include "join/dwarf/lines.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Path.h"

namespace graphpm::dwarf {
namespace {

std::string under(StringRef Folder, StringRef Path) {
  if (sys::path::is_absolute(Path) || Folder.empty())
    return Path.str();
  return Path.empty() ? Folder.str() : (Folder + "/" + Path).str();
}

bool mayBeSame(const File &A, const File &B) {
  return A.Checksum.empty() || B.Checksum.empty() || A.Checksum == B.Checksum;
}

/// The opcodes that advance both the line and the address, and add a row.
struct SpecialOpcodes {
  explicit SpecialOpcodes(StringRef Parameters)
      : LineBase(int8_t(Parameters[3])), LineRange(uint8_t(Parameters[4])),
        First(uint8_t(Parameters[5])) {}

  uint64_t address(unsigned Code) const { return (Code - First) / LineRange; }
  int64_t lines(unsigned Code) const { return LineBase + int((Code - First) % LineRange); }
  /// If there is one.
  std::optional<uint8_t> of(int64_t Lines, uint64_t Address) const {
    uint64_t Step = Lines - LineBase, Code = First + Step + Address * LineRange;
    return Step < LineRange && Address < 256 && Code < 256 ? std::optional<uint8_t>(Code)
                                                           : std::nullopt;
  }

  int LineBase;
  unsigned LineRange, First;
};

} // namespace

void NewLines::add(const OldLines &Part) {
  Parts.push_back(&Part);
  for (const File *Each : Part.Files)
    if (Each)
      number(Each);
}

unsigned NewLines::number(const File *Wanted) {
  auto [Known, Added] = Numbers.try_emplace(Wanted, Files.size());
  if (!Added)
    return Known->second;
  SmallVector<unsigned, 1> &Spellings = ByPath[Wanted->Path];
  for (unsigned Number : Spellings)
    if (const File *&Listed = Files[Number]; Listed->Directory == Wanted->Directory &&
                                             Listed->Name == Wanted->Name &&
                                             mayBeSame(*Listed, *Wanted)) {
      Listed = Listed->Checksum.empty() ? Wanted : Listed;
      return Known->second = Number;
    }
  Spellings.push_back(Files.size());
  Files.push_back(Wanted);
  return Known->second;
}

unsigned Lines::number(const File *Wanted, NewLines &In) {
  if (auto Known = In.Numbers.find(Wanted); Known != In.Numbers.end())
    return Known->second;
  for (unsigned Number : In.ByPath.lookup(Wanted->Path))
    if (mayBeSame(*In.Files[Number], *Wanted))
      return In.Numbers[Wanted] = Number;
  // As LLVM spells a file that is not the unit's own.
  File Moved = *Wanted;
  if (Moved.Base != In.Base) {
    Moved.Directory = Names.intern(under(Moved.Base, Moved.Directory)).first();
    Moved.Base = In.Base;
  } else if (Moved.Directory.empty()) {
    Moved.Directory = sys::path::parent_path(Moved.Name);
    Moved.Name = sys::path::filename(Moved.Name);
  }
  unsigned Number = In.number(intern(Moved));
  return In.Numbers[Wanted] = Number;
}

const File *Lines::intern(File Listed) {
  SmallString<256> Key;
  for (StringRef Each : {Listed.Base, Listed.Directory, Listed.Name, StringRef(Listed.Checksum)})
    (Key += Each) += '\0';
  auto [Known, Added] = Files.try_emplace(Key, std::move(Listed));
  if (File &New = Known->second; Added) {
    SmallString<256> Path(under(under(New.Base, New.Directory), New.Name));
    sys::path::remove_dots(Path);
    New.Path = Paths.try_emplace(Path, Paths.size()).first->second;
  }
  return &Known->second;
}

/// DWARF 5's list of directories or of files.
std::vector<File> Lines::readEntries(Reader &In, ArrayRef<File> Directories) {
  SmallVector<std::pair<uint64_t, uint64_t>> Columns(In.number(1));
  for (auto &[Content, Form] : Columns)
    Content = In.uleb(), Form = In.uleb();
  std::vector<File> Entries(In.uleb());
  for (File &Entry : Entries)
    for (auto [Content, Form] : Columns)
      if (Content == DW_LNCT_directory_index && Form == DW_FORM_udata) {
        if (uint64_t Index = In.uleb())
          Entry.Directory = Directories[Index].Name;
      } else if (Content == DW_LNCT_MD5) {
        Entry.Checksum = In.bytes(16);
      } else if (Form == DW_FORM_line_strp) {
        (Content == DW_LNCT_path ? Entry.Name : Entry.Source) = Names.at(In.offset()).first();
      } else {
        unknown("a line table with the form " + FormEncodingString(Form));
      }
  return Entries;
}

OldLines Lines::read(uint64_t Offset, StringRef Base, const Hidden &Real) {
  Reader In = Table.read(Offset);
  OldLines Old{Offset};
  Old.Real = &Real;
  Old.End = In.end();
  if (In.number(2) != Of.Version)
    unknown("line tables of another version");
  In.bytes(Of.Version >= 5 ? 2 : 0);
  Old.Program = In.end();
  Old.Parameters = In.bytes(5 + Table.read(In.At + 5).number(1));

  std::vector<File> Listed;
  if (Of.Version >= 5) {
    Listed = readEntries(In, readEntries(In, {}));
  } else {
    std::vector<StringRef> Directories{""};
    for (StringRef Name; !(Name = In.string()).empty();)
      Directories.push_back(Name);
    for (StringRef Name; !(Name = In.string()).empty(); In.uleb(), In.uleb())
      Listed.push_back({Base, Directories.at(In.uleb()), Name});
    Old.Files.push_back(nullptr);
  }
  for (File &Each : Listed) {
    Each.Base = Base;
    Each.Checksum = Real.checksum(Each.Checksum);
    Old.Files.push_back(intern(std::move(Each)));
  }
  return Old;
}

NewLines Lines::begin(const OldLines &First, StringRef Base) const {
  NewLines New;
  New.Base = Base, New.Files = First.Files;
  for (auto [Number, Each] : enumerate(First.Files))
    if (Each)
      New.Numbers[Each] = Number, New.ByPath[Each->Path].push_back(Number);
  return New;
}

void Lines::writeFiles(const NewLines &New) {
  ArrayRef<const File *> All = ArrayRef(New.Files).drop_front(Of.Version < 5);
  MapVector<StringRef, unsigned> Directories;
  Directories[""] = 0; // The compilation's own.
  std::vector<unsigned> Homes;
  for (const File *Each : All)
    Homes.push_back(Directories.try_emplace(Each->Directory, Directories.size()).first->second);

  if (Of.Version < 5) {
    for (auto &[Name, Index] : drop_begin(Directories))
      Table.string(Name);
    Table.number(0, 1);
    for (auto [Each, Home] : zip(All, Homes))
      Table.string(Each->Name), Table.uleb(Home), Table.number(0, 2);
    return Table.number(0, 1);
  }
  auto Write = [&](StringRef Text) { Table.offset(Names, Names.keep(Names.intern(Text))); };
  auto Column = [&](uint64_t Content, uint64_t Form) { Table.uleb(Content), Table.uleb(Form); };
  Table.number(1, 1), Column(DW_LNCT_path, DW_FORM_line_strp);
  Table.uleb(Directories.size());
  for (auto &[Name, Index] : Directories)
    Write(Index ? Name : New.Base);
  bool Checksums = none_of(All, [](const File *Each) { return Each->Checksum.empty(); });
  bool Sources = any_of(All, [](const File *Each) { return !Each->Source.empty(); });
  Table.number(2 + Checksums + Sources, 1);
  Column(DW_LNCT_path, DW_FORM_line_strp), Column(DW_LNCT_directory_index, DW_FORM_udata);
  if (Checksums)
    Column(DW_LNCT_MD5, DW_FORM_data16);
  if (Sources)
    Column(DW_LNCT_LLVM_source, DW_FORM_line_strp);
  Table.uleb(All.size());
  for (auto [Each, Home] : zip(All, Homes)) {
    Write(Each->Name), Table.uleb(Home);
    if (Checksums)
      Table.bytes(Each->Checksum);
    if (Sources)
      Write(Each->Source);
  }
}

/// Adds a row that is so far from the last, in the bytes that LLVM would choose.
void Lines::writeRow(const OldLines &Old, int64_t Lines, uint64_t Address) {
  SpecialOpcodes Special(Old.Parameters);
  bool Apart = !Special.of(Lines, 0);
  if (Apart)
    Table.number(DW_LNS_advance_line, 1), Table.sleb(std::exchange(Lines, 0));
  if (!Lines && !Address)
    return Table.number(DW_LNS_copy, 1);
  if (auto Code = Special.of(Lines, Address))
    return Table.number(*Code, 1);
  if (auto Code = Special.of(Lines, Address - Special.address(255)))
    return Table.number(DW_LNS_const_add_pc, 1), Table.number(*Code, 1);
  Table.number(DW_LNS_advance_pc, 1), Table.uleb(Address);
  Table.number(Apart ? uint8_t(DW_LNS_copy) : *Special.of(Lines, 0), 1);
}

/// With the new numbers of the files, and the real lines. Each sequence starts at line 1 of file 1.
void Lines::copyProgram(const OldLines &Old, NewLines &New) {
  StringRef Operands = Old.Parameters.drop_front(6);
  SpecialOpcodes Special(Old.Parameters);
  Reader In = Table.read(Old.Program);
  ArrayRef<Relocation> Relocations = In.In.relocationsIn(Old.Program, Old.End);
  bool Fresh = true;
  auto SetFile = [&](uint64_t OldNumber) {
    if (unsigned Number = New.number(Old.Files.at(OldNumber)); !Fresh || Number != 1)
      Table.number(DW_LNS_set_file, 1), Table.uleb(Number);
  };
  uint32_t Listed = 1, Written = 1; // Lines, as the old program has them and as the new one does.
  uint64_t Address = 0;             // What the old one has advanced by, and the new one not yet.
  auto AddRow = [&] {
    uint32_t Line = Old.Real->line(Listed);
    writeRow(Old, int64_t(Line) - std::exchange(Written, Line), std::exchange(Address, 0));
  };
  while (In.At < Old.End) {
    uint64_t At = In.At, Code = In.number(1);
    if (Fresh && Code != DW_LNS_set_file && Old.Files.size() > 1)
      SetFile(1);
    bool Ends = false, Stays = false;
    if (Code >= Special.First) {
      Listed += Special.lines(Code), Address += Special.address(Code), AddRow();
    } else if (Code == DW_LNS_copy) {
      AddRow();
    } else if (Code == DW_LNS_advance_line) {
      Listed += In.sleb();
    } else if (Code == DW_LNS_advance_pc || Code == DW_LNS_const_add_pc) {
      Address += Code == DW_LNS_advance_pc ? In.uleb() : Special.address(255);
    } else if (Code == DW_LNS_set_file) {
      SetFile(In.uleb());
    } else if (Stays = true; !Code) {
      Ends = In.bytes(In.uleb()).front() == DW_LNE_end_sequence;
      if (Address == Special.address(255))
        Table.number(DW_LNS_const_add_pc, 1);
      else if (Address)
        Table.number(DW_LNS_advance_pc, 1), Table.uleb(Address);
      Address = 0;
    } else if (Code == DW_LNS_fixed_advance_pc) {
      In.bytes(2);
    } else {
      for (char Left = Operands[Code - 1]; Left; --Left)
        In.sleb();
    }
    size_t Before = Relocations.size();
    Relocations = Relocations.drop_while([&](auto &Each) { return Each.Offset < In.At; });
    if (Before != Relocations.size())
      Stays ? Table.copy(In.In, At, In.At) : unknown("a relocated step in a line table");
    else if (Stays)
      Table.bytes(StringRef(In.In.Data).slice(At, In.At));
    if ((Fresh = Ends))
      Listed = Written = 1;
  }
}

uint64_t Lines::write(NewLines &New) {
  uint64_t Start = Table.size(), Whole = Table.open();
  Table.number(Of.Version, 2);
  if (Of.Version >= 5)
    Table.number(Of.AddressSize, 2);
  uint64_t Header = Table.open();
  Table.bytes(New.Parts.front()->Parameters);
  writeFiles(New);
  Table.close(Header);
  for (const OldLines *Part : New.Parts)
    copyProgram(*Part, New);
  Table.close(Whole);
  return Start;
}

} // namespace graphpm::dwarf
