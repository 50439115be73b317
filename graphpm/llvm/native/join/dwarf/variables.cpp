#include "join/dwarf/variables.h"

#include "compat/api.h"
#include "join/dwarf/entries.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/DebugInfo/DWARF/LowLevel/DWARFExpression.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Module.h"

namespace graphpm::dwarf {
namespace {

constexpr uint64_t LargestValue = 32; // In bytes. LLVM folds no wider load.

void annotate(DIGlobalVariable &Variable, const Twine &Detail) {
  constexpr unsigned Annotations = 8; // LLVM has no setter for this operand.
  LLVMContext &Context = Variable.getContext();
  Metadata *Note = MDTuple::get(Context, {MDString::get(Context, (VariableMark + Detail).str()),
                                          ConstantAsMetadata::get(ConstantInt::getTrue(Context))});
  SmallVector<Metadata *> Notes(Variable.getAnnotations().begin(), Variable.getAnnotations().end());
  Notes.push_back(Note);
  Variable.replaceOperandWith(Annotations, MDTuple::get(Context, Notes));
}

/// What a debugger would read of `Storage` through `Description`, before the program starts.
std::optional<APInt> initialValue(GlobalVariable &Storage,
                                  const DIGlobalVariableExpression &Description) {
  const DIExpression &Steps = *Description.getExpression();
  auto Piece = Steps.getFragmentInfo();
  uint64_t Bits =
      Piece ? Piece->SizeInBits : Description.getVariable()->getSizeInBits().value_or(0);
  if (!Bits || Bits % 8 || Bits > 8 * LargestValue || (Piece && Piece->OffsetInBits % 8))
    return std::nullopt;
  const DataLayout &Layout = Storage.getDataLayout();
  Constant *Initializer = Storage.getInitializer();
  if (Steps.getNumElements() == (Piece ? 3 : 0)) {
    if (Bits > Layout.getTypeAllocSizeInBits(Storage.getValueType()))
      return std::nullopt;
    auto *Loaded = dyn_cast_or_null<ConstantInt>(ConstantFoldLoadFromConst(
        Initializer, Type::getIntNTy(Storage.getContext(), Bits), Layout));
    return Loaded ? std::optional(Loaded->getValue()) : std::nullopt;
  }
  // globalopt shrinks a variable with two values to a flag, and describes it as flag * a + b.
  auto *Flag = dyn_cast<ConstantInt>(Initializer);
  ArrayRef<uint64_t> Code = Steps.getElements().drop_back(Piece ? 3 : 0);
  if (!Flag || Flag->getBitWidth() != 1 || Code.size() != 9 ||
      !equal(Code, ArrayRef<uint64_t>({DW_OP_deref_size, Code[1], DW_OP_constu, Code[3], DW_OP_mul,
                                       DW_OP_constu, Code[6], DW_OP_plus, DW_OP_stack_value})))
    return std::nullopt;
  return APInt(64, Flag->getZExtValue() * Code[3] + Code[6]).zextOrTrunc(Bits);
}

void markValue(GlobalVariable &Storage) {
  SmallVector<DIGlobalVariableExpression *> Descriptions;
  if (Storage.hasDefinitiveInitializer() && !Storage.isDeclarationForLinker())
    Storage.getDebugInfo(Descriptions);
  for (DIGlobalVariableExpression *Each : Descriptions) {
    if (Each->getVariable()->getName().empty()) // A string literal.
      continue;
    auto Value = initialValue(Storage, *Each);
    if (!Value)
      continue;
    SmallVector<uint8_t, LargestValue> Data;
    for (unsigned Bit = 0; Bit != Value->getBitWidth(); Bit += 8)
      Data.push_back(Value->extractBitsAsZExtValue(8, Bit));
    auto Piece = Each->getExpression()->getFragmentInfo();
    annotate(*Each->getVariable(), Twine(Storage.isConstant() ? " constant " : " initial ") +
                                       (Piece ? utostr(Piece->OffsetInBits / 8) : "all") + " " +
                                       toHex(Data));
  }
}

/// Some bytes of a variable: where they are, or else what they are.
struct Piece {
  static constexpr uint64_t Whole = UINT32_MAX;

  uint64_t Offset = 0, Size = Whole;
  uint64_t Begin = 0, End = 0; // Of the operations that locate it, in the old .debug_info.
  bool Dead = false;
  std::string Value;

  bool overlaps(const Piece &Other) const {
    return Offset < Other.Offset + Other.Size && Other.Offset < Offset + Size;
  }
};

class DeadLocations {
public:
  explicit DeadLocations(DebugInfo &All) : All(All), Info(All.Info.old()) {}

  void replace(Entry &Variable) {
    const Attribute *Location = Variable.find(DW_AT_location);
    if (Location ? Location->Kind != Attribute::Expression : !!Variable.find(DW_AT_const_value))
      return;
    SmallVector<Piece, 2> Old, New;
    if (Location)
      Old = piecesOf(*Location, *Variable.From);
    copy_if(Old, std::back_inserter(New), [](const Piece &Each) { return !Each.Dead; });
    size_t Live = New.size();
    for (Entry &Note : Variable.children()) {
      SmallVector<StringRef, 4> Words;
      if (Note.Omitted && Note.Tag == DW_TAG_LLVM_annotation)
        Note.text(DW_AT_name).split(Words, ' ');
      if (Words.size() != 4)
        continue;
      Piece Marked;
      Marked.Value = fromHex(Words[3]);
      if (to_integer(Words[2], Marked.Offset))
        Marked.Size = Marked.Value.size();
      auto Overlaps = [&](const Piece &Each) { return Each.overlaps(Marked); };
      // Only a dead address proves that nothing writes to it.
      if (none_of(New, Overlaps) && (Words[1] == "constant" || any_of(Old, Overlaps)))
        New.push_back(Marked);
    }
    if (Live == Old.size() && Live == New.size())
      return;
    // An empty piece is optimized out. gdb takes a missing last one for a pointer of its own
    // making.
    if (!New.empty() && !Old.empty() &&
        none_of(New, [&](const Piece &Each) { return Each.overlaps(Old.back()); }))
      New.push_back({Old.back().Offset, Old.back().Size});
    describe(Variable, New);
  }

private:
  /// The pieces that have a location. Those of bits are taken for one, which is dead if any is.
  SmallVector<Piece, 2> piecesOf(const Attribute &Location, const Part &From) {
    StringRef Code = StringRef(Info.Data).slice(Location.Begin, Location.End);
    unsigned Size = All.Of.AddressSize;
    auto AsOne = [&](bool Dead) -> SmallVector<Piece, 2> {
      return {Piece{0, Piece::Whole, Location.Begin, Location.End, Dead}};
    };
    if (Code.empty() || (Code[0] >= char(DW_OP_reg0) && Code[0] <= char(DW_OP_breg31)) ||
        Code[0] == char(DW_OP_fbreg)) // Most variables are a function's own.
      return AsOne(false);
    SmallVector<Piece, 2> Pieces;
    Piece Next{0, Piece::Whole, Location.Begin, Location.Begin};
    bool InBytes = true, AnyDead = false;
    for (auto &Step : DWARFExpression(compat::littleEndianReader(Code, Size), Size, DWARF32)) {
      if (Step.isError())
        return AsOne(AnyDead);
      uint64_t End = Location.Begin + Step.getEndOffset();
      if (Step.getCode() == DW_OP_piece) {
        Next.Size = Step.getRawOperand(0);
        if (Next.Begin != Next.End)
          Pieces.push_back(Next);
        Next = {Next.Offset + Next.Size, Piece::Whole, End, End};
        continue;
      }
      InBytes &= Step.getCode() != DW_OP_bit_piece;
      Attribute Operand{0, 0, Attribute::Plain, uint32_t(Next.End + 1)};
      if (Step.getCode() == DW_OP_addrx || Step.getCode() == DW_OP_constx)
        Operand.Kind = Attribute::AddressIndex, Operand.Value = Step.getRawOperand(0);
      if (Operand.Kind == Attribute::AddressIndex || Operand.Begin + Size == End)
        AnyDead |= Next.Dead |= isDead(All.address(From, Operand));
      Next.End = End;
    }
    if (!InBytes)
      return AsOne(AnyDead);
    if (Next.Begin != Next.End)
      Pieces.push_back(Next);
    return Pieces;
  }

  /// Constants share mergeable sections, of which `--gc-sections` keeps only what is used.
  bool isDead(Address Storage) {
    if (Storage.isDead())
      return true;
    const elf::Symbol *To = Storage.By ? Storage.By->To : nullptr;
    if (!To || !isMergeable(*To))
      return false;
    if (!Used)
      findUses();
    uint64_t Offset = To->Entry.st_value + Storage.Addend;
    return !Used->contains({To->Home, Offset}) && !Used->contains({To->Home, Anywhere});
  }

  static bool isMergeable(const elf::Symbol &Each) {
    return Each.Home && (Each.Home->Header.sh_flags & ELF::SHF_MERGE);
  }

  void findUses() {
    Used.emplace();
    for (const elf::Symbol &Each : All.Of.Object.Symbols)
      if (isMergeable(Each) && !Each.isLocal())
        Used->insert({Each.Home, Each.Entry.st_value});
    for (const Section &User : All.Of.Object.Sections) {
      if (!(User.Header.sh_flags & ELF::SHF_ALLOC))
        continue;
      for (const Relocation &Each : User.Relocations) {
        if (!Each.To || !isMergeable(*Each.To))
          continue;
        uint64_t Offset = Each.To->Entry.st_value;
        if (Each.To == Each.To->Home->Start)
          Offset = All.Of.Object.hasAddends() ? Each.Addend : Anywhere;
        Used->insert({Each.To->Home, Offset});
      }
    }
  }

  void describe(Entry &Variable, MutableArrayRef<Piece> Pieces) {
    SmallVector<Attribute> Attributes;
    copy_if(Variable.Attributes, std::back_inserter(Attributes),
            [](const Attribute &Each) { return Each.Name != DW_AT_location; });
    if (Pieces.size() == 1 && Pieces[0].Size == Piece::Whole)
      Attributes.push_back(constant(Pieces[0].Value));
    else if (!Pieces.empty())
      Attributes.push_back(composite(Pieces));
    Variable.Attributes = ArrayRef(Attributes).copy(All.Memory);
  }

  Attribute constant(StringRef Value) {
    Section &Encoded = All.NewValues.emplace_back();
    raw_string_ostream OS(Encoded.Data);
    Attribute Made{DW_AT_const_value, DW_FORM_udata, Attribute::New};
    if (support::ulittle64_t Number(0); Value.size() <= sizeof Number) {
      memcpy(&Number, Value.data(), Value.size());
      encodeULEB128(Number, OS);
    } else {
      Made.Form = DW_FORM_block1;
      OS << char(Value.size()) << Value;
    }
    Made.Encoded = &Encoded;
    return Made;
  }

  Attribute composite(MutableArrayRef<Piece> Pieces) {
    Section &Encoded = All.NewValues.emplace_back();
    raw_string_ostream OS(Encoded.Data);
    auto EndPiece = [&](uint64_t Size) { OS << char(DW_OP_piece), encodeULEB128(Size, OS); };
    sort(Pieces, [](const Piece &A, const Piece &B) { return A.Offset < B.Offset; });
    uint64_t Described = 0;
    for (const Piece &Each : Pieces) {
      if (Each.Offset > Described)
        EndPiece(Each.Offset - Described);
      for (Relocation Moved : Info.relocationsIn(Each.Begin, Each.End)) {
        Moved.Offset += Encoded.Data.size() - Each.Begin;
        Encoded.Relocations.push_back(Moved);
      }
      OS << StringRef(Info.Data).slice(Each.Begin, Each.End);
      if (!Each.Value.empty())
        OS << char(DW_OP_implicit_value) << char(Each.Size) << Each.Value;
      EndPiece(Each.Size);
      Described = Each.Offset + Each.Size;
    }
    Attribute Made{DW_AT_location, DW_FORM_exprloc, Attribute::New};
    Made.Encoded = &Encoded;
    return Made;
  }

  static constexpr uint64_t Anywhere = UINT64_MAX / 2;

  DebugInfo &All;
  const Section &Info;
  std::optional<DenseSet<std::pair<const Section *, uint64_t>>> Used; // Of mergeable sections.
};

} // namespace

void markConstants(Module &Region) {
  for (GlobalVariable &Each : Region.globals())
    if (Each.isConstant() && Each.hasMetadata())
      markValue(Each);
}

void markVariables(Module &Shard) {
  for (GlobalVariable &Each : Shard.globals())
    if (Each.hasLocalLinkage() && Each.hasMetadata())
      markValue(Each);
  for (DIGlobalVariable *Each : compat::describedStatics(Shard))
    annotate(*Each, "");
}

void replaceDeadLocations(DebugInfo &All) {
  DeadLocations Locations(All);
  for (Entry &Each : All.Entries)
    if (Each.Tag == DW_TAG_variable || Each.Tag == DW_TAG_template_value_parameter)
      Locations.replace(Each);
}

} // namespace graphpm::dwarf
