#include "join/dwarf/places.h"

#include "compat/api.h"

#include "llvm/DebugInfo/DWARF/LowLevel/DWARFExpression.h"

namespace graphpm::dwarf {

Places::Places(DebugInfo &All) : All(All), Size(All.Of.AddressSize), Modern(All.Of.Version >= 5) {
  Rewrite &Table = All.Addresses;
  DenseMap<uint64_t, uint64_t> Firsts;
  for (Part &Each : All.Parts) {
    if (!Each.AddressBase)
      continue;
    if (!Table.size())
      Table.copy(Table.old(), 0, AddressBase);
    auto [First, Added] = Firsts.try_emplace(Each.AddressBase, (Table.size() - AddressBase) / Size);
    if (Added)
      Table.copy(Table.old(), Each.AddressBase, Table.read(Each.AddressBase - AddressBase).end());
    Each.FirstAddress = First->second;
  }
}

void Places::finish() {
  for (Rewrite *Each : {&All.Addresses, All.Ranges.get(), All.Locations.get()})
    if (Modern && Each->size())
      Each->close(4);
}

void Places::copyExpression(Rewrite &Out, const Section &From, uint64_t Begin, uint64_t End,
                            const Part &Of, unsigned LengthSize) {
  struct Change {
    uint64_t Begin, End, Operand;
  };
  SmallVector<Change> Changes;
  uint64_t Length = End - Begin, Next = Begin;
  StringRef Code = StringRef(From.Data).slice(Begin, End);
  constexpr char Leaning[] = {char(DW_OP_addrx), char(DW_OP_constx), char(DW_OP_convert), 0};
  bool Branches = false;
  if (Code.find_first_of(Leaning) != Code.npos)
    for (auto &Step : DWARFExpression(compat::littleEndianReader(Code, Size), Size, DWARF32)) {
      if (Step.isError())
        unknown("an expression that LLVM cannot read");
      uint64_t Operand = std::exchange(Next, Begin + Step.getEndOffset()) + 1;
      Branches |= Step.getCode() == DW_OP_bra || Step.getCode() == DW_OP_skip;
      if (Step.getCode() == DW_OP_addrx || Step.getCode() == DW_OP_constx) {
        Changes.push_back({Operand, Next, Of.FirstAddress + Step.getRawOperand(0)});
      } else if (Step.getCode() == DW_OP_convert && Step.getRawOperand(0)) {
        Entry &Type = *All.at(Of.Start + Step.getRawOperand(0)).Same;
        Changes.push_back({Operand, Next, Type.Offset - Type.In->Start});
      }
    }
  for (Change &Each : Changes)
    Length += getULEB128Size(Each.Operand) - (Each.End - Each.Begin);
  if (Branches && !Changes.empty())
    unknown("an expression that branches over an address");

  LengthSize ? Out.number(Length, LengthSize) : Out.uleb(Length);
  for (Change &Each : Changes) {
    Out.copy(From, std::exchange(Begin, Each.End), Each.Begin);
    Out.uleb(Each.Operand);
  }
  Out.copy(From, Begin, End);
}

/// Lists are found by their offsets, so the header has no table of them.
Rewrite &Places::open(Rewrite &Lists) {
  if (Modern && !Lists.size())
    Lists.open(), Lists.number(5, 2), Lists.number(Size, 2), Lists.number(0, 4);
  return Lists;
}

void Places::end(Rewrite &Lists) {
  Lists.number(0, Modern ? 1 : Size);
  Lists.number(0, Modern ? 0 : Size);
}

void Places::write(Rewrite &Lists, Address Value, int64_t Beyond) {
  if (Value.By)
    Lists.address(Value.By->Type, Value.By->To, Value.Addend + Beyond);
  else
    Lists.number(0, Size);
}

static Address baseOf(DebugInfo &All, const Part &Of) {
  const Attribute *Start = Of.Root->find(DW_AT_low_pc);
  return Start ? All.address(Of, *Start) : Address();
}

/// DWARF 5. The two kinds of list number their entries alike, but for DW_LLE_default_location.
void Places::copyEntries(Rewrite &Lists, uint64_t Offset, const Part &Of) {
  bool Located = &Lists == All.Locations.get(), Based = false;
  Reader In = Lists.read(Offset);
  auto Index = [&] { Lists.uleb(Of.FirstAddress + In.uleb()); };
  auto Copy = [&](unsigned Addresses, unsigned Numbers) {
    uint64_t Begin = In.At;
    for (In.bytes(Addresses * Size); Numbers; --Numbers)
      In.uleb();
    Lists.copy(In.In, Begin, In.At);
  };
  while (uint64_t Code = In.number(1)) {
    uint64_t Kind = Code - (Located && Code > DW_LLE_default_location);
    bool IsBase = Kind == DW_RLE_base_addressx || Kind == DW_RLE_base_address;
    if (Reader Peek = In; !Located && Kind == DW_RLE_startx_length) {
      Attribute Start{0, 0, Attribute::AddressIndex, 0, 0, {Peek.uleb()}};
      if (All.address(Of, Start).isDead()) {
        In.uleb(), In.uleb();
        continue;
      }
    }
    if (Kind == DW_RLE_offset_pair && !Based && baseOf(All, Of).By) {
      Lists.number(DW_RLE_base_addressx, 1);
      Lists.uleb(Of.FirstAddress + Of.Root->find(DW_AT_low_pc)->Value);
    }
    Based |= IsBase || Kind == DW_RLE_offset_pair;
    Lists.number(Code, 1);
    if (Kind > DW_RLE_start_length || (Located && Code == DW_LLE_default_location))
      unknown("another kind of entry in a list");
    else if (Kind == DW_RLE_base_addressx)
      Index();
    else if (Kind == DW_RLE_startx_endx)
      Index(), Index();
    else if (Kind == DW_RLE_startx_length)
      Index(), Copy(0, 1);
    else if (Kind == DW_RLE_offset_pair)
      Copy(0, 2);
    else
      Copy(Kind == DW_RLE_start_end ? 2 : 1, Kind == DW_RLE_start_length);
    if (Located && !IsBase) {
      uint64_t Length = In.bytes(In.uleb()).size();
      copyExpression(Lists, In.In, In.At - Length, In.At, Of);
    }
  }
}

/// DWARF 4. Another list's entries may follow, so the base address is left as it was found.
void Places::copyPairs(Rewrite &Lists, uint64_t Offset, const Part &Of) {
  uint64_t SetsBase = maxUIntN(8 * Size);
  Address Base = baseOf(All, Of);
  bool Based = Base.By, Located = &Lists == All.Locations.get();
  if (Based)
    Lists.number(SetsBase, Size), write(Lists, Base);
  for (Reader In = Lists.read(Offset);;) {
    uint64_t Begin = In.At, First = In.number(Size), Second = In.number(Size);
    if (!First && !Second && In.In.relocationsIn(Begin, In.At).empty())
      break;
    if (!Located && First != SetsBase &&
        any_of(In.In.relocationsIn(Begin, In.At), [](auto &By) { return Address{&By}.isDead(); }))
      continue;
    Lists.copy(In.In, Begin, In.At);
    Based |= First == SetsBase;
    if (Located && First != SetsBase) {
      uint64_t Length = In.bytes(In.number(2)).size();
      copyExpression(Lists, In.In, In.At - Length, In.At, Of, 2);
    }
  }
  if (Based && Of.Root->find(DW_AT_ranges) && Of.Root->find(DW_AT_ranges)->Value == Offset)
    Lists.number(SetsBase, Size), write(Lists, {});
}

uint64_t Places::copyList(const Attribute &List, const Part &Of) {
  Rewrite &Lists = open(List.Name == DW_AT_ranges ? *All.Ranges : *All.Locations);
  uint64_t Offset = Lists.size();
  Modern ? copyEntries(Lists, List.Value, Of) : copyPairs(Lists, List.Value, Of);
  end(Lists);
  return Offset;
}

uint64_t Places::writeRanges(const Unit &Of) {
  Rewrite &Lists = open(*All.Ranges);
  uint64_t Offset = Lists.size();
  for (const Part *Each : Of.Parts)
    if (const Attribute *List = Each->Root->find(DW_AT_ranges)) {
      Modern ? copyEntries(Lists, List->Value, *Each) : copyPairs(Lists, List->Value, *Each);
    } else if (const Attribute *Length = Each->Root->find(DW_AT_high_pc)) {
      Address Start = baseOf(All, *Each);
      if (Start.isDead())
        continue;
      Lists.number(DW_RLE_start_end, Modern);
      write(Lists, Start);
      // Where the linker may shorten the code, a relocation gives its end.
      ArrayRef<Relocation> End = All.Info.old().relocationsIn(Length->Begin, Length->End);
      if (End.empty())
        write(Lists, Start, Length->Value);
      else
        Lists.address(Start.By->Type, End[0].To, End[0].Addend);
    }
  end(Lists);
  return Offset;
}

} // namespace graphpm::dwarf
