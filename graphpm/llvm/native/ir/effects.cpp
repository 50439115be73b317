#include "effects.h"

#include "new_effects.h"
#include "parts/context.h"
#include "passes/stamps.h"
#include "session.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"

using namespace graphpm::effects;

namespace graphpm {
namespace {

unsigned countCycles(const Function &F) {
  SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> Backedges;
  // The pass may be in the middle of building the function.
  if (all_of(F, [](const BasicBlock &Block) { return compat::terminatorOf(Block); }))
    FindFunctionBackedges(F, Backedges);
  return Backedges.size();
}

bool hasReturn(const Function &F) {
  return any_of(
      F, [](const BasicBlock &B) { return isa_and_nonnull<ReturnInst>(compat::terminatorOf(B)); });
}

void findCallsTo(GlobalValue &Callee, SmallVectorImpl<CallBase *> &Calls) {
  for (Use &Each : Callee.uses())
    if (auto *Call = dyn_cast<CallBase>(Each.getUser()); Call && Call->isCallee(&Each))
      Calls.push_back(Call);
    else if (auto *Alias = dyn_cast<GlobalAlias>(Each.getUser()))
      findCallsTo(*Alias, Calls);
}

bool isOrdered(const Instruction &I) {
  auto *Load = dyn_cast<LoadInst>(&I);
  auto *Store = dyn_cast<StoreInst>(&I);
  return (!Load || !Load->isUnordered()) && (!Store || !Store->isUnordered());
}

/// LLVM has made it a constant if nothing wrote to it, and has folded the loads from it.
void requireWritable(const Instruction &I) {
  const Value *Target = isa<StoreInst>(I) ? I.getOperand(1)
                        : isa<AtomicRMWInst, AtomicCmpXchgInst, AnyMemIntrinsic>(I)
                            ? I.getOperand(0)
                            : nullptr;
  auto *Variable = Target ? dyn_cast<GlobalVariable>(getUnderlyingObject(Target)) : nullptr;
  if (Variable && Variable->isConstant())
    throw Misuse("it adds a write to '" + Variable->getName() + "', which is a constant");
}

/// `tail` says that a callee cannot reach the caller's stack.
bool mayExposeStack(const Instruction &I) {
  if (I.isLifetimeStartOrEnd() || isa<LoadInst, GetElementPtrInst>(I))
    return false;
  return any_of(I.operands(), [&](const Use &Operand) {
    bool IsAddress = isa<StoreInst>(I) && Operand.getOperandNo() == 1;
    return !IsAddress && Operand->getType()->isPtrOrPtrVectorTy() &&
           any_of(objectsBehind(Operand), [](const Value *Object) {
             auto *Own = dyn_cast<Argument>(Object);
             return isa<AllocaInst>(Object) || (Own && Own->hasByValAttr());
           });
  });
}

Function *localCallee(Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  Function *Callee = Call ? Call->getCalledFunction() : nullptr;
  return Callee && Callee->hasLocalLinkage() ? Callee : nullptr;
}

/// `ipsccp` infers these from the calls that it sees.
void forgetCallersArguments(Function &Callee) {
  for (Argument &Each : Callee.args())
    for (auto Kind : {Attribute::Range, Attribute::NonNull, Attribute::NoFPClass})
      Each.removeAttr(Kind);
}

/// A call through a pointer says what its callee does if that was declared `const` or `pure`.
DenseMap<FunctionType *, SmallVector<CallBase *>> trustingIndirectCalls(Module &M) {
  DenseMap<FunctionType *, SmallVector<CallBase *>> Found;
  for (Function &F : M)
    for (Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallBase>(&I); Call && !Call->getCalledFunction() &&
                                               !Call->isInlineAsm() &&
                                               Call->getAttributes().hasFnAttr(Attribute::Memory))
        Found[Call->getFunctionType()].push_back(Call);
  return Found;
}

} // namespace

AttributeList forAnyCallee(AttributeList List, unsigned Arguments, const Function &Caller) {
  return NewEffects::any().weaken(List, Arguments, Caller);
}

void forgetOperand(Use &Operand) {
  auto &I = *cast<Instruction>(Operand.getUser());
  auto *Call = dyn_cast<CallBase>(&I);
  if (Call && Call->isCallee(&Operand))
    Call->setAttributes(forAnyCallee(Call->getAttributes(), Call->arg_size(), *I.getFunction()));
  if (Call && Call->isArgOperand(&Operand)) {
    unsigned Number = Call->getArgOperandNo(&Operand);
    auto *Intrinsic = dyn_cast<AnyMemIntrinsic>(Call);
    bool NeedsAlignment =
        Call->isPassPointeeByValueArgument(Number) || (Intrinsic && Intrinsic->isAtomic());
    for (Attribute::AttrKind Kind : FactsOfValue)
      if (Kind != Attribute::Alignment || !NeedsAlignment)
        Call->removeParamAttr(Number, Kind);
  }
  bool IsStored = isa<StoreInst>(I) && Operand.getOperandNo() == 0;
  if (Operand->getType()->isPointerTy() && !IsStored)
    for (auto Kind : {LLVMContext::MD_range, LLVMContext::MD_nonnull, LLVMContext::MD_align,
                      LLVMContext::MD_dereferenceable, LLVMContext::MD_dereferenceable_or_null,
                      LLVMContext::MD_invariant_load, LLVMContext::MD_tbaa, LLVMContext::MD_callees,
                      LLVMContext::MD_alias_scope, LLVMContext::MD_noalias})
      I.setMetadata(Kind, nullptr);
}

Unedited::Record Unedited::describe(Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  Record Now{hash_combine(I.getOpcode(), I.isVolatile(), I.isAtomic()), {}};
  if (Call)
    Now.Effects =
        hash_combine(Now.Effects, Call->getCalledOperand(), Call->getAttributes().getRawPointer());
  else if (I.isIntDivRem() || I.isAtomic())
    Now.Effects = hash_combine(Now.Effects, isSafeToSpeculativelyExecute(&I), isOrdered(I));
  auto *Compare = dyn_cast<CmpInst>(&I);
  Now.Result = hash_combine(I.getOpcode(), I.getRawSubclassOptionalData(),
                            Compare ? Compare->getPredicate() : 0);
  for (Value *Operand : I.operands()) {
    Now.Result = hash_combine(Now.Result, Operand);
    if (Operand->getType()->isPtrOrPtrVectorTy())
      Now.Effects = hash_combine(Now.Effects, hash_combine_range(objectsBehind(Operand)));
  }
  return Now;
}

Unedited::Unedited(Function &F) : Returned(hasReturn(F)) {
  for (Instruction &I : instructions(F))
    Records[&I] = describe(I), Writes += I.mayWriteToMemory();
  Cycles = F.empty() ? 0 : countCycles(F);
}

DenseSet<const Instruction *> Unedited::withOtherValues(Function &F, bool &HasLostWrite) const {
  SetVector<const Instruction *> Found;
  unsigned OldWrites = 0;
  for (Instruction &I : instructions(F)) {
    auto Old = Records.find(&I);
    if (Old == Records.end() || Old->second.Result != describe(I).Result)
      Found.insert(&I);
    OldWrites += I.mayWriteToMemory() && !Found.contains(&I);
  }
  HasLostWrite = OldWrites < Writes;
  bool MemoryDiffers = false;
  auto Differs = [&] {
    if (!std::exchange(MemoryDiffers, true))
      for (Instruction &I : instructions(F))
        if (I.mayReadFromMemory())
          Found.insert(&I);
  };
  if (HasLostWrite)
    Differs();
  for (unsigned Next = 0; Next != Found.size(); ++Next) {
    if (Found[Next]->mayWriteToMemory())
      Differs();
    for (const User *Each : Found[Next]->users())
      Found.insert(cast<Instruction>(Each));
  }
  return {Found.begin(), Found.end()};
}

bool Unedited::mend(Function &F) const {
  if (Records.empty() || F.empty()) // A new body's attributes are the pass's own promise.
    return false;
  NewEffects Added;
  Added.Sets[NewEffects::Returns] = !Returned && hasReturn(F);
  if (F.doesNotReturn() && Added.Sets[NewEffects::Returns])
    throw Misuse("it makes '" + F.getName() +
                 "' return, but that function is noreturn, so its callers have no code after the "
                 "call; give them some, and discard the attribute");
  bool HasLostWrite, OtherPaths = false, OtherResult = false, ExposesStack = false;
  DenseSet<const Instruction *> Other = withOtherValues(F, HasLostWrite);
  for (Instruction &I : instructions(F)) {
    if (auto Old = Records.find(&I);
        Old == Records.end() || Old->second.Effects != describe(I).Effects) {
      requireWritable(I);
      Added.addInstruction(I);
      ExposesStack |= mayExposeStack(I);
    }
    if (!Other.contains(&I))
      continue;
    (isa<ReturnInst>(I) ? OtherResult : OtherPaths) |= I.isTerminator();
    if (localCallee(I) && I.getNumOperands() > 1) { // The callee may be in another shard.
      cast<CallBase>(I).addFnAttr(Attribute::get(F.getContext(), EffectsMark));
      Added.Sets[NewEffects::OtherArguments] = true;
    }
  }
  for (Instruction &I : instructions(F))
    if (auto *Call = dyn_cast<CallInst>(&I);
        ExposesStack && Call && !Call->isMustTailCall() && Call->isTailCall())
      Call->setTailCall(false);
  bool MaySpin = countCycles(F) > (OtherPaths ? 0 : Cycles);
  Added.breakIf(MaySpin, Attribute::WillReturn);
  Added.breakIf(MaySpin, Attribute::MustProgress);
  Added.Sets[NewEffects::FewerWrites] = HasLostWrite || OtherPaths;
  Added.Sets[NewEffects::OtherResult] =
      !F.getReturnType()->isVoidTy() && (OtherResult || OtherPaths);
  Added.applyTo(F);
  return Added.Sets != NewEffects().Sets;
}

void mendCallers(ArrayRef<Function *> Marked, FunctionAnalysisManager *FAM, const Function *Busy) {
  SetVector<Function *> Pending(Marked.begin(), Marked.end()), Callers;
  while (!Pending.empty()) {
    Function &Callee = *Pending.pop_back_val();
    NewEffects Added = NewEffects::markedOn(Callee);
    SmallVector<CallBase *> Calls;
    findCallsTo(Callee, Calls);
    for (CallBase *Call : Calls) {
      Callers.insert(Call->getFunction());
      if (Added.applyTo(*Call))
        Pending.insert(Call->getFunction());
    }
  }
  for (Function *Caller : Callers)
    if (FAM && Caller != Busy)
      FAM->invalidate(*Caller, afterPython(/*KeepsControlFlow=*/true));
}

bool hasTrustingIndirectCall(Module &M) { return !trustingIndirectCalls(M).empty(); }

std::vector<Function *> markedFunctions(Module &M) {
  std::vector<Function *> Marked;
  for (Function &F : M)
    if (F.hasFnAttribute(EffectsMark))
      Marked.push_back(&F);
  return Marked;
}

bool mendIndirectCallers(Module &M, FunctionAnalysisManager *FAM, const Function *Busy) {
  auto Calls = trustingIndirectCalls(M);
  for (bool HasGrown = !Calls.empty(); std::exchange(HasGrown, false);) {
    std::vector<Function *> Callers;
    for (Function *F : markedFunctions(M))
      if (F->hasAddressTaken() || !F->hasLocalLinkage())
        for (CallBase *Call : Calls.lookup(F->getFunctionType())) {
          HasGrown |= NewEffects::markedOn(*F).applyTo(*Call);
          Callers.push_back(Call->getFunction());
          if (FAM && Call->getFunction() != Busy)
            FAM->invalidate(*Call->getFunction(), afterPython(/*KeepsControlFlow=*/true));
        }
    mendCallers(Callers, FAM, Busy);
  }
  return !Calls.empty();
}

void mendAllCallers(Module &M, FunctionAnalysisManager *FAM) {
  std::vector<Function *> Marked = markedFunctions(M);
  if (Marked.empty())
    return;
  mendCallers(Marked, FAM);
  mendIndirectCallers(M, FAM);
  bool IsPart = M.getNamedMetadata(KeepsMarks);
  for (Function &F : M) {
    if (!IsPart)
      F.removeFnAttr(EffectsMark);
    for (Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallBase>(&I);
          Call && Call->getAttributes().hasFnAttr(EffectsMark)) {
        Call->removeFnAttr(EffectsMark);
        if (Function *Callee = localCallee(I)) {
          forgetCallersArguments(*Callee);
          if (IsPart)
            Callee->addFnAttr(OtherArgumentsMark);
        }
      }
  }
}

void spreadMarks(Module &M, const std::map<std::string, std::string> &Marks,
                 const std::vector<std::string> &OtherArguments) {
  for (const std::string &Name : OtherArguments)
    if (Function *F = M.getFunction(Name))
      forgetCallersArguments(*F);
  SetVector<Function *> Pending;
  auto PassOn = [&](GlobalValue &Callee, NewEffects Added) {
    SmallVector<CallBase *> Calls;
    findCallsTo(Callee, Calls);
    for (CallBase *Call : Calls)
      if (Added.throughAnyCall().applyTo(*Call->getFunction()))
        Pending.insert(Call->getFunction());
  };
  for (auto &[Name, Mark] : Marks)
    if (GlobalValue *Global = M.getNamedValue(Name)) {
      NewEffects Added = NewEffects::parse(Mark);
      if (auto *F = dyn_cast<Function>(Global))
        Added.applyTo(*F);
      PassOn(*Global, Added);
    }
  while (!Pending.empty()) {
    Function &F = *Pending.pop_back_val();
    PassOn(F, NewEffects::markedOn(F));
  }
}

void mendCallsOfOpaqueAliases(Module &Region) {
  SmallVector<CallBase *> Calls;
  for (GlobalVariable &Each : Region.globals())
    if (isPlaceholder(Each))
      findCallsTo(Each, Calls);
  for (CallBase *Call : Calls) {
    Call->setAttributes(
        forAnyCallee(Call->getAttributes(), Call->arg_size(), *Call->getFunction()));
    Call->setMetadata(LLVMContext::MD_range, nullptr);
  }
}

std::string widestMark(const std::vector<std::string> &Marks) {
  NewEffects All;
  for (const std::string &Mark : Marks)
    All = All | NewEffects::parse(Mark);
  return (All | All.throughAnyCall()).text();
}

void markLostAttributes(Function &F, AttributeList Before) {
  LLVMContext &Context = F.getContext();
  AttributeList Expected = NewEffects::markedOn(F).weaken(Before, F.arg_size(), F);
  if (Expected.removeFnAttributes(Context) != F.getAttributes().removeFnAttributes(Context)) {
    NewEffects Any = NewEffects::any();
    Any.Sets[NewEffects::Returns] = 0;
    Any.addToMark(F);
  }
}

} // namespace graphpm
