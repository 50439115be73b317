// What an edit lets a function do that it could not before, and which attributes that makes false.
// It is a part of effects.cpp.
#pragma once

#include "compat/api.h"
#include "effects.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/AttributeMask.h"
#include "llvm/IR/Instructions.h"

namespace graphpm::effects {

using namespace llvm;

/// A promise is broken by a new instruction that does not make it too.
constexpr Attribute::AttrKind Promises[] = {
    Attribute::NoUnwind,  Attribute::WillReturn,   Attribute::NoSync,      Attribute::NoFree,
    Attribute::NoRecurse, Attribute::Speculatable, Attribute::MustProgress};
constexpr Attribute::AttrKind FactsOfValue[] = {Attribute::Range,
                                                Attribute::NoFPClass,
                                                Attribute::NonNull,
                                                Attribute::Alignment,
                                                Attribute::NoAlias,
                                                Attribute::Dereferenceable,
                                                Attribute::DereferenceableOrNull};

inline uint64_t bitOfArgument(unsigned Number) { return uint64_t(1) << std::min(Number, 63u); }

inline uint64_t bitOfPromise(Attribute::AttrKind Kind) {
  return 1 << (find(Promises, Kind) - std::begin(Promises));
}

inline SmallVector<const Value *> objectsBehind(const Value *Pointer) {
  SmallVector<const Value *> Objects;
  getUnderlyingObjects(Pointer, Objects);
  return Objects;
}

/// What a function may do now that it did not before. Each field is a set of bits.
struct NewEffects {
  enum {
    Memory, // As `MemoryEffects` has it.
    Broken, // A bit for each of the `Promises`.
    Read,   // A bit for each argument, as in the next two.
    Written,
    Captured,
    OtherResult,    // It may return a value that it could not.
    FewerWrites,    // It may leave out a write that it always made.
    Returns,        // It never did.
    OtherArguments, // One of its calls has a mark too: see `Unedited::mend`.
    Count
  };
  std::array<uint64_t, Count> Sets{};

  static NewEffects parse(StringRef Text) {
    NewEffects Found;
    for (uint64_t &Set : Found.Sets)
      Text.consumeInteger(10, Set), Text.consume_front(" ");
    return Found;
  }

  static NewEffects markedOn(const Function &F) {
    return parse(F.getFnAttribute(EffectsMark).getValueAsString());
  }

  std::string text() const {
    std::string Text;
    for (uint64_t Set : Sets)
      Text += std::to_string(Set) + " ";
    return Text;
  }

  NewEffects operator|(NewEffects Other) const {
    for (auto [Theirs, Own] : zip(Other.Sets, Sets))
      Theirs |= Own;
    return Other;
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
    bool Grown = (Old | *this).Sets != Old.Sets;
    if (Grown)
      F.addFnAttr(EffectsMark, (Old | *this).text());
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
    // This very call may close a cycle, of which the callee's attributes know nothing.
    bool MayRecurse = Call.getCalledFunction() && !Call.getCalledFunction()->isDeclaration();
    breakIf(MayRecurse, Attribute::NoRecurse);
    breakIf(MayRecurse, Attribute::WillReturn);
  }

  void addInstruction(const Instruction &I) {
    breakIf(I.mayThrow(), Attribute::NoUnwind);
    breakIf(!I.willReturn(), Attribute::WillReturn);
    breakIf(!isa<PHINode, SwitchInst, ReturnInst>(I) && !compat::isBranch(I) &&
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
    Caller.Sets[FewerWrites] = Sets[FewerWrites];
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

  /// Likewise for a call of which nothing is known.
  NewEffects throughAnyCall() const {
    NewEffects Caller = *this;
    for (unsigned Set : {Read, Written, Captured})
      Caller.Sets[Set] = Sets[Set] ? ~uint64_t(0) : 0;
    ModRefInfo Access = memory().getModRef(IRMemLocation::Other) |
                        (Sets[Read] ? ModRefInfo::Ref : ModRefInfo::NoModRef) |
                        (Sets[Written] ? ModRefInfo::Mod : ModRefInfo::NoModRef);
    Caller.add(MemoryEffects::argMemOnly(Access) | MemoryEffects(IRMemLocation::Other, Access));
    Caller.Sets[Returns] = Caller.Sets[OtherArguments] = 0;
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
    if (Sets[Returns])
      List = List.removeFnAttribute(Context, Attribute::NoReturn);
    for (Attribute::AttrKind Kind : FactsOfValue)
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
      if (Sets[FewerWrites])
        False.addAttribute(Attribute::Initializes);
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

} // namespace graphpm::effects
