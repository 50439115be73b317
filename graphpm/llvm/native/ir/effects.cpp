#include "effects.h"

#include "passes/stamps.h"
#include "session.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/AttributeMask.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace graphpm {
namespace {

/// A promise is broken by a new instruction that does not make it too.
constexpr Attribute::AttrKind Promises[] = {
    Attribute::NoUnwind,  Attribute::WillReturn,   Attribute::NoSync,      Attribute::NoFree,
    Attribute::NoRecurse, Attribute::Speculatable, Attribute::MustProgress};
constexpr Attribute::AttrKind FactsOfResult[] = {Attribute::Range,
                                                 Attribute::NoFPClass,
                                                 Attribute::NonNull,
                                                 Attribute::Alignment,
                                                 Attribute::NoAlias,
                                                 Attribute::Dereferenceable,
                                                 Attribute::DereferenceableOrNull};

uint64_t bitOfArgument(unsigned Number) { return uint64_t(1) << std::min(Number, 63u); }

uint64_t bitOfPromise(Attribute::AttrKind Kind) {
  return 1 << (find(Promises, Kind) - std::begin(Promises));
}

SmallVector<const Value *> objectsBehind(const Value *Pointer) {
  SmallVector<const Value *> Objects;
  getUnderlyingObjects(Pointer, Objects);
  return Objects;
}

/// What a function may do now that it did not before. Each field is a set of bits.
struct NewEffects {
  enum { Memory, Broken, Read, Written, Captured, OtherResult, Count };
  std::array<uint64_t, Count> Sets{};

  static NewEffects markedOn(const Function &F) {
    NewEffects Found;
    StringRef Text = F.getFnAttribute(EffectsMark).getValueAsString();
    for (uint64_t &Set : Found.Sets)
      Text.consumeInteger(10, Set), Text.consume_front(" ");
    return Found;
  }

  static NewEffects any() {
    NewEffects All;
    All.Sets.fill(~uint64_t(0));
    All.Sets[Memory] = MemoryEffects::unknown().toIntValue();
    return All;
  }

  /// Returns whether the mark has grown.
  bool addToMark(Function &F) const {
    NewEffects Old = markedOn(F);
    std::string Text;
    bool Grown = false;
    for (auto [Had, New] : zip(Old.Sets, Sets))
      Text += std::to_string(Had | New) + " ", Grown |= bool(New & ~Had);
    if (Grown)
      F.addFnAttr(EffectsMark, Text);
    return Grown;
  }

  MemoryEffects memory() const { return MemoryEffects::createFromIntValue(Sets[Memory]); }
  void add(MemoryEffects More) { Sets[Memory] |= More.toIntValue(); }
  void breakIf(bool Does, Attribute::AttrKind Kind) { Sets[Broken] |= Does * bitOfPromise(Kind); }
  bool breaks(Attribute::AttrKind Kind) const { return Sets[Broken] & bitOfPromise(Kind); }

  void use(const Value *Pointer, ModRefInfo Access, bool Captures) {
    for (const Value *Object : objectsBehind(Pointer)) {
      if (isa<AllocaInst>(Object))
        continue;
      auto *Own = dyn_cast<Argument>(Object);
      uint64_t Arguments = Own                     ? bitOfArgument(Own->getArgNo())
                           : isa<Constant>(Object) ? 0
                                                   : ~uint64_t(0);
      Sets[Read] |= Arguments * isRefSet(Access);
      Sets[Written] |= Arguments * isModSet(Access);
      Sets[Captured] |= Arguments * Captures;
      if (Arguments)
        add(MemoryEffects::argMemOnly(Access));
      if (!Own)
        add(MemoryEffects(IRMemLocation::Other, Access));
    }
  }

  void addCall(const CallBase &Call) {
    MemoryEffects Touched = Call.getMemoryEffects();
    add(Touched.getWithoutLoc(IRMemLocation::ArgMem));
    add(MemoryEffects::argMemOnly(Touched.getModRef(IRMemLocation::Other)));
    for (auto [Number, Given] : enumerate(Call.args()))
      if (Given->getType()->isPtrOrPtrVectorTy()) {
        ModRefInfo Access = Touched.getModRef(IRMemLocation::ArgMem);
        if (Call.onlyReadsMemory(Number))
          Access &= ModRefInfo::Ref;
        use(Given, Access, !Call.doesNotCapture(Number));
      }
    breakIf(!Call.hasFnAttr(Attribute::NoSync), Attribute::NoSync);
    breakIf(!Call.hasFnAttr(Attribute::NoFree) && !Call.onlyReadsMemory(), Attribute::NoFree);
    breakIf(!Call.hasFnAttr(Attribute::NoRecurse) && !Call.hasFnAttr(Attribute::NoCallback),
            Attribute::NoRecurse);
  }

  void addInstruction(const Instruction &I) {
    breakIf(I.mayThrow(), Attribute::NoUnwind);
    breakIf(!I.willReturn(), Attribute::WillReturn);
    breakIf(!isa<PHINode, BranchInst, SwitchInst, ReturnInst>(I) &&
                !isSafeToSpeculativelyExecute(&I),
            Attribute::Speculatable);
    if (auto *Call = dyn_cast<CallBase>(&I))
      return addCall(*Call);
    if (isa<GetElementPtrInst, PHINode, SelectInst, AddrSpaceCastInst>(I))
      return; // The instructions that use the pointer have changed with it.
    ModRefInfo Access = (I.mayReadFromMemory() ? ModRefInfo::Ref : ModRefInfo::NoModRef) |
                        (I.mayWriteToMemory() ? ModRefInfo::Mod : ModRefInfo::NoModRef);
    breakIf(I.isAtomic() || I.isVolatile(), Attribute::NoSync);
    if (I.isVolatile())
      add(MemoryEffects::inaccessibleMemOnly());
    if (isa<FenceInst, VAArgInst>(I))
      add(MemoryEffects::unknown());
    for (const Use &Operand : I.operands())
      if (Operand->getType()->isPtrOrPtrVectorTy()) {
        bool IsAddress = isModOrRefSet(Access) && Operand.getOperandNo() == isa<StoreInst>(I);
        use(Operand, IsAddress ? Access : ModRefInfo::NoModRef, !IsAddress || I.isVolatile());
      }
  }

  /// What these, of a callee, mean for the function that makes `Call`.
  NewEffects through(const CallBase &Call) const {
    NewEffects Caller;
    Caller.Sets[Broken] = Sets[Broken];
    Caller.Sets[OtherResult] = Sets[OtherResult] && !Call.use_empty();
    Caller.add(memory().getWithoutLoc(IRMemLocation::ArgMem));
    Caller.add(MemoryEffects::argMemOnly(memory().getModRef(IRMemLocation::Other)));
    for (auto [Number, Given] : enumerate(Call.args()))
      if (uint64_t Bit = bitOfArgument(Number); Given->getType()->isPtrOrPtrVectorTy())
        Caller.use(Given,
                   (Sets[Read] & Bit ? ModRefInfo::Ref : ModRefInfo::NoModRef) |
                       (Sets[Written] & Bit ? ModRefInfo::Mod : ModRefInfo::NoModRef),
                   Sets[Captured] & Bit);
    return Caller;
  }

  /// Of a function or a call, which `Home` is or contains.
  AttributeList weaken(AttributeList List, unsigned Arguments, const Function &Home) const {
    LLVMContext &Context = Home.getContext();
    // On Arm, a function that may throw needs a runtime, which a build without tables may lack.
    bool CannotUnwind =
        !Home.hasUWTable() && Home.getParent()->getTargetTriple().isTargetEHABICompatible();
    for (Attribute::AttrKind Kind : Promises)
      if (breaks(Kind) && !(Kind == Attribute::NoUnwind && CannotUnwind))
        List = List.removeFnAttribute(Context, Kind);
    if (MemoryEffects Now = List.getMemoryEffects() | memory(); Now == MemoryEffects::unknown())
      List = List.removeFnAttribute(Context, Attribute::Memory);
    else
      List = List.addFnAttribute(Context, Attribute::getWithMemoryEffects(Context, Now));
    for (Attribute::AttrKind Kind : FactsOfResult)
      if (Sets[OtherResult])
        List = List.removeRetAttribute(Context, Kind);
    for (unsigned Number = 0; Number != Arguments; ++Number) {
      uint64_t Bit = bitOfArgument(Number);
      AttributeMask False;
      if (Sets[Captured] & Bit)
        False.addAttribute(Attribute::Captures);
      if ((Sets[Read] | Sets[Captured]) & Bit)
        False.addAttribute(Attribute::ReadNone)
            .addAttribute(Attribute::WriteOnly)
            .addAttribute(Attribute::Initializes);
      if ((Sets[Written] | Sets[Captured]) & Bit)
        False.addAttribute(Attribute::ReadNone)
            .addAttribute(Attribute::ReadOnly)
            .addAttribute(Attribute::NoFree);
      if (Sets[OtherResult])
        False.addAttribute(Attribute::Returned);
      List = List.removeParamAttributes(Context, Number, False);
    }
    return List;
  }

  /// Returns whether any of them is news to the function's callers.
  bool applyTo(Function &F) const {
    F.setAttributes(weaken(F.getAttributes(), F.arg_size(), F));
    return addToMark(F);
  }

  bool applyTo(CallBase &Call) const {
    Call.setAttributes(weaken(Call.getAttributes(), Call.arg_size(), *Call.getFunction()));
    if (Sets[OtherResult])
      Call.setMetadata(LLVMContext::MD_range, nullptr);
    return through(Call).applyTo(*Call.getFunction());
  }
};

unsigned countCycles(const Function &F) {
  SmallVector<std::pair<const BasicBlock *, const BasicBlock *>> Backedges;
  // The pass may be in the middle of building the function.
  if (all_of(F, [](const BasicBlock &Block) { return Block.getTerminator(); }))
    FindFunctionBackedges(F, Backedges);
  return Backedges.size();
}

bool hasReturn(const Function &F) {
  return any_of(F,
                [](const BasicBlock &B) { return isa_and_nonnull<ReturnInst>(B.getTerminator()); });
}

void findCallsTo(GlobalValue &Callee, SmallVectorImpl<CallBase *> &Calls) {
  for (Use &Each : Callee.uses())
    if (auto *Call = dyn_cast<CallBase>(Each.getUser()); Call && Call->isCallee(&Each))
      Calls.push_back(Call);
    else if (auto *Alias = dyn_cast<GlobalAlias>(Each.getUser()))
      findCallsTo(*Alias, Calls);
}

} // namespace

Unedited::Record Unedited::describe(Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  Record Now{{}, {}, Call ? Call->getCalledOperand() : nullptr, {}};
  if (Call)
    Now.Attributes = Call->getAttributes();
  Now.Effects = hash_combine(I.getOpcode(), I.isVolatile(), I.isAtomic(), Now.Callee,
                             Now.Attributes.getRawPointer());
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
    Records[&I] = describe(I);
  Cycles = F.empty() ? 0 : countCycles(F);
}

bool Unedited::returnsOtherValues(Function &F) const {
  SmallSetVector<Instruction *, 16> Sources;
  for (BasicBlock &Block : F)
    if (auto *Return = dyn_cast<ReturnInst>(Block.getTerminator());
        Return && Return->getReturnValue())
      Sources.insert(Return);
  for (unsigned Next = 0; Next != Sources.size(); ++Next) {
    Instruction &I = *Sources[Next];
    if (auto Old = Records.find(&I);
        Old == Records.end() || Old->second.Result != describe(I).Result)
      return true;
    for (Value *Operand : I.operands())
      if (auto *Source = dyn_cast<Instruction>(Operand))
        Sources.insert(Source);
  }
  return false;
}

bool Unedited::mend(Function &F) const {
  if (Records.empty() || F.empty()) // A new body's attributes are the pass's own promise.
    return false;
  if (F.doesNotReturn() && !Returned && hasReturn(F))
    throw Misuse("it makes '" + F.getName() +
                 "' return, but that function is noreturn, so its callers have no code after the "
                 "call; give them some, and discard the attribute");
  NewEffects Added;
  for (Instruction &I : instructions(F)) {
    auto Old = Records.find(&I);
    Record Now = describe(I);
    if (Old != Records.end() && Old->second.Effects == Now.Effects)
      continue;
    // The attributes of a call that has been redirected are still about the old callee.
    if (Old != Records.end() && Now.Callee && Old->second.Callee != Now.Callee &&
        Old->second.Attributes == Now.Attributes) {
      auto &Call = cast<CallBase>(I);
      Call.setAttributes(NewEffects::any().weaken(Now.Attributes, Call.arg_size(), F));
    }
    Added.addInstruction(I);
  }
  bool MaySpin = countCycles(F) > Cycles;
  Added.breakIf(MaySpin, Attribute::WillReturn);
  Added.breakIf(MaySpin, Attribute::MustProgress);
  Added.Sets[NewEffects::OtherResult] = returnsOtherValues(F);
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

std::vector<Function *> markedFunctions(Module &M) {
  std::vector<Function *> Marked;
  for (Function &F : M)
    if (F.hasFnAttribute(EffectsMark))
      Marked.push_back(&F);
  return Marked;
}

void mendAllCallers(Module &M, FunctionAnalysisManager *FAM) {
  std::vector<Function *> News = markedFunctions(M);
  if (News.empty())
    return;
  // A call through a pointer says what its callee does if that was declared `const` or `pure`.
  DenseMap<FunctionType *, SmallVector<CallBase *>> Indirect;
  for (Function &F : M)
    for (Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallBase>(&I); Call && !Call->getCalledFunction() &&
                                               !Call->isInlineAsm() &&
                                               Call->getAttributes().hasFnAttr(Attribute::Memory))
        Indirect[Call->getFunctionType()].push_back(Call);
  while (!News.empty()) {
    mendCallers(std::exchange(News, {}), FAM);
    for (Function *F : markedFunctions(M))
      if (F->hasAddressTaken() || !F->hasLocalLinkage())
        for (CallBase *Call : Indirect.lookup(F->getFunctionType())) {
          if (NewEffects::markedOn(*F).applyTo(*Call))
            News.push_back(Call->getFunction());
          if (FAM)
            FAM->invalidate(*Call->getFunction(), afterPython(/*KeepsControlFlow=*/true));
        }
  }
  for (Function *F : markedFunctions(M))
    F->removeFnAttr(EffectsMark);
}

} // namespace graphpm
