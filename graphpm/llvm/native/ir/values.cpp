// What all values have.
#include "handles.h"

#include "printing.h"

#include "llvm/IR/InlineAsm.h"

using namespace llvm;

namespace graphpm {
namespace {

std::string printed(const ValueRef &Self) {
  Value &V = *Self;
  if (auto *Global = dyn_cast<GlobalValue>(&V);
      Global && !Self.S->isDeclaration(*Global) && !Self.S->Now.Reach.wholeModule() &&
      !Self.S->Now.Reach.Functions.contains(dyn_cast<Function>(Global)))
    return brief(V);
  return Printer::of(*Self.S).text(V);
}

std::string represented(nb::handle Object) {
  auto &Self = nb::cast<const ValueRef &>(Object);
  auto Class = nb::cast<std::string>(Object.type().attr("__name__"));
  try {
    return "<" + Class + " " +
           (isa<Instruction>(*Self) ? printed(Self) : Printer::of(*Self.S).operand(*Self, true)) +
           ">";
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
    requireNotLLVMs(V.getName());
    requireNotLLVMs(Name);
    GlobalValue *Holder = Self.S->M.getNamedValue(Name);
    require(!Holder || Holder == &V, "the module already has a '" + Name + "'");
    Self.S->editModule("rename a symbol");
    compat::forgetGUID(cast<GlobalValue>(V));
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
  if (New == &Old)
    return;
  for (Use &Each : Old.uses())
    if (auto *Call = dyn_cast<CallBase>(Each.getUser()); Call && Call->isCallee(&Each))
      forgetOperand(Each);
  Old.replaceAllUsesWith(New);
}

} // namespace

void bindValues(nb::module_ &Py) {
  using Self = const ValueRef &;
  refusingPickle(nb::class_<ValueRef>(Py, "Value"))
      .def_prop_rw(
          "name", [](Self V) { return V->getName().str(); }, rename)
      .def_prop_ro("type", [](Self V) { return wrap(V.S, V->getType()); })
      .def_prop_ro("module", [](Self V) { return V.get(), ModuleRef{V.S}; })
      .def_prop_ro("is_erased", [](Self V) { return V.S->requireOpen(), !V.unlessErased(); })
      .def_prop_ro("users", users)
      .def_prop_ro("uses",
                   [](Self V) {
                     nb::list All;
                     for (Use &U : withUses(V).uses())
                       All.append(
                           nb::make_tuple(wrap(V.S, U.getUser()),
                                          compat::operandPlace(*U.getUser(), U.getOperandNo())));
                     return All;
                   })
      .def("replace_all_uses_with", replaceUses, "replacement"_a.none())
      .def(
          "__eq__",
          [](Self V, Self Other) {
            return V.S == Other.S && V.Address == Other.Address &&
                   (!V.S->isOpenHere() || V.unlessErased() == Other.unlessErased());
          },
          nb::is_operator())
      .def("__hash__", [](ValueRef &V) { return V.Hash ? V.Hash : V.Hash = V.S->number(V.get()); })
      .def("__str__", printed)
      .def("__repr__", represented);

  nb::class_<MetadataOperandRef, ValueRef>(Py, "MetadataOperand")
      .def_prop_ro("content", [](const MetadataOperandRef &V) {
        return wrap(V.S, cast<MetadataAsValue>(*V).getMetadata());
      });

  using Assembly = const AssemblyRef &;
  nb::class_<AssemblyRef, ValueRef>(Py, "InlineAssembly")
      .def_prop_ro("text", [](Assembly A) { return cast<InlineAsm>(*A).getAsmString().str(); })
      .def_prop_ro("constraints",
                   [](Assembly A) { return cast<InlineAsm>(*A).getConstraintString().str(); })
      .def_prop_ro("signature",
                   [](Assembly A) { return wrap(A.S, cast<InlineAsm>(*A).getFunctionType()); })
      .def_prop_ro("flags", [](Assembly A) {
        auto &Own = cast<InlineAsm>(*A);
        nb::list Names;
        for (auto [Name, On] : {std::pair("sideeffect", Own.hasSideEffects()),
                                std::pair("alignstack", Own.isAlignStack()),
                                std::pair("inteldialect", Own.getDialect() == InlineAsm::AD_Intel),
                                std::pair("unwind", Own.canThrow())})
          if (On)
            Names.append(Name);
        return Names;
      });
}

} // namespace graphpm
