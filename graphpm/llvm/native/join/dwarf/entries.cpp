#include "join/dwarf/entries.h"

#include "join/dwarf/variables.h"

namespace graphpm::dwarf {

const Attribute *Entry::find(uint16_t Name) const {
  auto Found = find_if(Attributes, [&](const Attribute &Each) { return Each.Name == Name; });
  return Found == Attributes.end() ? nullptr : Found;
}

StringRef Entry::text(uint16_t Name) const {
  const Attribute *Found = find(Name);
  return Found && Found->Kind == Attribute::Text ? Found->String->first() : "";
}

DebugInfo::DebugInfo(elf::Object &Object, ArrayRef<ShardMarks> Shards)
    : Of{Object}, Info(Of, ".debug_info"), Abbreviations(Of, ".debug_abbrev"),
      StringOffsets(Of, ".debug_str_offsets"), Addresses(Of, ".debug_addr"), Text(Of, ".debug_str"),
      Tables(Of) {
  Of.AddressSize = Object.is64Bit() ? 8 : 4;
  Of.Version = Info.read(4).number(2);
  if (Of.Version != 4 && Of.Version != 5)
    unknown("the version " + Twine(Of.Version));
  Ranges = std::make_unique<Rewrite>(Of, Of.Version >= 5 ? ".debug_rnglists" : ".debug_ranges");
  Locations = std::make_unique<Rewrite>(Of, Of.Version >= 5 ? ".debug_loclists" : ".debug_loc");
  for (Reader In = Info.read(0); In.At < Info.old().Data.size();) {
    while (Shards.size() > 1 && Shards[1].Start <= In.At)
      Shards = Shards.drop_front();
    readPart(In, Shards.front());
  }
  for (Entry &Each : Entries)
    for (Attribute &Value : Each.Attributes)
      if (Value.Kind == Attribute::Reference)
        Value.Target = &at(Value.Value);
}

Entry &DebugInfo::at(uint64_t OldOffset) {
  auto Found = lower_bound(Offsets, OldOffset);
  if (Found == Offsets.end() || *Found != OldOffset)
    unknown("a reference to nothing");
  return Entries[Found - Offsets.begin()];
}

Address DebugInfo::address(const Part &In, const Attribute &Value) const {
  Reader Place = Value.Kind == Attribute::AddressIndex
                     ? Addresses.read(In.AddressBase + Value.Value * Of.AddressSize)
                     : Info.read(Value.Begin);
  ArrayRef<Relocation> By = Place.In.relocationsIn(Place.At, Place.At + 1);
  if (By.empty())
    return {};
  return {By.data(), By[0].Addend + int64_t(Place.number(Of.AddressSize))};
}

uint64_t DebugInfo::stringOffset(const Part &In, uint64_t Index) const {
  return StringOffsets.read(In.StringsBase + 4 * Index).offset();
}

/// LLVM numbers them from 1.
const std::vector<DebugInfo::Abbreviation> &DebugInfo::abbreviations(uint64_t Offset) {
  auto [Known, Added] = KnownAbbreviations.try_emplace(Offset);
  for (Reader In = Abbreviations.read(Offset); Added && In.uleb() == Known->second.size() + 1;) {
    Abbreviation &New = Known->second.emplace_back();
    New.Tag = In.uleb();
    New.HasChildren = In.number(1);
    for (Attribute Each{}; Each.Name = In.uleb(), Each.Form = In.uleb(), Each.Name;) {
      Each.Value = Each.Form == DW_FORM_implicit_const ? In.sleb() : 0;
      New.Attributes.push_back(Each);
    }
  }
  return Known->second;
}

void DebugInfo::readPart(Reader &In, const ShardMarks &Shard) {
  Part &New = Parts.emplace_back();
  New.Start = In.At;
  uint64_t End = In.end();
  if (In.number(2) != Of.Version ||
      (Of.Version >= 5 && In.number(2) != (DW_UT_compile | Of.AddressSize << 8)))
    unknown("another kind of unit");
  for (const Relocation &Each : In.In.relocationsIn(In.At, In.At + 1))
    Of.OffsetRelocation = Each.Type;
  const std::vector<Abbreviation> &Known = abbreviations(In.offset());
  In.bytes(Of.Version < 5);

  for (Entry *Parent = nullptr, *Before = nullptr; In.At < End;) {
    uint64_t Offset = In.At, Code = In.uleb();
    if (!Code && Parent) {
      Before = std::exchange(Parent, Parent->Parent);
      continue;
    }
    if (Code - 1 >= Known.size())
      unknown("an entry with no abbreviation");
    const Abbreviation &Shape = Known[Code - 1];
    Entry &Each = Entries.emplace_back();
    Offsets.push_back(Offset);
    Each.Tag = Shape.Tag, Each.From = &New, Each.Parent = Parent;
    Each.Attributes = ArrayRef(Shape.Attributes).copy(Memory);
    for (Attribute &Value : Each.Attributes)
      readValue(In, Value, New);
    if (Parent) {
      for (Attribute &Value : Each.Attributes)
        interpret(Value, New);
      (Before ? Before->Next : Parent->FirstChild) = &Each;
    } else {
      New.Root = &Each;
      beginPart(New, Shard);
    }
    if (Each.Tag == DW_TAG_LLVM_annotation && Each.text(DW_AT_name) == Mark) {
      Parent->Node = 1 + Shard.Nodes.at(Each.find(DW_AT_const_value)->Value);
      Each.Omitted = true;
    } else if (Each.Tag == DW_TAG_LLVM_annotation &&
               Each.text(DW_AT_name).starts_with(VariableMark)) {
      Parent->IsStatic |= Each.text(DW_AT_name) == VariableMark;
      Each.Omitted = true;
    }
    Before = Shape.HasChildren ? nullptr : &Each;
    Parent = Shape.HasChildren ? &Each : Parent;
  }
  if (!New.Root)
    unknown("an empty unit");
}

void DebugInfo::readValue(Reader &In, Attribute &Into, const Part &From) {
  auto Is = [&](Attribute::Kinds Kind, uint64_t Value) { Into.Kind = Kind, Into.Value = Value; };
  Into.Begin = In.At;
  switch (uint16_t Form = Into.Form) {
  case DW_FORM_flag_present:
  case DW_FORM_implicit_const:
    break;
  case DW_FORM_addr:
    In.bytes(Of.AddressSize);
    break;
  case DW_FORM_flag:
  case DW_FORM_data1:
  case DW_FORM_data2:
  case DW_FORM_data4:
  case DW_FORM_data8:
    Into.Value = In.number(*getFixedFormByteSize(llvm::dwarf::Form(Form), {}));
    break;
  case DW_FORM_udata:
    Into.Value = In.uleb();
    break;
  case DW_FORM_sdata:
    Into.Value = In.sleb();
    break;
  case DW_FORM_data16:
    In.bytes(16);
    break;
  case DW_FORM_block:
    In.bytes(In.uleb());
    break;
  case DW_FORM_block1:
  case DW_FORM_block2:
  case DW_FORM_block4:
    In.bytes(In.number(Form == DW_FORM_block1 ? 1 : Form == DW_FORM_block2 ? 2 : 4));
    break;
  case DW_FORM_exprloc:
    Is(Attribute::Expression, In.uleb());
    Into.Begin = In.At;
    In.bytes(Into.Value);
    break;
  case DW_FORM_strp:
    Is(Attribute::Text, In.offset());
    break;
  case DW_FORM_strx1 ... DW_FORM_strx4:
    Is(Attribute::Text, In.number(1 + Form - DW_FORM_strx1));
    break;
  case DW_FORM_ref4:
    Is(Attribute::Reference, From.Start + In.number(4));
    break;
  case DW_FORM_ref_addr:
    Is(Attribute::Reference, In.offset());
    break;
  case DW_FORM_addrx:
    Is(Attribute::AddressIndex, In.uleb());
    break;
  case DW_FORM_rnglistx:
  case DW_FORM_loclistx:
    Is(Attribute::List, In.uleb());
    break;
  case DW_FORM_sec_offset:
    if (Into.Name == DW_AT_LLVM_stmt_sequence)
      unknown("references into a line table");
    Is(Into.Name == DW_AT_ranges || Into.Name == DW_AT_location ? Attribute::List
                                                                : Attribute::Plain,
       In.offset());
    break;
  default:
    unknown("the form " + FormEncodingString(Form));
  }
  Into.End = In.At;
}

/// Looks a value up in the tables of its unit.
void DebugInfo::interpret(Attribute &Value, const Part &From) {
  if (Value.Form == DW_FORM_strp) {
    Value.String = &Text.at(Value.Value);
  } else if (Value.Kind == Attribute::Text) {
    Strings::String *&Known = IndexedStrings[From.StringsBase + 4 * Value.Value];
    Value.String = Known = Known ? Known : &Text.at(stringOffset(From, Value.Value));
  } else if (Value.Form == DW_FORM_rnglistx || Value.Form == DW_FORM_loclistx) {
    bool OfRanges = Value.Form == DW_FORM_rnglistx;
    uint64_t Base = OfRanges ? From.RangesBase : From.LocationsBase;
    Value.Value = Base + (OfRanges ? Ranges : Locations)->read(Base + 4 * Value.Value).offset();
  } else if (Value.Name == DW_AT_decl_file || Value.Name == DW_AT_call_file) {
    Value.Kind = Attribute::Source;
    Value.In = From.Table.Files.at(Value.Value);
    if (!Value.In)
      unknown("an entry in no file");
  } else if (Value.Name == DW_AT_decl_line || Value.Name == DW_AT_call_line) {
    Value.Kind = Attribute::Line;
    Value.Value = From.Table.Real->line(Value.Value);
  }
}

void DebugInfo::beginPart(Part &New, const ShardMarks &Shard) {
  Entry &Root = *New.Root;
  auto Base = [&](uint16_t Name) { return Root.find(Name) ? Root.find(Name)->Value : 0; };
  New.StringsBase = Base(DW_AT_str_offsets_base), New.AddressBase = Base(DW_AT_addr_base);
  New.RangesBase = Base(DW_AT_rnglists_base), New.LocationsBase = Base(DW_AT_loclists_base);
  for (Attribute &Value : Root.Attributes)
    interpret(Value, New);
  auto [Producer, Number] = Root.text(DW_AT_producer).rsplit(Mark);
  if (unsigned Own; Root.find(DW_AT_stmt_list) && !Number.getAsInteger(10, Own))
    New.Node = Shard.Nodes.at(Own);
  else
    unknown("a unit that assembly has written");
  for (Attribute &Value : Root.Attributes)
    if (Value.Name == DW_AT_producer)
      Value.String = &Text.intern(Producer);
  New.Table = Tables.read(Base(DW_AT_stmt_list), Root.text(DW_AT_comp_dir), *Shard.Real);
}

} // namespace graphpm::dwarf
