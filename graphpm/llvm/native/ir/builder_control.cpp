// The builder's calls, terminators and pads for exceptions.
#include "builder.h"

#include "compat/api.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/Support/Regex.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"

using namespace llvm;

namespace graphpm {

SmallVector<Value *> Builder::arguments(FunctionType &Signature, Value *Callee, const Many &Given) {
  size_t Fixed = Signature.getNumParams();
  require(Signature.isVarArg() ? Given.size() >= Fixed : Given.size() == Fixed,
          text(Signature) + " cannot take " + Twine(Given.size()) + " arguments");
  SmallVector<Value *> All;
  auto *Known = dyn_cast<Function>(Callee);
  static const Regex OfSigned("^llvm[.](abs|s(min|max|cmp|add|sub|mul|div|shl))[.]");
  bool AllSigned = OfSigned.match(Callee->getName());
  for (size_t I = 0; I != Given.size(); ++I) {
    All.push_back(value(Given[I], I < Fixed ? Signature.getParamType(I) : nullptr));
    bool Signed = AllSigned || (Known && Known->hasParamAttribute(I, Attribute::SExt));
    Type *Ty = All.back()->getType();
    requireAsWritten(Given[I], Ty, Instruction::Call, I, Signed && !Ty->isIntegerTy(1));
  }
  return All;
}

namespace build {
namespace {

using Any = Builder::Any;
using Many = Builder::Many;
using Bundles = std::vector<std::pair<std::string, Many>>;

/// Of a bundle or a pad, which may take tokens too.
std::vector<Value *> looseOperands(Builder &B, const Many &Given) {
  std::vector<Value *> All;
  for (Any Each : Given) {
    Type *Ty = toValue(B.S, Each, nullptr)->getType();
    All.push_back(B.value(Each, Ty->isTokenTy() || Ty->isMetadataTy() ? Ty : nullptr));
  }
  return All;
}

/// What a call, an invoke and a callbr have in common.
struct CallParts {
  CallParts(Builder &B, Any Target, const Many &Given, Any GivenType, const Bundles &Tagged)
      : Callee(B.pointer(Target)), Known(dyn_cast<Function>(Callee)) {
    auto *Assembly = dyn_cast<InlineAsm>(Callee);
    Signature = !GivenType.is_none() ? dyn_cast<FunctionType>(toType(B.S, GivenType))
                : Known              ? Known->getFunctionType()
                : Assembly           ? Assembly->getFunctionType()
                                     : nullptr;
    require(Signature, "a call through a pointer needs type=, such as 'void (i32)'");
    require(!Assembly || Signature == Assembly->getFunctionType(), "the assembly has another type");
    require(!Callee->getName().starts_with("llvm.dbg."), "use add_debug_record for debug info");
    Arguments = B.arguments(*Signature, Callee, Given);
    for (auto &[Tag, Operands] : Tagged)
      Extra.emplace_back(Tag, looseOperands(B, Operands));
  }

  Instruction *finish(CallBase *Call) const {
    Call->setCallingConv(Known ? Known->getCallingConv() : CallingConv::C);
    return Call;
  }

  Value *Callee;
  Function *Known;
  FunctionType *Signature;
  SmallVector<Value *> Arguments;
  SmallVector<OperandBundleDef> Extra;
};

SmallVector<BasicBlock *> labels(Builder &B, const Many &Given) {
  return map_to_vector(Given, [&](Any Each) { return B.label(Each); });
}

nb::object call(Builder &B, Any Target, const Many &Given, Any Ty, const Bundles &Tagged) {
  CallParts C(B, Target, Given, Ty, Tagged);
  return B.add(
      [&] { return C.finish(CallInst::Create(C.Signature, C.Callee, C.Arguments, C.Extra)); });
}

nb::object invoke(Builder &B, Any Target, const Many &Given, Any Normal, Any Unwind, Any Ty,
                  const Bundles &Tagged) {
  CallParts C(B, Target, Given, Ty, Tagged);
  BasicBlock *Next = B.label(Normal), *Pad = B.label(Unwind);
  return B.end([&] {
    return C.finish(InvokeInst::Create(C.Signature, C.Callee, Next, Pad, C.Arguments, C.Extra));
  });
}

nb::object callBranch(Builder &B, Any Target, const Many &Given, Any Normal, const Many &Others) {
  CallParts C(B, Target, Given, nb::none(), {});
  BasicBlock *Next = B.label(Normal);
  auto Targets = labels(B, Others);
  return B.end([&] {
    return C.finish(CallBrInst::Create(C.Signature, C.Callee, Next, Targets, C.Arguments));
  });
}

nb::object jump(Builder &B, Any Target) {
  BasicBlock *To = B.label(Target);
  return B.end([&] { return compat::newJump(To); });
}

nb::object branch(Builder &B, Any Condition, Any Then, Any Else) {
  Value *C = B.value(Condition, Type::getInt1Ty(B.context()));
  BasicBlock *Yes = B.label(Then), *No = B.label(Else);
  return B.end([&] { return compat::newBranch(C, Yes, No); });
}

nb::object multiway(Builder &B, Any Given, nb::dict Cases, Any Default) {
  Value *V = B.value(Given);
  require(V->getType()->isIntegerTy(), "a switch needs an integer");
  BasicBlock *Otherwise = B.label(Default);
  auto All = toCases(B.S, B.function(), Cases, V->getType());
  return B.end([&] {
    SwitchInst *Switch = SwitchInst::Create(V, Otherwise, All.size());
    for (auto [Key, Target] : All)
      Switch->addCase(Key, Target);
    return Switch;
  });
}

nb::object indirectBranch(Builder &B, Any Given, const Many &Possible) {
  Value *Address = B.pointer(Given);
  auto Targets = labels(B, Possible);
  return B.end([&] {
    auto *Branch = IndirectBrInst::Create(Address, Targets.size());
    for (BasicBlock *Target : Targets)
      Branch->addDestination(Target);
    return Branch;
  });
}

nb::object leave(Builder &B, Any Given) {
  Type *Ty = B.function().getReturnType();
  require(Ty->isVoidTy() == Given.is_none(),
          "'" + B.function().getName() + "' returns " + text(*Ty));
  Value *V = Given.is_none() ? nullptr : B.value(Given, Ty);
  return B.end([&] { return ReturnInst::Create(B.context(), V); });
}

Builder ifThen(Builder &B, Any Condition, bool Unlikely) {
  Value *C = B.value(Condition, Type::getInt1Ty(B.context()));
  auto *At = dyn_cast<Instruction>(&*B.Place);
  require(At && compat::terminatorOf(*At->getParent()),
          "a block needs its terminator before it is split");
  require(!isa<PHINode>(At) && !At->isEHPad(), "a block cannot be split at a phi or a landing pad");
  B.S->editControlFlow(B.function());
  MDNode *Weights = Unlikely ? MDBuilder(B.context()).createUnlikelyBranchWeights() : nullptr;
  return Builder(B.S, SplitBlockAndInsertIfThen(C, At->getIterator(), false, Weights));
}

nb::object landingPad(Builder &B, const Many &Given, Any GivenType, bool Cleanup) {
  Type *Ty = B.sized(GivenType), *Pointer = PointerType::get(B.context(), 0);
  auto Clauses = map_to_vector(
      Given, [&](Any Each) { return toConstant(B.S, Each, Each.is_none() ? Pointer : nullptr); });
  return B.add([&] {
    auto *Pad = LandingPadInst::Create(Ty, Clauses.size());
    Pad->setCleanup(Cleanup);
    for (Constant *Clause : Clauses)
      Pad->addClause(Clause);
    return Pad;
  });
}

nb::object resume(Builder &B, Any Given) {
  Value *V = B.value(Given);
  return B.end([&] { return ResumeInst::Create(V); });
}

Value *parentPad(Builder &B, Any Given) { return B.value(Given, Type::getTokenTy(B.context())); }
BasicBlock *unwindTarget(Builder &B, Any Given) {
  return Given.is_none() ? nullptr : B.label(Given);
}

nb::object catchSwitch(Builder &B, Any Within, const Many &Given, Any Unwind) {
  Value *Parent = parentPad(B, Within);
  auto Handlers = labels(B, Given);
  BasicBlock *Outer = unwindTarget(B, Unwind);
  return B.end([&] {
    auto *Switch = CatchSwitchInst::Create(Parent, Outer, Handlers.size());
    for (BasicBlock *Handler : Handlers)
      Switch->addHandler(Handler);
    return Switch;
  });
}

nb::object catchPad(Builder &B, Any Within, const Many &Given) {
  Value *Parent = localTo<CatchSwitchInst>(B.S, B.function(), Within, "a catchswitch");
  auto Arguments = looseOperands(B, Given);
  return B.add([&] { return CatchPadInst::Create(Parent, Arguments); });
}

nb::object cleanupPad(Builder &B, Any Within, const Many &Given) {
  Value *Parent = parentPad(B, Within);
  auto Arguments = looseOperands(B, Given);
  return B.add([&] { return CleanupPadInst::Create(Parent, Arguments); });
}

nb::object catchReturn(Builder &B, Any From, Any Target) {
  Value *Pad = localTo<CatchPadInst>(B.S, B.function(), From, "a catchpad");
  BasicBlock *To = B.label(Target);
  return B.end([&] { return CatchReturnInst::Create(Pad, To); });
}

nb::object cleanupReturn(Builder &B, Any From, Any Unwind) {
  Value *Pad = localTo<CleanupPadInst>(B.S, B.function(), From, "a cleanuppad");
  BasicBlock *Outer = unwindTarget(B, Unwind);
  return B.end([&] { return CleanupReturnInst::Create(Pad, Outer); });
}

} // namespace
} // namespace build

void bindControlFlow(nb::class_<Builder> &Class) {
  Class
      .def("call", build::call, "callee"_a, "arguments"_a = nb::tuple(), nb::kw_only(),
           "type"_a = nb::none(), "bundles"_a = nb::tuple())
      .def("invoke", build::invoke, "callee"_a, "arguments"_a, "normal"_a, "unwind"_a,
           nb::kw_only(), "type"_a = nb::none(), "bundles"_a = nb::tuple())
      .def("call_branch", build::callBranch, "callee"_a, "arguments"_a, "normal"_a, "others"_a)
      .def("jump", build::jump, "target"_a)
      .def("branch", build::branch, "condition"_a, "then"_a, "otherwise"_a)
      .def("switch", build::multiway, "value"_a, "cases"_a, "default"_a)
      .def("indirect_branch", build::indirectBranch, "address"_a, "targets"_a)
      .def("ret", build::leave, "value"_a = nb::none())
      .def("unreachable",
           [](Builder &B) { return B.end([&] { return new UnreachableInst(B.context()); }); })
      .def("if_then", build::ifThen, "condition"_a, nb::kw_only(), "unlikely"_a = false)
      .def("landing_pad", build::landingPad, "clauses"_a = nb::tuple(), nb::kw_only(),
           "type"_a = "{ ptr, i32 }", "cleanup"_a = false)
      .def("resume", build::resume, "value"_a)
      .def("catch_switch", build::catchSwitch, "parent"_a.none(), "handlers"_a,
           "unwind"_a = nb::none())
      .def("catch_pad", build::catchPad, "parent"_a, "arguments"_a = nb::tuple())
      .def("cleanup_pad", build::cleanupPad, "parent"_a = nb::none(), "arguments"_a = nb::tuple())
      .def("catch_return", build::catchReturn, "pad"_a, "target"_a)
      .def("cleanup_return", build::cleanupReturn, "pad"_a, "unwind"_a = nb::none());
}

} // namespace graphpm
