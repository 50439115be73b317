// Types, values and constants.
#include "handles.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/Operator.h"

using namespace llvm;

namespace graphpm {
namespace {

const char *kindOf(const TypeRef &Self) {
  return Self->isIntegerTy()         ? "integer"
         : Self->isFloatingPointTy() ? "float"
         : Self->isPointerTy()       ? "pointer"
         : Self->isVoidTy()          ? "void"
         : Self->isArrayTy()         ? "array"
         : Self->isVectorTy()        ? "vector"
         : Self->isStructTy()        ? "struct"
         : Self->isFunctionTy()      ? "function"
         : Self->isLabelTy()         ? "label"
                                     : "other";
}

/// The type, once it is known to have the property that is being read.
Type &having(const TypeRef &Self, bool Has, const char *Property) {
  if (!Has)
    throw Misuse(text(*Self.Ty) + " has no " + Property);
  return *Self.Ty;
}

void bindType(nb::module_ &Py) {
  using Self = const TypeRef &;
  refusingPickle(nb::class_<TypeRef>(Py, "Type"))
      .def_prop_ro("kind", kindOf)
      .def_prop_ro("width",
                   [](Self T) {
                     return having(T, T->isIntegerTy() || T->isFloatingPointTy(), "width")
                         .getScalarSizeInBits();
                   })
      .def_prop_ro("address_space",
                   [](Self T) {
                     return having(T, T->isPointerTy(), "address space").getPointerAddressSpace();
                   })
      .def_prop_ro(
          "element",
          [](Self T) {
            return wrap(
                T.S, having(T, T->isArrayTy() || T->isVectorTy(), "element").getContainedType(0));
          })
      .def_prop_ro("length",
                   [](Self T) -> uint64_t {
                     if (auto *Vector = dyn_cast<FixedVectorType>(T.operator->()))
                       return Vector->getNumElements();
                     return having(T, T->isArrayTy(), "length").getArrayNumElements();
                   })
      .def_prop_ro(
          "fields",
          [](Self T) { return wrapAll(T.S, having(T, T->isStructTy(), "fields").subtypes()); })
      .def_prop_ro("result",
                   [](Self T) {
                     return wrap(T.S, having(T, T->isFunctionTy(), "result").getContainedType(0));
                   })
      .def_prop_ro("parameters",
                   [](Self T) {
                     return wrapAll(
                         T.S, having(T, T->isFunctionTy(), "parameters").subtypes().drop_front());
                   })
      .def_prop_ro(
          "is_variadic",
          [](Self T) { return having(T, T->isFunctionTy(), "parameters").isFunctionVarArg(); })
      .def_prop_ro("size",
                   [](Self T) {
                     having(T, T->isSized() && !T->isScalableTy(), "fixed size");
                     return T.S->M.getDataLayout().getTypeAllocSize(T.Ty).getFixedValue();
                   })
      .def(
          "__eq__", [](Self T, Self Other) { return T.S == Other.S && T.Ty == Other.Ty; },
          nb::is_operator())
      .def(
          "__eq__", [](Self T, Text Other) { return text(*T.operator->()) == Other; },
          nb::is_operator())
      .def("__hash__", [](Self T) { return nb::hash(nb::cast(text(*T.operator->()))); })
      .def("__str__", [](Self T) { return text(*T.operator->()); })
      .def("__repr__",
           [](Self T) { return T.S->isOpenHere() ? "<Type " + text(*T.Ty) + ">" : "<Type>"; });
}

std::string printed(const ValueRef &Self) {
  Value &V = *Self;
  if (auto *Global = dyn_cast<GlobalValue>(&V);
      Global && !Self.S->isDeclaration(*Global) && !Self.S->Now.Reach.wholeModule() &&
      !Self.S->Now.Reach.Functions.contains(dyn_cast<Function>(Global)))
    return brief(V);
  std::string Out;
  raw_string_ostream OS(Out);
  V.print(OS);
  return StringRef(Out).trim().str();
}

std::string represented(nb::handle Object) {
  auto &Self = nb::cast<const ValueRef &>(Object);
  auto Class = nb::cast<std::string>(Object.type().attr("__name__"));
  try {
    return "<" + Class + " " + (isa<Instruction>(*Self) ? printed(Self) : brief(*Self)) + ">";
  } catch (const Misuse &) {
    return "<" + Class + ", erased or out of reach>";
  }
}

void rename(const ValueRef &Self, Text Name) {
  Value &V = *Self;
  require(!StringRef(Name).contains('\0'), "a name cannot hold a NUL");
  if (Function *Home = homeOf(V)) {
    require(!V.getType()->isVoidTy(), "an instruction without a result cannot have a name");
    Self.S->edit(*Home);
  } else {
    require(isa<GlobalValue>(V), "a constant cannot have a name");
    require(!V.getName().starts_with("llvm.") && !StringRef(Name).starts_with("llvm."),
            "names that start with 'llvm.' are LLVM's own");
    GlobalValue *Holder = Self.S->M.getNamedValue(Name);
    require(!Holder || Holder == &V, "the module already has a '" + Name + "'");
    Self.S->editModule("rename a symbol");
  }
  V.setName(Name);
}

/// Only the module knows all the uses of what is not local to a function.
Value &withUses(const ValueRef &Self) {
  Value &V = *Self;
  require(V.hasUseList(), "LLVM keeps no list of the uses of plain constants");
  if (!homeOf(V))
    Self.S->readModule("the list of a global's uses");
  return V;
}

nb::list users(const ValueRef &Self) {
  SmallSetVector<Value *, 8> All;
  for (User *U : withUses(Self).users())
    if (!isa<Constant>(U) || isa<GlobalValue>(U) || cast<Constant>(U)->isConstantUsed())
      All.insert(U);
  return wrapAll(Self.S, All);
}

/// Notes every function that changes with `V`, and refuses to put `V` inside itself.
void editUsers(Session &S, Value &V, Value *Replacement, SmallPtrSetImpl<User *> &Seen) {
  for (User *U : V.users())
    if (auto *I = dyn_cast<Instruction>(U)) {
      S.edit(*I->getFunction());
    } else if (!isa<GlobalValue>(U) && Seen.insert(U).second) {
      require(U != Replacement, "a value cannot be replaced by a constant that contains it");
      editUsers(S, *U, Replacement, Seen);
    }
}

void replaceUses(const ValueRef &Self, nb::handle Given) {
  Value &Old = *Self;
  require(isa<Instruction, Argument, GlobalValue>(Old) && !Old.getType()->isVoidTy(),
          "only the uses of results, arguments and globals can be replaced");
  Value *New;
  if (Function *Home = homeOf(Old)) {
    New = usableIn(*Home, toValue(Self.S, Given, Old.getType()));
    Self.S->edit(*Home);
  } else {
    New = toConstant(Self.S, Given, Old.getType());
    for (User *U : Old.users())
      require(!isa<DSOLocalEquivalent, NoCFIValue>(U) || isa<GlobalValue>(New),
              "only a global can replace " + brief(Old));
    Self.S->editModule("replace a global");
    SmallPtrSet<User *, 16> Seen;
    editUsers(*Self.S, Old, New, Seen);
  }
  if (New != &Old)
    Old.replaceAllUsesWith(New);
}

nb::object toPython(const APInt &Number, bool Signed) {
  return nb::steal(PyLong_FromString(toString(Number, 10, Signed).c_str(), nullptr, 10));
}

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

} // namespace

void bindValues(nb::module_ &Py) {
  bindType(Py);
  using Self = const ValueRef &;
  refusingPickle(nb::class_<ValueRef>(Py, "Value"))
      .def_prop_rw(
          "name", [](Self V) { return V->getName().str(); }, rename)
      .def_prop_ro("type", [](Self V) { return wrap(V.S, V->getType()); })
      .def_prop_ro("module", [](Self V) { return V.get(), ModuleRef{V.S}; })
      .def_prop_ro("is_erased", [](Self V) { return V.S->requireOpen(), !*V.Slot; })
      .def_prop_ro("users", users)
      .def_prop_ro("uses",
                   [](Self V) {
                     nb::list All;
                     for (Use &U : withUses(V).uses())
                       All.append(nb::make_tuple(wrap(V.S, U.getUser()), U.getOperandNo()));
                     return All;
                   })
      .def("replace_all_uses_with", replaceUses, "replacement"_a.none())
      .def(
          "__eq__",
          [](Self V, Self Other) {
            return V.S == Other.S && V.Address == Other.Address &&
                   (!V.S->isOpenHere() || !*V.Slot == !*Other.Slot);
          },
          nb::is_operator())
      .def("__hash__", [](ValueRef &V) { return V.Hash ? V.Hash : V.Hash = V.S->number(V.get()); })
      .def("__str__", printed)
      .def("__repr__", represented);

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
      .def_prop_ro("parts", [](Fixed C) {
        if (isa<GlobalValue>(*C))
          return nb::list();
        // LLVM packs plain data, and gives it no operands.
        bool Packed = isa<ConstantData>(*C) &&
                      (C->getType()->isAggregateType() || isa<FixedVectorType>(C->getType()));
        return Packed ? elementsOf(C) : wrapAll(C.S, C->operand_values());
      });
}

} // namespace graphpm
