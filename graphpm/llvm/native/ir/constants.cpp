// Constants: plain data, and expressions over the addresses of symbols.
#include "utilities.h"

#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/Operator.h"

using namespace llvm;

namespace graphpm {
namespace {

nb::list elementsOf(const ConstantRef &Self) {
  Type *Ty = Self->getType();
  size_t Count = Ty->isVectorTy() ? cast<FixedVectorType>(Ty)->getNumElements() : SIZE_MAX;
  nb::list Elements;
  for (unsigned I = 0; Constant *Element = I < Count ? Self->getAggregateElement(I) : nullptr; ++I)
    Elements.append(wrap(Self.S, Element));
  return Elements;
}

nb::object dataOf(const ConstantRef &Self) {
  Constant &C = *Self;
  Type *Ty = C.getType();
  if (auto *Integer = dyn_cast<ConstantInt>(&C); Integer && Ty->isIntegerTy())
    return toPython(Integer->getValue(), /*Signed=*/Integer->getBitWidth() > 1);
  if (auto *Float = dyn_cast<ConstantFP>(&C); Float && Ty->isFloatingPointTy()) {
    APFloat Number = Float->getValue();
    bool Inexact;
    Number.convert(APFloat::IEEEdouble(), APFloat::rmNearestTiesToEven, &Inexact);
    return nb::float_(Number.convertToDouble());
  }
  if (auto *Data = dyn_cast<ConstantDataSequential>(&C); Data && Data->isString())
    return nb::cast(Bytes{Data->getAsString().str()});
  if (isa<UndefValue, ConstantExpr>(C) || !(Ty->isAggregateType() || isa<FixedVectorType>(Ty)))
    return nb::none();
  if (Ty->isArrayTy() && Ty->getArrayElementType()->isIntegerTy(8) && C.isNullValue())
    return nb::cast(Bytes{std::string(Ty->getArrayNumElements(), '\0')});
  return elementsOf(Self);
}

const char *opcodeOf(const ConstantRef &Self) {
  Constant &C = *Self;
  return isa<ConstantExpr>(C)         ? cast<ConstantExpr>(C).getOpcodeName()
         : isa<BlockAddress>(C)       ? "blockaddress"
         : isa<DSOLocalEquivalent>(C) ? "dso_local_equivalent"
         : isa<NoCFIValue>(C)         ? "no_cfi"
         : isa<ConstantPtrAuth>(C)    ? "ptrauth"
                                      : "";
}

std::vector<std::string> flagsOfExpression(const ConstantRef &Self) {
  std::vector<std::string> Names;
  if (auto *Address = dyn_cast<GEPOperator>(&*Self)) {
    if (Address->hasNoUnsignedSignedWrap())
      Names.push_back(Address->isInBounds() ? "inbounds" : "nusw");
    if (Address->hasNoUnsignedWrap())
      Names.push_back("nuw");
  } else if (auto *Sum = dyn_cast<OverflowingBinaryOperator>(&*Self)) {
    if (Sum->hasNoUnsignedWrap())
      Names.push_back("nuw");
    if (Sum->hasNoSignedWrap())
      Names.push_back("nsw");
  }
  return Names;
}

/// The flags that a user has given, each of which something must take.
struct GivenFlags {
  bool take(StringRef Name) {
    size_t Before = Names.size();
    erase(Names, Name);
    return Names.size() != Before;
  }
  void requireNoneLeft(const Twine &Taker) const {
    if (!Names.empty())
      throw Misuse(Taker + " cannot have the flag '" + Names[0] + "'");
  }

  std::vector<std::string> Names;
};

using Span = std::optional<std::pair<int64_t, int64_t>>;

Constant *address(const ModuleRef &M, Type *Ty, ArrayRef<nb::object> Parts, GivenFlags &Flags,
                  Span Within) {
  Constant *Base = toConstant(M.S, Parts[0], nullptr);
  SmallVector<Value *> Indices = toIndices(M.S, Ty, Base, Parts.drop_front());
  require(all_of(Indices, IsaPred<Constant>) && !Ty->isScalableTy(),
          "that address is not constant");
  GEPNoWrapFlags Bits;
  for (auto [Name, Bit] : {std::pair("inbounds", GEPNoWrapFlags::inBounds()),
                           std::pair("nusw", GEPNoWrapFlags::noUnsignedSignedWrap()),
                           std::pair("nuw", GEPNoWrapFlags::noUnsignedWrap())})
    if (Flags.take(Name))
      Bits |= Bit;
  std::optional<ConstantRange> Range;
  if (Within) {
    unsigned Width = M->getDataLayout().getIndexTypeSizeInBits(Base->getType());
    require(Within->first < Within->second && isIntN(Width, Within->first) &&
                isIntN(Width, Within->second),
            "in_range= needs a start that is below its end");
    Range.emplace(APInt(Width, Within->first, true), APInt(Width, Within->second, true));
  }
  return ConstantExpr::getGetElementPtr(Ty, Base, Indices, Bits, Range);
}

Constant *arithmetic(const ModuleRef &M, Text Name, ArrayRef<nb::object> Parts, GivenFlags &Flags) {
  require(Parts.size() == 2, "'" + Name + "' takes two parts");
  Type *Ty = toConstant(M.S, Parts[!nb::isinstance<ValueRef>(Parts[0])], nullptr)->getType();
  require(Ty->isIntOrIntVectorTy(), "'" + Name + "' does not work on " + text(*Ty));
  Constant *A = toConstant(M.S, Parts[0], Ty), *B = toConstant(M.S, Parts[1], Ty);
  if (Name == "xor")
    return ConstantExpr::getXor(A, B);
  auto Make = Name == "add" ? ConstantExpr::getAdd : ConstantExpr::getSub;
  return Make(A, B, Flags.take("nuw"), Flags.take("nsw"));
}

/// `Ty` is null unless the opcode takes one.
Constant *ofOnePart(const ModuleRef &M, Text Name, nb::handle Part, Type *Ty) {
  if (Name == "splat") {
    require(Ty->isVectorTy(), text(*Ty) + " is not a vector");
    return ConstantVector::getSplat(cast<VectorType>(Ty)->getElementCount(),
                                    toConstant(M.S, Part, Ty->getScalarType()));
  }
  if (Name == "blockaddress") {
    auto *Block = cast<BasicBlock>(toValue(M.S, Part, Type::getLabelTy(M->getContext())));
    return takeAddress(*M.S, *Block);
  }
  Constant *C = toConstant(M.S, Part, nullptr);
  if (!Ty) {
    require(isa<Function>(C), "'" + Name + "' takes a function");
    auto *F = cast<Function>(C);
    return Name == "no_cfi" ? static_cast<Constant *>(NoCFIValue::get(F))
                            : DSOLocalEquivalent::get(F);
  }
  auto Opcode = named<Instruction::CastOps>(
      Name, Instruction::CastOpsBegin, Instruction::CastOpsEnd - 1,
      [](unsigned Each) { return Instruction::getOpcodeName(Each); }, "a cast");
  require(CastInst::castIsValid(Opcode, C, Ty),
          "'" + Name + "' cannot make " + text(*Ty) + " of " + text(*C->getType()));
  return ConstantExpr::getCast(Opcode, C, Ty);
}

nb::object expression(const ModuleRef &M, Text Name, const std::vector<nb::object> &Parts,
                      nb::handle GivenType, std::vector<std::string> Names, Span Within) {
  // The first ones take a type.
  static const char *const Opcodes[] = {
      "getelementptr",        "trunc", "ptrtoint", "ptrtoaddr", "inttoptr", "bitcast",
      "addrspacecast",        "splat", "add",      "sub",       "xor",      "blockaddress",
      "dso_local_equivalent", "no_cfi"};
  bool Typed = named<unsigned>(Name, Opcodes, "a constant expression") < 8;
  require(Typed != GivenType.is_none(), "'" + Name + (Typed ? "' needs" : "' takes no") + " type=");
  require(!Within || Name == "getelementptr", "'" + Name + "' takes no in_range=");
  require(!Parts.empty(), "'" + Name + "' needs its parts");
  Type *Ty = Typed ? toType(M.S, GivenType) : nullptr;
  GivenFlags Flags{std::move(Names)};
  Constant *Made;
  if (Name == "getelementptr") {
    Made = address(M, Ty, Parts, Flags, Within);
  } else if (is_contained({"add", "sub", "xor"}, Name)) {
    Made = arithmetic(M, Name, Parts, Flags);
  } else {
    require(Parts.size() == 1, "'" + Name + "' takes one part");
    Made = ofOnePart(M, Name, Parts[0], Ty);
  }
  Flags.requireNoneLeft("'" + Name + "'");
  return wrap(M.S, Made);
}

nb::object inlineAssembly(const ModuleRef &M, Text Code, Text Constraints, nb::handle GivenType,
                          std::vector<std::string> Names) {
  auto *Signature = dyn_cast<FunctionType>(toType(M.S, GivenType));
  require(Signature, "assembly needs a function type, such as 'i32 (i32)'");
  if (Error Problem = InlineAsm::verify(Signature, Constraints))
    throw Misuse("'" + Constraints + "' does not fit " + text(*Signature) + ": " +
                 toString(std::move(Problem)));
  GivenFlags Flags{std::move(Names)};
  auto *Made = InlineAsm::get(
      Signature, Code, Constraints, Flags.take("sideeffect"), Flags.take("alignstack"),
      Flags.take("inteldialect") ? InlineAsm::AD_Intel : InlineAsm::AD_ATT, Flags.take("unwind"));
  Flags.requireNoneLeft("assembly");
  return wrap(M.S, Made);
}

} // namespace

SmallVector<Value *> toIndices(const SessionPtr &S, Type *Ty, Value *Base,
                               ArrayRef<nb::object> Given) {
  if (!Base->getType()->isPtrOrPtrVectorTy())
    throw Misuse("expected a pointer, not " + brief(*Base));
  require(Ty->isSized(), text(*Ty) + " has no size");
  SmallVector<Value *> Indices;
  auto *Shape = dyn_cast<VectorType>(Base->getType());
  for (nb::handle Index : Given) {
    Type *Plain = nullptr;
    if (!nb::isinstance<ValueRef>(Index)) { // A field's index must be an i32.
      bool IsSmall = isWithin(Index, APInt::getSignedMinValue(32), APInt::getSignedMaxValue(32));
      Type *Widest = S->M.getDataLayout().getIndexType(Base->getType()->getScalarType());
      requireAsWritten(Index, Widest, Instruction::GetElementPtr, 1);
      Plain = IsSmall ? Type::getInt32Ty(Ty->getContext()) : Widest;
    }
    Indices.push_back(toValue(S, Index, Plain));
    require(Indices.back()->getType()->isIntOrIntVectorTy(), "an index must be an integer");
    if (auto *Own = dyn_cast<VectorType>(Indices.back()->getType())) {
      require(!Shape || Shape->getElementCount() == Own->getElementCount(),
              "the vectors differ in length");
      Shape = Own;
    }
  }
  require(GetElementPtrInst::getIndexedType(Ty, Indices), "the indices do not fit " + text(*Ty));
  return Indices;
}

void bindConstants(nb::module_ &Py) {
  using Fixed = const ConstantRef &;
  nb::class_<ConstantRef, ValueRef>(Py, "Constant")
      .def_prop_ro("value", dataOf)
      .def_prop_ro("unsigned_value",
                   [](Fixed C) {
                     require(isa<ConstantInt>(*C), "only an integer has an unsigned value");
                     return toPython(cast<ConstantInt>(*C).getValue(), /*Signed=*/false);
                   })
      .def_prop_ro("is_zero", [](Fixed C) { return C->isNullValue(); })
      .def_prop_ro("is_undefined", [](Fixed C) { return isa<UndefValue>(*C); })
      .def_prop_ro("is_poison", [](Fixed C) { return isa<PoisonValue>(*C); })
      .def_prop_ro("splat",
                   [](Fixed C) {
                     return wrap(C.S, C->getType()->isVectorTy() ? C->getSplatValue() : nullptr);
                   })
      .def_prop_ro("opcode", opcodeOf)
      .def_prop_ro("flags", flagsOfExpression)
      .def_prop_ro("accessed_type",
                   [](Fixed C) {
                     auto *Address = dyn_cast<GEPOperator>(&*C);
                     return wrap(C.S, Address ? Address->getSourceElementType() : nullptr);
                   })
      .def_prop_ro("in_range",
                   [](Fixed C) -> Span {
                     auto *Address = dyn_cast<GEPOperator>(&*C);
                     if (auto Range = Address ? Address->getInRange() : std::nullopt)
                       return std::pair(Range->getLower().getSExtValue(),
                                        Range->getUpper().getSExtValue());
                     return std::nullopt;
                   })
      .def_prop_ro("parts", [](Fixed C) {
        if (isa<GlobalValue>(*C))
          return nb::list();
        if (auto *Address = dyn_cast<BlockAddress>(&*C)) // From LLVM 23 that is no operand.
          return wrapAll(C.S, std::array{Address->getBasicBlock()});
        // LLVM packs plain data, and gives it no operands.
        bool Packed = isa<ConstantData>(*C) &&
                      (C->getType()->isAggregateType() || isa<FixedVectorType>(C->getType()));
        return Packed ? elementsOf(C) : wrapAll(C.S, C->operand_values());
      });

  refusingPickle(nb::class_<ModuleRef>(Py, "Module"))
      .def(
          "constant",
          [](const ModuleRef &M, nb::handle Ty, nb::handle Given) {
            return wrap(M.S, toConstant(M.S, Given, toType(M.S, Ty)));
          },
          "type"_a, "value"_a.none())
      .def("expression", expression, "opcode"_a, "parts"_a, nb::kw_only(), "type"_a = nb::none(),
           "flags"_a = nb::tuple(), "in_range"_a = nb::none())
      .def("inline_assembly", inlineAssembly, "text"_a, "constraints"_a, "type"_a, nb::kw_only(),
           "flags"_a = nb::make_tuple("sideeffect"));
}

} // namespace graphpm
