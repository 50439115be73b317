// What an instruction has besides its operands: flags, cases, alignment, ordering and the like.
#include "handles.h"

#include "llvm/IR/Operator.h"

using namespace llvm;

namespace graphpm {
namespace {

using Subject = const InstructionRef &;

struct Flag {
  const char *Name;
  bool (*Fits)(Instruction &);
  bool (*Get)(Instruction &);
  void (*Set)(Instruction &, bool); // Null if it follows from something else.
};

template <typename... Kinds> bool is(Instruction &I) { return isa<Kinds...>(I); }

template <typename Kind, auto Get, auto Set> constexpr Flag member(const char *Name) {
  return {Name, is<Kind>, [](Instruction &I) -> bool { return (cast<Kind>(I).*Get)(); },
          [](Instruction &I, bool On) { (cast<Kind>(I).*Set)(On); }};
}

template <auto Get, auto Set, typename... Kinds> constexpr Flag common(const char *Name) {
  return {Name, is<Kinds...>, [](Instruction &I) { return (I.*Get)(); },
          [](Instruction &I, bool On) { (I.*Set)(On); }};
}

/// As in IR, "fast" stands for all of these.
template <auto Get, auto Set> constexpr Flag ofFloat(const char *Name) {
  return {Name, is<FPMathOperator>, [](Instruction &I) { return !I.isFast() && (I.*Get)(); },
          [](Instruction &I, bool On) { (I.*Set)(On); }};
}

/// As in IR, "inbounds" stands for "nusw" too.
template <GEPNoWrapFlags (*Bits)()> constexpr Flag ofAddress(const char *Name) {
  return {Name, is<GetElementPtrInst>,
          [](Instruction &I) {
            GEPNoWrapFlags Own = cast<GetElementPtrInst>(I).getNoWrapFlags();
            return (Own & Bits()) == Bits() &&
                   !(Own.isInBounds() && Bits() == GEPNoWrapFlags::noUnsignedSignedWrap());
          },
          [](Instruction &I, bool On) {
            auto &Address = cast<GetElementPtrInst>(I);
            Address.setNoWrapFlags(On ? Address.getNoWrapFlags() | Bits() : GEPNoWrapFlags::none());
          }};
}

template <CallInst::TailCallKind Kind> constexpr Flag ofCall(const char *Name) {
  return {Name, is<CallInst>,
          [](Instruction &I) {
            auto &Call = cast<CallInst>(I);
            return Kind == CallInst::TCK_Tail ? Call.isTailCall() : Call.getTailCallKind() == Kind;
          },
          [](Instruction &I, bool On) {
            cast<CallInst>(I).setTailCallKind(On ? Kind : CallInst::TCK_None);
          }};
}

using In = Instruction;
using Exchange = AtomicCmpXchgInst;

// To set flags is to clear them all, and then to set those that are wanted in this order.
const Flag AllFlags[] = {
    common<&In::hasNoUnsignedWrap, &In::setHasNoUnsignedWrap, OverflowingBinaryOperator, TruncInst>(
        "nuw"),
    common<&In::hasNoSignedWrap, &In::setHasNoSignedWrap, OverflowingBinaryOperator, TruncInst>(
        "nsw"),
    common<&In::isExact, &In::setIsExact, PossiblyExactOperator>("exact"),
    common<&In::hasNonNeg, &In::setNonNeg, PossiblyNonNegInst>("nneg"),
    member<PossiblyDisjointInst, &PossiblyDisjointInst::isDisjoint,
           &PossiblyDisjointInst::setIsDisjoint>("disjoint"),
    member<ICmpInst, &ICmpInst::hasSameSign, &ICmpInst::setSameSign>("samesign"),
    ofAddress<GEPNoWrapFlags::inBounds>("inbounds"),
    ofAddress<GEPNoWrapFlags::noUnsignedSignedWrap>("nusw"),
    ofAddress<GEPNoWrapFlags::noUnsignedWrap>("nuw"),
    common<&In::isFast, &In::setFast, FPMathOperator>("fast"),
    ofFloat<&In::hasAllowReassoc, &In::setHasAllowReassoc>("reassoc"),
    ofFloat<&In::hasNoNaNs, &In::setHasNoNaNs>("nnan"),
    ofFloat<&In::hasNoInfs, &In::setHasNoInfs>("ninf"),
    ofFloat<&In::hasNoSignedZeros, &In::setHasNoSignedZeros>("nsz"),
    ofFloat<&In::hasAllowReciprocal, &In::setHasAllowReciprocal>("arcp"),
    ofFloat<&In::hasAllowContract, &In::setHasAllowContract>("contract"),
    ofFloat<&In::hasApproxFunc, &In::setHasApproxFunc>("afn"),
    member<Exchange, &Exchange::isWeak, &Exchange::setWeak>("weak"),
    member<LoadInst, &LoadInst::isVolatile, &LoadInst::setVolatile>("volatile"),
    member<StoreInst, &StoreInst::isVolatile, &StoreInst::setVolatile>("volatile"),
    member<AtomicRMWInst, &AtomicRMWInst::isVolatile, &AtomicRMWInst::setVolatile>("volatile"),
    member<Exchange, &Exchange::isVolatile, &Exchange::setVolatile>("volatile"),
    {"volatile", is<CallBase>, [](In &I) { return I.isVolatile(); }, nullptr},
    {"atomic", is<Instruction>, [](In &I) { return I.isAtomic(); }, nullptr},
    ofCall<CallInst::TCK_Tail>("tail"),
    ofCall<CallInst::TCK_MustTail>("musttail"),
    ofCall<CallInst::TCK_NoTail>("notail"),
    member<AllocaInst, &AllocaInst::isUsedWithInAlloca, &AllocaInst::setUsedWithInAlloca>(
        "inalloca"),
    member<AllocaInst, &AllocaInst::isSwiftError, &AllocaInst::setSwiftError>("swifterror"),
    member<LandingPadInst, &LandingPadInst::isCleanup, &LandingPadInst::setCleanup>("cleanup")};

std::vector<std::string> flagsOf(Subject Given) {
  Instruction &I = *Given;
  std::vector<std::string> Names;
  for (const Flag &Each : AllFlags)
    if (Each.Fits(I) && Each.Get(I))
      Names.push_back(Each.Name);
  return Names;
}

void setFlags(Subject Given, const std::vector<std::string> &Names) {
  Instruction &I = *Given;
  auto Own = make_filter_range(AllFlags, [&](const Flag &Each) { return Each.Fits(I); });
  for (Text Name : Names)
    require(any_of(Own, [&](const Flag &Each) { return Name == Each.Name; }),
            Twine("'") + I.getOpcodeName() + "' cannot have the flag '" + Name + "'");
  for (const Flag &Each : Own)
    require(Each.Set || Each.Get(I) == is_contained(Names, Each.Name),
            Twine("the flag '") + Each.Name + "' cannot be changed");
  Given.S->edit(*I.getFunction());
  for (bool On : {false, true})
    for (const Flag &Each : Own)
      if (Each.Set && (!On || is_contained(Names, Each.Name)))
        Each.Set(I, On);
}

/// Calls `Act` on the instruction as the one of `Kinds` that it is.
template <typename... Kinds, typename Action>
void asOneOf(Subject I, const char *Property, Action Act) {
  require(((isa<Kinds>(*I) && (Act(cast<Kinds>(*I)), true)) || ...),
          Twine("'") + I->getOpcodeName() + "' has no " + Property);
}

template <typename Action> void asAligned(Subject I, Action Act) {
  asOneOf<LoadInst, StoreInst, AllocaInst, AtomicRMWInst, Exchange>(I, "alignment", Act);
}

nb::dict casesOf(Subject I) {
  nb::dict All;
  for (auto &Each : having<SwitchInst>(I, "cases").cases())
    All[wrap(I.S, Each.getCaseValue()).attr("value")] = wrap(I.S, Each.getCaseSuccessor());
  return All;
}

void setCases(Subject I, nb::dict Given) {
  auto &Switch = having<SwitchInst>(I, "cases");
  auto All = toCases(I.S, *I->getFunction(), Given, Switch.getCondition()->getType());
  I.S->editControlFlow(*I->getFunction());
  while (Switch.getNumCases())
    Switch.removeCase(std::prev(Switch.case_end()));
  for (auto [Key, Target] : All)
    Switch.addCase(Key, Target);
  Switch.setMetadata(LLVMContext::MD_prof, nullptr); // It has a weight for each of the old cases.
}

std::string orderingOf(Subject I) {
  AtomicOrdering Own = AtomicOrdering::NotAtomic;
  if (auto *Both = dyn_cast<Exchange>(&*I))
    Own = Both->getSuccessOrdering();
  else
    asOneOf<LoadInst, StoreInst, AtomicRMWInst, FenceInst>(
        I, "ordering", [&](auto &Each) { Own = Each.getOrdering(); });
  return Own == AtomicOrdering::NotAtomic ? "" : toIRString(Own);
}

} // namespace

Cases toCases(const SessionPtr &S, Function &In, nb::dict Given, Type *Ty) {
  Cases All;
  for (auto [Key, Target] : Given) {
    auto *Number = dyn_cast<ConstantInt>(toValue(S, Key, Ty));
    require(Number, "a case must be a constant integer");
    Value *Block = usableIn(In, toValue(S, Target, Type::getLabelTy(In.getContext())));
    All.emplace_back(Number, cast<BasicBlock>(Block));
  }
  return All;
}

Align toAlignment(uint64_t Bytes) {
  require(isPowerOf2_64(Bytes) && Bytes <= Value::MaximumAlignment,
          "an alignment must be a power of two");
  return Align(Bytes);
}

void bindDetails(nb::class_<InstructionRef, ValueRef> &Class) {
  Class.def_prop_rw("flags", flagsOf, setFlags)
      .def_prop_rw("cases", casesOf, setCases)
      .def_prop_rw(
          "alignment",
          [](Subject I) {
            uint64_t Bytes = 0;
            asAligned(I, [&](auto &Each) { Bytes = Each.getAlign().value(); });
            return Bytes;
          },
          [](Subject I, uint64_t Bytes) {
            Align New = toAlignment(Bytes);
            asAligned(I, [&](auto &Each) { I.S->edit(*I->getFunction()), Each.setAlignment(New); });
          })
      .def_prop_ro("ordering", orderingOf)
      .def_prop_ro("operation",
                   [](Subject I) {
                     auto Own = having<AtomicRMWInst>(I, "operation").getOperation();
                     return AtomicRMWInst::getOperationName(Own).str();
                   })
      .def_prop_ro("indices",
                   [](Subject I) {
                     std::vector<unsigned> All;
                     asOneOf<ExtractValueInst, InsertValueInst>(
                         I, "indices", [&](auto &Each) { All = Each.getIndices().vec(); });
                     return All;
                   })
      .def_prop_ro("mask",
                   [](Subject I) {
                     std::vector<std::optional<int>> All;
                     for (int Lane : having<ShuffleVectorInst>(I, "mask").getShuffleMask())
                       All.push_back(Lane < 0 ? std::nullopt : std::optional(Lane));
                     return All;
                   })
      .def_prop_ro("signature", [](Subject I) {
        return wrap(I.S, having<CallBase>(I, "signature").getFunctionType());
      });
}

} // namespace graphpm
