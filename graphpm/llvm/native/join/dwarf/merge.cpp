#include "join/dwarf/places.h"
#include "join/dwarf/variables.h"
#include "parts/shard.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Module.h"

namespace graphpm::dwarf {
namespace {

/// Writes the merged units, and with them all that they refer to.
class UnitWriter {
public:
  explicit UnitWriter(DebugInfo &All)
      : All(All), Info(All.Info), Where(All), AddressRanges(All.Of, ".debug_aranges"),
        Modern(All.Of.Version >= 5) {}

  void run() {
    if (Modern)
      beginStringOffsets();
    for (auto &[Node, Each] : All.Units)
      write(Each);
    for (auto [At, Target, Base] : References)
      if (Base)
        Info.patch(At, Target->Offset - *Base);
      else
        Info.patchOffset(At, Info, Target->Offset);
    All.Abbreviations.number(0, 1);
    if (Modern)
      All.StringOffsets.close(4);
    Where.finish();
    if (AddressRanges.existed())
      writeAddressRanges();
    commit({&Info, &All.Abbreviations, &All.StringOffsets, &All.Addresses, &All.Text,
            &All.Tables.Table, &All.Tables.Names, All.Ranges.get(), All.Locations.get(),
            &AddressRanges});
  }

private:
  static constexpr uint64_t StringsBase = 8;

  static bool hasMacros(const Part *Each) {
    return Each->Root->find(DW_AT_macros) || Each->Root->find(DW_AT_macro_info) ||
           Each->Root->find(DW_AT_GNU_macros);
  }

  /// Macros are not rewritten. One shard has them all, and its strings and files keep their
  /// numbers.
  void beginStringOffsets() {
    Rewrite &Table = All.StringOffsets;
    Table.open(), Table.number(5, 4);
    auto Holder = find_if(All.Parts, [](Part &Each) { return hasMacros(&Each); });
    if (Holder == All.Parts.end())
      return;
    uint64_t End = Table.read(Holder->StringsBase - StringsBase).end();
    for (uint64_t Index = 0; Holder->StringsBase + 4 * Index != End; ++Index) {
      StringRef Text = All.Text.at(All.stringOffset(*Holder, Index)).first();
      bool IsMark = Text.rtrim("0123456789").ends_with(Mark) || Text.starts_with(VariableMark);
      list(All.Text.intern(IsMark || Text.starts_with(DirectMark) ? "" : Text));
    }
  }

  void list(Strings::String &Each) {
    Each.second.Index = (All.StringOffsets.size() - StringsBase) / 4;
    All.StringOffsets.offset(All.Text, All.Text.keep(Each));
  }

  void write(Unit &Each) {
    auto Holder = find_if(Each.Parts, hasMacros);
    const Part &Main = **(Holder == Each.Parts.end() ? Each.Parts.begin() : Holder);
    Each.Table = All.Tables.begin(Main.Table, Main.Root->text(DW_AT_comp_dir));
    for (Part *One : Each.Parts)
      Each.Table.add(One->Table);

    Each.Start = Info.size();
    uint64_t Opened = Info.open();
    Info.number(All.Of.Version, 2);
    Info.number(DW_UT_compile | All.Of.AddressSize << 8, Modern ? 2 : 0);
    Info.offset(All.Abbreviations, 0);
    Info.number(All.Of.AddressSize, !Modern);
    uint64_t Statements = writeRoot(Each, Main);
    // An expression has the offsets of these in it, so they must be known by then.
    std::stable_partition(Each.Root.Kept.begin(), Each.Root.Kept.end(), [](Entry *One) {
      return One->Tag == DW_TAG_base_type && One->text(DW_AT_name).starts_with("DW_ATE_");
    });
    for (Entry *Child : Each.Root.Kept)
      write(*Child, Each);
    Info.number(0, !Each.Root.Kept.empty());
    Info.close(Opened);

    uint64_t Table = All.Tables.write(Each.Table);
    Info.patchOffset(Statements, All.Tables.Table, Table);
    for (Part *One : Each.Parts)
      NewTables[One->Table.Start] = Table;
  }

  using Form = std::pair<const Attribute *, uint16_t>;

  /// Returns where the offset of the line table is to go.
  uint64_t writeRoot(Unit &Each, const Part &Main) {
    SmallVector<Form, 16> Forms;
    for (const Attribute &Value : Main.Root->Attributes)
      if (!is_contained({DW_AT_stmt_list, DW_AT_low_pc, DW_AT_high_pc, DW_AT_ranges,
                         DW_AT_str_offsets_base, DW_AT_addr_base, DW_AT_rnglists_base,
                         DW_AT_loclists_base},
                        Value.Name))
        Forms.emplace_back(&Value, formOf(Value, Each));
    size_t Copied = Forms.size();
    std::deque<Attribute> Own;
    auto Add = [&](uint16_t Name, bool Wanted, uint16_t In = DW_FORM_sec_offset) {
      if (Wanted)
        Forms.emplace_back(&Own.emplace_back(Attribute{Name}), In);
    };
    bool Code = any_of(Each.Parts, [](Part *One) { return One->Root->find(DW_AT_low_pc); });
    Add(DW_AT_str_offsets_base, Modern), Add(DW_AT_addr_base, All.Addresses.size());
    Add(DW_AT_low_pc, Code, DW_FORM_addr), Add(DW_AT_ranges, Code), Add(DW_AT_stmt_list, true);

    abbreviate(Main.Root->Tag, !Each.Root.Kept.empty(), Forms);
    for (auto [Value, In] : ArrayRef(Forms).take_front(Copied))
      write(*Value, In, Main, Each);
    if (Modern)
      Info.offset(All.StringOffsets, StringsBase);
    if (All.Addresses.size())
      Info.offset(All.Addresses, Places::AddressBase);
    if (Code)
      Info.number(0, All.Of.AddressSize), Info.offset(*All.Ranges, Where.writeRanges(Each));
    return Info.open() - 4;
  }

  void write(Entry &Each, Unit &In) {
    Each.Offset = Info.size();
    SmallVector<Form, 16> Forms;
    for (const Attribute &Value : Each.Attributes)
      if (Value.Kind != Attribute::Reference || Value.Target->Same)
        Forms.emplace_back(&Value, formOf(Value, In));
    abbreviate(Each.Tag, !Each.Kept.empty(), Forms);
    for (auto [Value, Chosen] : Forms)
      write(*Value, Chosen, *Each.From, In);
    for (Entry *Child : Each.Kept)
      write(*Child, In);
    Info.number(0, !Each.Kept.empty());
  }

  uint16_t formOf(const Attribute &Value, Unit &In) {
    switch (Value.Kind) {
    case Attribute::Text:
      if (!Modern)
        return DW_FORM_strp;
      if (Value.String->second.Index == UINT32_MAX)
        list(*Value.String);
      return DW_FORM_strx1 + Log2_32(Value.String->second.Index | 1) / 8;
    case Attribute::Reference:
      return Value.Target->Same->In == &In ? DW_FORM_ref4 : DW_FORM_ref_addr;
    case Attribute::Source:
      return All.Tables.number(Value.In, In.Table) < 256 ? DW_FORM_data1 : DW_FORM_udata;
    case Attribute::Line:
      return isUInt<8>(Value.Value)    ? DW_FORM_data1
             : isUInt<16>(Value.Value) ? DW_FORM_data2
                                       : DW_FORM_data4;
    case Attribute::List:
      return DW_FORM_sec_offset;
    default:
      return Value.Form;
    }
  }

  void write(const Attribute &Value, uint16_t Chosen, const Part &From, Unit &In) {
    switch (Value.Kind) {
    case Attribute::Text:
      return Modern ? Info.number(Value.String->second.Index, 1 + Chosen - DW_FORM_strx1)
                    : Info.offset(All.Text, All.Text.keep(*Value.String));
    case Attribute::Reference:
      References.push_back({Info.open() - 4, Value.Target->Same,
                            Chosen == DW_FORM_ref4 ? std::optional(In.Start) : std::nullopt});
      return;
    case Attribute::Source:
      return Chosen == DW_FORM_data1 ? Info.number(All.Tables.number(Value.In, In.Table), 1)
                                     : Info.uleb(All.Tables.number(Value.In, In.Table));
    case Attribute::Line:
      return Info.number(Value.Value, *getFixedFormByteSize(llvm::dwarf::Form(Chosen), {}));
    case Attribute::Expression:
      return Where.copyExpression(Info, Info.old(), Value.Begin, Value.End, From);
    case Attribute::New:
      if (Chosen == DW_FORM_exprloc)
        return Where.copyExpression(Info, *Value.Encoded, 0, Value.Encoded->Data.size(), From);
      return Info.bytes(Value.Encoded->Data);
    case Attribute::AddressIndex:
      return Info.uleb(From.FirstAddress + Value.Value);
    case Attribute::List:
      return Info.offset(Value.Name == DW_AT_ranges ? *All.Ranges : *All.Locations,
                         Where.copyList(Value, From));
    case Attribute::Plain:
      if (Value.End - Value.Begin < 4) // Most are, and are too short to have a relocation.
        return Info.bytes(StringRef(Info.old().Data).slice(Value.Begin, Value.End));
      return Info.copy(Info.old(), Value.Begin, Value.End);
    }
  }

  void abbreviate(uint16_t Tag, bool HasChildren, ArrayRef<Form> Forms) {
    SmallString<64> Shape;
    raw_svector_ostream OS(Shape);
    encodeULEB128(Tag, OS), encodeULEB128(HasChildren, OS);
    for (auto [Value, Chosen] : Forms) {
      encodeULEB128(Value->Name, OS), encodeULEB128(Chosen, OS);
      if (Chosen == DW_FORM_implicit_const)
        encodeSLEB128(Value->Value, OS);
    }
    auto [Code, Added] = Codes.try_emplace(Shape, Codes.size() + 1);
    if (Rewrite &Table = All.Abbreviations; Added)
      Table.uleb(Code->second), Table.bytes(Shape), Table.number(0, 2);
    Info.uleb(Code->second);
  }

  void writeAddressRanges() {
    uint64_t Pair = 2 * All.Of.AddressSize, Header = 16;
    DenseMap<uint64_t, std::pair<uint64_t, uint64_t>> Pairs; // By the part's offset.
    for (Reader In = AddressRanges.read(0); In.At < In.In.Data.size();) {
      uint64_t Start = In.At, End = In.end();
      In.number(2);
      Pairs[In.offset()] = {Start + Header, End - Pair};
      In.At = End;
    }
    for (auto &[Node, Each] : All.Units) {
      if (none_of(Each.Parts, [&](Part *One) { return Pairs.contains(One->Start); }))
        continue;
      uint64_t Opened = AddressRanges.open();
      AddressRanges.number(2, 2), AddressRanges.offset(Info, Each.Start);
      AddressRanges.number(All.Of.AddressSize, 6);
      for (Part *One : Each.Parts) {
        auto [Begin, End] = Pairs.lookup(One->Start);
        AddressRanges.copy(AddressRanges.old(), Begin, End);
      }
      AddressRanges.bytes(std::string(Pair, '\0'));
      AddressRanges.close(Opened);
    }
  }

  /// Of all the other sections, only the macros' may lead into one that has been rewritten.
  void commit(ArrayRef<Rewrite *> Rewritten) {
    auto IsRewritten = [&](const Section *Each) {
      return Each && !(Each->Header.sh_flags & ELF::SHF_ALLOC) &&
             any_of(Rewritten, [&](Rewrite *One) { return One->is(Each); });
    };
    for (Section &Other : All.Of.Object.Sections)
      if (!IsRewritten(&Other))
        for (Relocation &Each : Other.Relocations)
          if (Each.To && IsRewritten(Each.To->Home))
            follow(Other, Each);
    for (elf::Symbol &Each : All.Of.Object.Symbols)
      Each.Dropped |= IsRewritten(Each.Home) && &Each != Each.Home->Start;
    for (Rewrite *Each : Rewritten)
      Each->commit();
  }

  void follow(Section &From, Relocation &Each) {
    if (From.Name != ".debug_macro")
      unknown("the section " + From.Name);
    uint64_t Old = Reader(From, Each.Offset).offset();
    uint32_t New = All.Text.is(Each.To->Home) ? All.Text.keep(All.Text.at(Old)) : NewTables[Old];
    Each.To = All.Of.Object.startOf(*Each.To->Home);
    if (All.Of.Object.hasAddends())
      Each.Addend = New;
    else
      support::endian::write32le(&From.Data[Each.Offset], New);
  }

  struct Reference {
    uint64_t At;
    Entry *Target;
    std::optional<uint64_t> Base; // If it is within its unit.
  };

  DebugInfo &All;
  Rewrite &Info;
  Places Where;
  Rewrite AddressRanges;
  bool Modern; // DWARF 5.
  StringMap<unsigned> Codes;
  std::vector<Reference> References;
  DenseMap<uint64_t, uint32_t> NewTables;
};

// LLVM has no setters for these.
constexpr unsigned ProducerOperand = 1, AnnotationsOperand = 15;

} // namespace

void markNodes(Module &Shard) {
  NamedMDNode *List = Shard.getNamedMetadata(Mark);
  if (!List)
    return;
  LLVMContext &Context = Shard.getContext();
  for (auto [Number, Node] : enumerate(to_vector(List->operands())))
    if (auto *Unit = dyn_cast<DICompileUnit>(Node)) {
      std::string Marked = (Unit->getProducer() + Mark + Twine(Number)).str();
      Unit->replaceOperandWith(ProducerOperand, MDString::get(Context, Marked));
    } else {
      auto *Value = ConstantAsMetadata::get(ConstantInt::get(Context, APInt(32, Number)));
      SmallVector<Metadata *> Notes{MDTuple::get(Context, {MDString::get(Context, Mark), Value})};
      append_range(Notes, cast<DICompositeType>(Node)->getAnnotations());
      Node->replaceOperandWith(AnnotationsOperand, MDTuple::get(Context, Notes));
    }
  List->eraseFromParent();
  markVariables(Shard);
}

void merge(elf::Object &Joined, ArrayRef<ShardMarks> Shards, SymbolLookup Lookup) {
  DebugInfo All(Joined, Shards);
  replaceDeadLocations(All);
  unify(All, Lookup);
  UnitWriter(All).run();
}

} // namespace graphpm::dwarf
