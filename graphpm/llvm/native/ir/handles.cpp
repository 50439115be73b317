// Conversions between Python's objects and LLVM's.
#include "handles.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/AsmParser/Parser.h"
#include "llvm/AsmParser/SlotMapping.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/Support/SourceMgr.h"

using namespace llvm;

namespace graphpm {
namespace {

std::string shown(nb::handle Given) { return nb::cast<std::string>(nb::repr(Given)); }

Constant *integer(nb::handle Given, IntegerType *Ty) {
  auto Digits = nb::cast<std::string>(nb::str(nb::int_(Given)));
  APInt Wide(std::max<unsigned>(4 * Digits.size(), Ty->getBitWidth()) + 1, Digits, 10);
  unsigned Needed = Wide.isNegative() ? Wide.getSignificantBits() : Wide.getActiveBits();
  require(Needed <= Ty->getBitWidth(), Digits + " does not fit in " + text(*Ty));
  return ConstantInt::get(Ty->getContext(), Wide.trunc(Ty->getBitWidth()));
}

/// An integer is rounded once, from all of its digits.
Constant *floating(nb::handle Given, Type *Ty) {
  APFloat Number(Ty->getFltSemantics());
  APFloat::opStatus Status;
  if (bool Lossy; nb::isinstance<nb::float_>(Given)) {
    Number = APFloat(nb::cast<double>(Given));
    Status = Number.convert(Ty->getFltSemantics(), APFloat::rmNearestTiesToEven, &Lossy);
  } else {
    Status = cantFail(
        Number.convertFromString(nb::str(nb::int_(Given)).c_str(), APFloat::rmNearestTiesToEven));
  }
  require(!(Status & APFloat::opOverflow), shown(Given) + " does not fit in " + text(*Ty));
  return ConstantFP::get(Ty, Number);
}

Constant *aggregate(const SessionPtr &S, nb::handle Given, Type *Ty) {
  auto *Struct = dyn_cast<StructType>(Ty);
  auto *Vector = dyn_cast<FixedVectorType>(Ty);
  require(Struct || Vector || Ty->isArrayTy(), "a sequence is no value of " + text(*Ty));
  size_t Count = Struct   ? Struct->getNumElements()
                 : Vector ? Vector->getNumElements()
                          : Ty->getArrayNumElements();
  require(nb::len(Given) == Count,
          text(*Ty) + " has " + Twine(Count) + " elements, not " + Twine(nb::len(Given)));
  std::vector<Constant *> Items;
  for (size_t I = 0; I != Count; ++I)
    Items.push_back(toConstant(S, Given[I], Ty->getContainedType(Struct ? I : 0)));
  return Struct   ? ConstantStruct::get(Struct, Items)
         : Vector ? ConstantVector::get(Items)
                  : ConstantArray::get(cast<ArrayType>(Ty), Items);
}

Value *fromData(const SessionPtr &S, nb::handle Given, Type *Ty) {
  if (!Ty)
    throw Misuse(shown(Given) + " needs a type here: use module.constant(type, value)");
  if (Ty->isMetadataTy()) {
    require(!Given.is_none(), "None is no metadata operand");
    return MetadataAsValue::get(Ty->getContext(), toMetadata(S, Given));
  }
  if (Ty->isTokenTy() && Given.is_none())
    return ConstantTokenNone::get(Ty->getContext());
  if (Ty->isSized() && !Ty->isX86_AMXTy() && nb::isinstance<nb::str>(Given)) {
    if (Given.equal(nb::str("poison")))
      return PoisonValue::get(Ty);
    if (Given.equal(nb::str("undef")))
      return UndefValue::get(Ty);
  }
  require(Ty->isSized() && !Ty->isTargetExtTy() && !Ty->isX86_AMXTy(),
          "there are no constants of " + text(*Ty));
  bool Whole = nb::isinstance<nb::int_>(Given);
  if (Given.is_none())
    return Constant::getNullValue(Ty);
  if (nb::isinstance<nb::list>(Given) || nb::isinstance<nb::tuple>(Given) ||
      nb::isinstance<nb::bytes>(Given))
    return aggregate(S, Given, Ty);
  if (auto *Vector = dyn_cast<VectorType>(Ty); Vector && !nb::isinstance<nb::str>(Given))
    return ConstantVector::getSplat(Vector->getElementCount(),
                                    toConstant(S, Given, Vector->getElementType()));
  if (Whole && Ty->isIntegerTy())
    return integer(Given, cast<IntegerType>(Ty));
  if ((Whole || nb::isinstance<nb::float_>(Given)) && Ty->isFloatingPointTy())
    return floating(Given, Ty);
  throw Misuse(shown(Given) + " is no value of " + text(*Ty));
}

/// Made in place, as a pass that only reads spends most of its time here.
template <typename Kind> nb::object handleOn(const SessionPtr &S, Value *V) {
  static nb::handle Class = nb::type<Kind>();
  nb::object Handle = nb::inst_alloc(Class);
  new (nb::inst_ptr<Kind>(Handle)) Kind(S, V);
  nb::inst_mark_ready(Handle);
  return Handle;
}

} // namespace

ValueRef::ValueRef(ValueRef &&Other)
    : WeakValue(Other.Address, Other.Lasts), S(std::move(Other.S)), Hash(Other.Hash) {
  if (Other.Slot) {
    Slot = std::move(Other.Slot);
  } else {
    S->release(Other);
    S->adopt(*this);
  }
}

ValueRef::~ValueRef() {
  if (S)
    S->release(*this);
}

Value &ValueRef::get() const {
  S->requireOpen();
  Value *V = unlessErased();
  require(V, "this value has been erased");
  if (isa<Instruction, BasicBlock, Argument>(V)) {
    Function *Home = homeOf(*V);
    require(Home, "this value has been erased");
    S->read(*Home);
  }
  return *V;
}

Function *homeOf(Value &V) {
  if (auto *I = dyn_cast<Instruction>(&V))
    return I->getParent() ? I->getFunction() : nullptr;
  if (auto *Block = dyn_cast<BasicBlock>(&V))
    return Block->getParent();
  return isa<Argument>(V) ? cast<Argument>(V).getParent() : nullptr;
}

Value *usableIn(Function &F, Value *V) {
  if (Function *Home = homeOf(*V); Home && Home != &F)
    throw Misuse(brief(*V) + " belongs to '" + Home->getName() + "', and cannot be used in '" +
                 F.getName() + "'");
  return V;
}

nb::object wrap(const SessionPtr &S, Value *V) {
  if (!V)
    return nb::none();
  if (isa<Instruction>(V))
    return handleOn<InstructionRef>(S, V);
  if (isa<BasicBlock>(V))
    return handleOn<BlockRef>(S, V);
  if (isa<Argument>(V))
    return handleOn<ArgumentRef>(S, V);
  if (isa<Function>(V))
    return handleOn<FunctionRef>(S, V);
  if (isa<GlobalVariable>(V))
    return handleOn<VariableRef>(S, V);
  if (isa<GlobalValue>(V))
    return handleOn<GlobalRef>(S, V);
  if (isa<InlineAsm>(V))
    return handleOn<AssemblyRef>(S, V);
  if (isa<MetadataAsValue>(V))
    return handleOn<MetadataOperandRef>(S, V);
  return isa<Constant>(V) ? handleOn<ConstantRef>(S, V) : handleOn<ValueRef>(S, V);
}

nb::object wrap(const SessionPtr &S, Type *Ty) {
  return Ty ? nb::cast(TypeRef{S, Ty}) : nb::none();
}

Type *toType(const SessionPtr &S, nb::handle Given) {
  S->requireOpen();
  if (TypeRef *Known; nb::try_cast(Given, Known) && Known) {
    require(Known->S == S, "this type belongs to another module");
    return Known->Ty;
  }
  std::string Source;
  if (!nb::try_cast(Given, Source))
    throw Misuse("expected a type or its text, not " + shown(Given));
  LLVMContext &Context = S->M.getContext();
  if (Source == "void")
    return Type::getVoidTy(Context);
  // The parser would take a name that it has not been told of for a new, empty struct.
  SlotMapping Names;
  for (StringRef Rest = Source; Rest.contains('%');) {
    Rest = Rest.split('%').second;
    StringRef Name = Rest.consume_front("\"") ? Rest.split('"').first
                                              : Rest.take_front(Rest.find_first_of(" ,]})>"));
    Names.NamedTypes[Name] = StructType::getTypeByName(Context, Name);
    require(Names.NamedTypes[Name], "the module has no type %" + Name);
  }
  SMDiagnostic Problem;
  Type *Ty = parseType(Source, Problem, S->M, &Names);
  require(Ty, "'" + Source + "' is not a type: " + Problem.getMessage());
  return Ty;
}

Value *toValue(const SessionPtr &S, nb::handle Given, Type *Expected) {
  S->requireOpen();
  ValueRef *Known;
  if (!nb::try_cast(Given, Known) || !Known)
    return fromData(S, Given, Expected);
  require(Known->S == S, "this value belongs to another module");
  Value &V = Known->get();
  if (Expected && Expected->isMetadataTy() && isa<Constant>(V))
    return fromData(S, Given, Expected);
  if (Expected && V.getType() != Expected)
    throw Misuse("expected " + text(*Expected) + ", not " + brief(V));
  return &V;
}

bool isWithin(nb::handle Given, const APInt &Least, const APInt &Most) {
  if (nb::isinstance<nb::int_>(Given))
    return toPython(Least, true) <= Given && Given <= toPython(Most, false);
  if (nb::isinstance<nb::list>(Given) || nb::isinstance<nb::tuple>(Given) ||
      nb::isinstance<nb::bytes>(Given))
    for (nb::handle Lane : Given)
      if (!isWithin(Lane, Least, Most))
        return false;
  return true;
}

void requireAsWritten(nb::handle Given, Type *Ty, unsigned Opcode, unsigned Operand, bool Signed) {
  if (!Ty->isIntOrIntVectorTy())
    return;
  unsigned Bits = Ty->getScalarSizeInBits();
  if (Instruction::isShift(Opcode) && Operand == 1)
    require(isWithin(Given, APInt(Bits, 0), APInt(Bits, Bits - 1)),
            text(*Ty) + " cannot be shifted by " + shown(Given));
  else if (Signed ||
           is_contained({Instruction::SDiv, Instruction::SRem, Instruction::AShr}, Opcode) ||
           is_contained<unsigned>(
               {Instruction::SExt, Instruction::SIToFP, Instruction::GetElementPtr}, Opcode))
    require(isWithin(Given, APInt::getSignedMinValue(Bits), APInt::getSignedMaxValue(Bits)),
            shown(Given) + " does not fit in " + text(*Ty) + ", which is read as signed here");
}

Constant *toConstant(const SessionPtr &S, nb::handle Given, Type *Expected) {
  Value *V = toValue(S, Given, Expected);
  if (!isa<Constant>(V))
    throw Misuse(brief(*V) + " is not a constant");
  return cast<Constant>(V);
}

void require(bool Condition, const Twine &Complaint) {
  if (!Condition)
    throw Misuse(Complaint);
}

std::string text(const Type &Ty) {
  std::string Out;
  raw_string_ostream OS(Out);
  Ty.print(OS, /*IsForDebug=*/false, /*NoDetails=*/true);
  return Out;
}

std::string brief(const Value &V) {
  std::string Out;
  raw_string_ostream OS(Out);
  if (auto *I = dyn_cast<Instruction>(&V); I && V.getType()->isVoidTy())
    OS << "void " << I->getOpcodeName();
  else
    V.printAsOperand(OS);
  return Out;
}

nb::object toPython(const APInt &Number, bool Signed) {
  return nb::steal(PyLong_FromString(toString(Number, 10, Signed).c_str(), nullptr, 10));
}

nb::handle recordClass(const char *Name) {
  static nb::handle Home = nb::module_::import_("graphpm.llvm.location").release();
  return Home.attr(Name).ptr();
}

nb::object location(StringRef File, unsigned Line, unsigned Column) {
  static nb::handle Class = recordClass("Location");
  return Class(File.str(), Line, Column);
}

} // namespace graphpm
