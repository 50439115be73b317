#include "dwarf/lines.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Support/Path.h"

namespace graphpm::dwarf {
namespace {

std::string under(StringRef Folder, StringRef Path) {
  if (sys::path::is_absolute(Path) || Folder.empty())
    return Path.str();
  return Path.empty() ? Folder.str() : (Folder + "/" + Path).str();
}

} // namespace

unsigned NewLines::number(const File *Wanted) {
  auto [Entry, Added] = Numbers.try_emplace(Wanted, Files.size());
  if (Added)
    Files.push_back(Wanted);
  return Entry->second;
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

OldLines Lines::read(uint64_t Offset, StringRef Base) {
  Reader In = Table.read(Offset);
  OldLines Old{Offset};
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
    std::string Key = under(under(Base, Each.Directory), Each.Name) + '\0' + Each.Checksum.str();
    Old.Files.push_back(&Files.try_emplace(Key, Each).first->second);
  }
  return Old;
}

NewLines Lines::begin(const OldLines &First, StringRef Base) const {
  NewLines New;
  New.Base = Base, New.Files = First.Files;
  for (auto [Number, Each] : enumerate(First.Files))
    New.Numbers[Each] = Number;
  return New;
}

void Lines::writeFiles(const NewLines &New) {
  ArrayRef<const File *> All = ArrayRef(New.Files).drop_front(Of.Version < 5);
  MapVector<Strings::String *, unsigned> Directories;
  auto Number = [&](StringRef Name) {
    return Directories.try_emplace(&Names.intern(Name), Directories.size()).first->second;
  };
  Number(New.Base);
  std::vector<unsigned> Homes;
  for (const File *Each : All)
    if (std::string Full = under(Each->Base, Each->Directory); Full == New.Base || Full.empty())
      Homes.push_back(0);
    else
      Homes.push_back(Number(Each->Base == New.Base ? Each->Directory : Full));

  if (Of.Version < 5) {
    for (auto &[Name, Index] : drop_begin(Directories))
      Table.string(Name->first());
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
    Write(Name->first());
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

/// All but the numbers of the files stays as it is. Each sequence starts in file 1.
void Lines::copyProgram(const OldLines &Old, NewLines &New) {
  StringRef Operands = Old.Parameters.drop_front(6);
  Reader In = Table.read(Old.Program);
  uint64_t Copied = In.At;
  bool Fresh = true;
  auto SetFile = [&](uint64_t At, uint64_t Resume, uint64_t OldNumber) {
    Table.copy(In.In, std::exchange(Copied, Resume), At);
    if (unsigned Number = New.number(Old.Files.at(OldNumber)); !Fresh || Number != 1)
      Table.number(DW_LNS_set_file, 1), Table.uleb(Number);
  };
  while (In.At < Old.End) {
    uint64_t At = In.At, Code = In.number(1);
    if (Code == DW_LNS_set_file) {
      uint64_t Number = In.uleb();
      SetFile(At, In.At, Number);
    } else if (Fresh && Old.Files.size() > 1) {
      SetFile(At, At, 1);
    }
    Fresh = Code == 0 && In.bytes(In.uleb()).front() == DW_LNE_end_sequence;
    if (Code == DW_LNS_fixed_advance_pc)
      In.bytes(2);
    else if (Code && Code != DW_LNS_set_file && Code <= Operands.size())
      for (char Left = Operands[Code - 1]; Left; --Left)
        In.sleb();
  }
  Table.copy(In.In, Copied, In.At);
}

uint64_t Lines::write(NewLines &New) {
  for (const OldLines *Part : New.Parts)
    for (const File *Each : Part->Files)
      New.number(Each);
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
