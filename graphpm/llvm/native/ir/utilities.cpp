// LLVM's utilities for the usual edits, each behind the checks that LLVM leaves to assertions.
#include "utilities.h"

#include "builder.h"

#include "llvm/Analysis/InlineCost.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace graphpm {

BasicBlock *splitEdges(Session &S, BasicBlock &Block, ArrayRef<BasicBlock *> Sources) {
  Function &F = *Block.getParent();
  require(!Sources.empty(), "there are no predecessors to split off");
  require(compat::terminatorOf(Block),
          "a block needs its terminator before an edge to it is split");
  require(Block.canSplitPredecessors(), "an edge to a funclet's pad cannot be split");
  bool HasHints = false;
  for (BasicBlock *Source : Sources) {
    Instruction *Exit = compat::terminatorOf(*Source);
    if (!Exit || !is_contained(successors(Exit), &Block))
      throw Misuse("there is no edge from " + brief(*Source) + " to " + brief(Block));
    require(!isa<IndirectBrInst>(Exit), "an edge from an indirectbr cannot be split");
    for (PHINode &Phi : Block.phis())
      require(Phi.getBasicBlockIndex(Source) >= 0, "a phi has no value for that edge yet");
    HasHints |= Exit->hasMetadata(LLVMContext::MD_loop);
  }
  // A loop's hints are on the edges back to its header, which the new block takes over.
  SmallVector<Instruction *> Latches;
  if (HasHints || Block.isLandingPad())
    S.refresh(F);
  if (HasHints)
    for (BasicBlock *Source : Sources)
      if (S.result<DominatorTreeAnalysis>(F).dominates(&Block, Source))
        Latches.push_back(Source->getTerminator());
  S.editControlFlow(F);
  BasicBlock *New = SplitBlockPredecessors(&Block, Sources, ".split");
  for (Instruction *Latch : Latches)
    if (MDNode *Hints = Latch->getMetadata(LLVMContext::MD_loop)) {
      New->getTerminator()->setMetadata(LLVMContext::MD_loop, Hints);
      Latch->setMetadata(LLVMContext::MD_loop, nullptr);
    }
  return New;
}

bool fitsInMemory(Type &Ty) { return Ty.isSized() && !Ty.isTokenLikeTy() && !Ty.isX86_AMXTy(); }

void dropLifetimeMarkers(Instruction &Slot) {
  for (User *U : make_early_inc_range(Slot.users()))
    if (auto *I = cast<Instruction>(U); I->isLifetimeStartOrEnd())
      I->eraseFromParent();
}

bool isAddressUsed(const BasicBlock &Block) {
  BlockAddress *Address = BlockAddress::lookup(&Block);
  return Address && Address->isConstantUsed();
}

Constant *takeAddress(Session &S, BasicBlock &Block) {
  require(!Block.isEntryBlock(), "an entry block has no address");
  // Such a function must stay out of shards, which are planned before a function pass runs.
  if (!isAddressUsed(Block)) {
    S.editModule("take the address of a block");
    S.edit(*Block.getParent());
  }
  return BlockAddress::get(&Block);
}

namespace {

nb::object splitPredecessors(const BlockRef &Self, const Builder::Many &Given, Text Name) {
  SmallSetVector<BasicBlock *, 4> Sources;
  for (nb::handle Each : Given)
    Sources.insert(localTo<BasicBlock>(Self.S, *Self->getParent(), Each, "a block"));
  BasicBlock *New = splitEdges(*Self.S, *Self, Sources.getArrayRef());
  if (!Name.empty())
    New->setName(Name);
  return wrap(Self.S, New);
}

/// LLVM's own limit gives up on long chains. With none, it would not leave a cycle in dead code.
constexpr unsigned MostPointerSteps = 1 << 16;

Value *asPointer(const ValueRef &Self) {
  if (!Self->getType()->isPointerTy())
    throw Misuse(brief(*Self) + " is not a pointer");
  return &*Self;
}

nb::list underlyingObjects(const ValueRef &Self) {
  SmallVector<const Value *> Objects;
  getUnderlyingObjects(asPointer(Self), Objects, nullptr, MostPointerSteps);
  nb::list All;
  for (const Value *Object : Objects)
    All.append(wrap(Self.S, const_cast<Value *>(Object)));
  return All;
}

nb::list inlineCall(const InstructionRef &I) {
  auto &Call = having<CallBase>(I, "callee");
  Session &S = *I.S;
  Function &Caller = *Call.getCaller(), *Callee = Call.getCalledFunction();
  require(Callee, "only a direct call with the callee's own signature can be inlined");
  auto Insist = [&](bool Holds, const Twine &Cause) {
    require(Holds, "'" + Callee->getName() + "' cannot be inlined: " + Cause);
  };
  Insist(!S.isDeclaration(*Callee), "it has no body");
  S.read(*Callee);
  S.refresh(*Callee);
  S.refresh(Caller);
  Insist(!Callee->isInterposable(), "the linker may replace it");
  Insist(!Callee->isPresplitCoroutine(), "it is a coroutine that has not been split");
  Insist(S.result<TargetIRAnalysis>(Caller).areInlineCompatible(&Caller, Callee),
         "it needs features of the target that its caller lacks");
  auto Check = [&](InlineResult Result) {
    Insist(Result.isSuccess(), Result.isSuccess() ? "" : Result.getFailureReason());
  };
  Check(isInlineViable(*Callee));
  S.editControlFlow(Caller);
  InlineFunctionInfo Made;
  Check(InlineFunction(Call, Made, /*MergeAttributes=*/true));
  return wrapAll(I.S, Made.InlinedCallSites);
}

/// Those of the old call that hold whatever is called, and those of the arguments that stay.
AttributeList keptAttributes(CallBase &Old, ArrayRef<Value *> Arguments) {
  LLVMContext &Context = Old.getContext();
  AttrBuilder Own(Context);
  for (auto Kind : {Attribute::AlwaysInline, Attribute::Cold, Attribute::Convergent,
                    Attribute::NoInline, Attribute::NoMerge, Attribute::StrictFP})
    if (Old.getAttributes().hasFnAttr(Kind))
      Own.addAttribute(Kind);
  SmallVector<Value *> Left(Old.args());
  SmallVector<AttributeSet> OfArguments(Arguments.size());
  for (auto [Position, Argument] : enumerate(Arguments))
    if (auto Found = find(Left, Argument); Found != Left.end()) {
      OfArguments[Position] = Old.getParamAttributes(Found - Left.begin());
      *Found = nullptr;
    }
  auto Kept = AttributeList::get(Context, AttributeSet::get(Context, Own), {}, OfArguments);
  return forAnyCallee(Kept, Arguments.size(), *Old.getFunction());
}

nb::object redirect(const InstructionRef &I, nb::handle Target,
                    std::optional<Builder::Many> Given) {
  auto &Old = having<CallBase>(I, "callee");
  require(!isa<CallBrInst>(Old), "a callbr cannot be redirected");
  Builder B(I.S, &Old);
  Value *Callee = B.pointer(Target);
  auto *Known = dyn_cast<Function>(Callee);
  require(!Callee->getName().starts_with("llvm.dbg."), "use add_debug_record for debug info");
  FunctionType *Signature = Known                    ? Known->getFunctionType()
                            : isa<InlineAsm>(Callee) ? cast<InlineAsm>(Callee)->getFunctionType()
                                                     : Old.getFunctionType();
  bool SameResult = Signature->getReturnType() == Old.getType();
  require(SameResult || Old.use_empty(),
          "the call's result is in use, and the new one is " + text(*Signature->getReturnType()));
  auto Arguments = B.arguments(*Signature, Callee,
                               Given ? *Given : nb::cast<Builder::Many>(wrapAll(I.S, Old.args())));
  SmallVector<OperandBundleDef> Bundles;
  Old.getOperandBundlesAsDefs(Bundles);
  I.S->edit(B.function());
  CallBase *New;
  if (auto *Invoke = dyn_cast<InvokeInst>(&Old)) {
    New = InvokeInst::Create(Signature, Callee, Invoke->getNormalDest(), Invoke->getUnwindDest(),
                             Arguments, Bundles, "", Old.getIterator());
  } else {
    New = CallInst::Create(Signature, Callee, Arguments, Bundles, "", Old.getIterator());
    // "tail" says that the callee is given none of this frame, which a new argument might be.
    if (auto &Call = cast<CallInst>(Old); !Given || Call.getTailCallKind() != CallInst::TCK_Tail)
      cast<CallInst>(New)->setTailCallKind(Call.getTailCallKind());
  }
  New->setCallingConv(Known ? Known->getCallingConv() : Old.getCallingConv());
  New->setAttributes(keptAttributes(Old, Arguments));
  New->copyMetadata(Old, {LLVMContext::MD_dbg, LLVMContext::MD_prof, LLVMContext::MD_nosanitize});
  if (SameResult) {
    New->copyIRFlags(&Old);
    New->takeName(&Old);
    Old.replaceAllUsesWith(New);
  }
  Old.eraseFromParent();
  return wrap(I.S, New);
}

void dropResult(Function &F) {
  F.setAttributes(
      F.getAttributes().removeAttributesAtIndex(F.getContext(), AttributeList::ReturnIndex));
  for (Argument &Each : F.args())
    Each.removeAttr(Attribute::Returned);
  for (BasicBlock &Block : F)
    if (isa<ReturnInst>(Block.getTerminator()) && F.getReturnType()->isVoidTy())
      ReplaceInstWithInst(Block.getTerminator(), ReturnInst::Create(F.getContext()));
}

bool isInInitializer(const Constant &C) {
  return any_of(C.users(), [](const User *U) {
    return isa<GlobalValue>(U) || (isa<Constant>(U) && isInInitializer(*cast<Constant>(U)));
  });
}

/// A clone would share the table, and so jump into the original.
bool jumpsThroughTable(Function &F) {
  return any_of(F, [](BasicBlock &Block) {
    BlockAddress *Address = BlockAddress::lookup(&Block);
    return Address && isInInitializer(*Address) &&
           any_of(predecessors(&Block),
                  [](BasicBlock *From) { return isa<IndirectBrInst>(From->getTerminator()); });
  });
}

nb::object cloneFunction(const FunctionRef &Self, Text Name, std::optional<Builder::Many> Given,
                         std::optional<nb::dict> Fixed, nb::handle GivenResult) {
  Function &Old = *Self;
  const SessionPtr &S = Self.S;
  requireFree(S->M, Name);
  requireNotLLVMs(Name);
  S->editModule("clone a function");
  S->refresh(Old);
  require(!jumpsThroughTable(Old),
          "'" + Old.getName() + "' cannot be cloned: a variable holds the addresses of its blocks");

  ValueToValueMapTy Copies;
  for (auto [Key, Constant] : Fixed.value_or(nb::dict())) {
    auto *Own = localTo<Argument>(S, Old, Key, "an argument");
    require(!Own->hasPassPointeeByValueCopyAttr(), "an argument that is copied cannot be fixed");
    Copies[Own] = toConstant(S, Constant, Own->getType());
  }
  SmallVector<Argument *> Origins; // Of each parameter. Null for a new one.
  SmallVector<Type *> Types;
  for (Argument &Each : Old.args())
    if (!Given && !Copies.count(&Each))
      Origins.push_back(&Each), Types.push_back(Each.getType());
  for (nb::handle Each : Given.value_or(Builder::Many())) {
    auto *Own =
        nb::isinstance<ValueRef>(Each) ? localTo<Argument>(S, Old, Each, "an argument") : nullptr;
    require(!Own || !(Copies.count(Own) || is_contained(Origins, Own)),
            "an argument is given twice");
    Origins.push_back(Own), Types.push_back(Own ? Own->getType() : toType(S, Each));
    require(Types.back()->isSized(), text(*Types.back()) + " has no size");
  }
  for (Argument &Each : Old.args())
    if (!Copies.count(&Each) && !is_contained(Origins, &Each)) {
      if (!Each.use_empty())
        throw Misuse(brief(Each) + " is in use: keep it in parameters=, or give it in fixed=");
      Copies[&Each] = PoisonValue::get(Each.getType());
    }
  Type *Result = GivenResult.is_none() ? Old.getReturnType() : toType(S, GivenResult);
  require(Result->isSized() || Result->isVoidTy(), text(*Result) + " cannot be returned");

  Function *New = Function::Create(FunctionType::get(Result, Types, Old.isVarArg()),
                                   Old.getLinkage(), Old.getAddressSpace(), Name, &S->M);
  for (auto [Origin, Parameter] : zip(Origins, New->args()))
    if (Origin)
      Parameter.setName(Origin->getName()), Copies[Origin] = &Parameter;
  SmallVector<ReturnInst *> Returns;
  S->mendAttributes(Old);
  CloneFunctionInto(New, &Old, Copies, CloneFunctionChangeType::LocalChangesOnly, Returns);
  New->setLinkage(GlobalValue::InternalLinkage);
  compat::forgetGUID(*New);
  if (Given || Fixed)
    New->removeFnAttr(Attribute::AllocSize); // It names parameters by position.
  if (Result != Old.getReturnType())
    dropResult(*New);
  S->edit(*New);
  return wrap(S, New);
}

} // namespace

void bindUtilities() {
  classOf<ValueRef>()
      .def_prop_ro("underlying_object",
                   [](const ValueRef &V) {
                     return wrap(V.S, getUnderlyingObject(asPointer(V), MostPointerSteps));
                   })
      .def_prop_ro("underlying_objects", underlyingObjects);
  classOf<BlockRef>()
      .def_prop_ro("is_address_taken", [](const BlockRef &B) { return isAddressUsed(*B); })
      .def("take_address", [](const BlockRef &B) { return wrap(B.S, takeAddress(*B.S, *B)); })
      .def("split_predecessors", splitPredecessors, "predecessors"_a, "name"_a = "")
      .def(
          "split_edge",
          [](const BlockRef &From, const BlockRef &To, Text Name) {
            return splitPredecessors(To, {nb::find(From)}, Name);
          },
          "successor"_a, "name"_a = "");
  classOf<InstructionRef>()
      .def("inline", inlineCall)
      .def("redirect", redirect, "callee"_a, "arguments"_a = nb::none());
  classOf<FunctionRef>().def("clone", cloneFunction, "name"_a, nb::kw_only(),
                             "parameters"_a = nb::none(), "fixed"_a = nb::none(),
                             "result"_a = nb::none());
}

} // namespace graphpm
