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
            Twine("the flag '") + Each.Name + "' follows from the ordering or the arguments");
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

void change(Subject I) { I.S->edit(*I->getFunction()); }

void setOrdering(Subject I, Text Name) {
  AtomicOrdering New = toOrdering(Name);
  require(isa<LoadInst, StoreInst>(*I) || isStrongerThanUnordered(New),
          "'" + Name + "' is only for a load or a store");
  if (auto *Both = dyn_cast<Exchange>(&*I))
    return change(I), Both->setSuccessOrdering(New);
  asOneOf<LoadInst, StoreInst, AtomicRMWInst, FenceInst>(
      I, "ordering", [&](auto &Each) { change(I), Each.setOrdering(New); });
}

template <typename Action> void asScoped(Subject I, Action Act) {
  asOneOf<LoadInst, StoreInst, AtomicRMWInst, FenceInst, Exchange>(I, "scope", Act);
}

nb::list bundlesOf(Subject I) {
  auto &Call = having<CallBase>(I, "bundles");
  nb::list All;
  for (unsigned N = 0; N != Call.getNumOperandBundles(); ++N) {
    OperandBundleUse Bundle = Call.getOperandBundleAt(N);
    All.append(nb::make_tuple(Bundle.getTagName().str(), wrapAll(I.S, Bundle.Inputs)));
  }
  return All;
}

void bindCallDetails() {
  classOf<InstructionRef>()
      .def_prop_ro(
          "signature",
          [](Subject I) { return wrap(I.S, having<CallBase>(I, "signature").getFunctionType()); })
      .def_prop_ro(
          "called",
          [](Subject I) { return wrap(I.S, having<CallBase>(I, "callee").getCalledOperand()); })
      .def_prop_ro("bundles", bundlesOf)
      .def_prop_ro("result_attributes",
                   [](Subject I) {
                     having<CallBase>(I, "attributes");
                     return attributesOf(I, AttributeList::ReturnIndex);
                   })
      .def_prop_ro("argument_attributes",
                   [](Subject I) {
                     nb::list All;
                     for (unsigned N : seq(having<CallBase>(I, "attributes").arg_size()))
                       All.append(attributesOf(I, AttributeList::FirstArgIndex + N));
                     return All;
                   })
      .def_prop_rw(
          "calling_convention",
          [](Subject I) {
            return conventionName(having<CallBase>(I, "convention").getCallingConv());
          },
          [](Subject I, Text Name) {
            auto &Call = having<CallBase>(I, "convention");
            CallingConv::ID New = toConvention(Name);
            change(I), Call.setCallingConv(New);
          })
      .def_prop_ro("unwind_target", [](Subject I) {
        BasicBlock *Pad = nullptr;
        asOneOf<InvokeInst, CatchSwitchInst, CleanupReturnInst>(
            I, "unwind target", [&](auto &Each) { Pad = Each.getUnwindDest(); });
        return wrap(I.S, Pad);
      });
}

} // namespace

AtomicOrdering toOrdering(Text Name) {
  using Order = AtomicOrdering;
  for (Order Each : {Order::Unordered, Order::Monotonic, Order::Acquire, Order::Release,
                     Order::AcquireRelease, Order::SequentiallyConsistent})
    if (Name == toIRString(Each))
      return Each;
  require(Name.empty(), "'" + Name + "' is not monotonic, acquire, release, acq_rel or seq_cst");
  return Order::NotAtomic;
}

AtomicRMWInst::BinOp toOperation(Text Name) {
  return named<AtomicRMWInst::BinOp>(Name, AtomicRMWInst::FIRST_BINOP, AtomicRMWInst::LAST_BINOP,
                                     AtomicRMWInst::getOperationName, "an atomic operation");
}

CmpInst::Predicate toPredicate(Text Name, bool OfFloats) {
  return named<CmpInst::Predicate>(
      Name, OfFloats ? CmpInst::FIRST_FCMP_PREDICATE : CmpInst::FIRST_ICMP_PREDICATE,
      OfFloats ? CmpInst::LAST_FCMP_PREDICATE : CmpInst::LAST_ICMP_PREDICATE,
      CmpInst::getPredicateName, "a predicate for that type");
}

std::vector<int> toMask(const Lanes &Given, Value *Vector) {
  std::vector<int> Mask;
  for (std::optional<int> Lane : Given) {
    require(Lane.value_or(0) >= 0, "a lane is a number from 0, or None for poison");
    Mask.push_back(Lane.value_or(PoisonMaskElem));
  }
  require(!Mask.empty() && ShuffleVectorInst::isValidOperands(Vector, Vector, Mask),
          "that is no mask for two of " + text(*Vector->getType()));
  return Mask;
}

Cases toCases(const SessionPtr &S, Function &In, nb::dict Given, Type *Ty) {
  Cases All;
  for (auto [Key, Target] : Given) {
    auto *Number = dyn_cast<ConstantInt>(toValue(S, Key, Ty));
    require(Number, "a case must be a constant integer");
    All.emplace_back(Number, localTo<BasicBlock>(S, In, Target, "a block"));
  }
  return All;
}

Align toAlignment(uint64_t Bytes) {
  require(isPowerOf2_64(Bytes) && Bytes <= Value::MaximumAlignment,
          "an alignment must be a power of two");
  return Align(Bytes);
}

void bindDetails() {
  bindCallDetails();
  classOf<InstructionRef>()
      .def_prop_rw("flags", flagsOf, setFlags)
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
            asAligned(I, [&](auto &Each) { change(I), Each.setAlignment(New); });
          })
      .def_prop_rw("ordering", orderingOf, setOrdering)
      .def_prop_rw(
          "failure_ordering",
          [](Subject I) {
            return toIRString(having<Exchange>(I, "such ordering").getFailureOrdering());
          },
          [](Subject I, Text Name) {
            auto &Both = having<Exchange>(I, "such ordering");
            AtomicOrdering New = toOrdering(Name);
            require(Exchange::isValidFailureOrdering(New), "'" + Name + "' cannot order a failure");
            change(I), Both.setFailureOrdering(New);
          })
      .def_prop_rw(
          "sync_scope",
          [](Subject I) {
            SyncScope::ID Id = 0;
            asScoped(I, [&](auto &Each) { Id = Each.getSyncScopeID(); });
            return I->getContext().getSyncScopeName(Id)->str();
          },
          [](Subject I, Text Name) {
            asScoped(I, [&](auto &Each) {
              change(I), Each.setSyncScopeID(I->getContext().getOrInsertSyncScopeID(Name));
            });
          })
      .def_prop_rw(
          "operation",
          [](Subject I) {
            auto Own = having<AtomicRMWInst>(I, "operation").getOperation();
            return AtomicRMWInst::getOperationName(Own).str();
          },
          [](Subject I, Text Name) {
            auto &Update = having<AtomicRMWInst>(I, "operation");
            auto New = toOperation(Name);
            change(I), Update.setOperation(New);
          })
      .def_prop_rw(
          "predicate",
          [](Subject I) {
            return CmpInst::getPredicateName(having<CmpInst>(I, "predicate").getPredicate()).str();
          },
          [](Subject I, Text Name) {
            auto &Comparison = having<CmpInst>(I, "predicate");
            auto New = toPredicate(Name, isa<FCmpInst>(Comparison));
            change(I), Comparison.setPredicate(New);
          })
      .def_prop_ro("indices",
                   [](Subject I) {
                     std::vector<unsigned> All;
                     asOneOf<ExtractValueInst, InsertValueInst>(
                         I, "indices", [&](auto &Each) { All = Each.getIndices().vec(); });
                     return All;
                   })
      .def_prop_rw(
          "mask",
          [](Subject I) {
            Lanes All;
            for (int Lane : having<ShuffleVectorInst>(I, "mask").getShuffleMask())
              All.push_back(Lane < 0 ? std::nullopt : std::optional(Lane));
            return All;
          },
          [](Subject I, const Lanes &Given) {
            auto &Shuffle = having<ShuffleVectorInst>(I, "mask");
            require(Given.size() == Shuffle.getShuffleMask().size(), "a mask must keep its length");
            std::vector<int> New = toMask(Given, Shuffle.getOperand(0));
            change(I), Shuffle.setShuffleMask(New);
          });
}

} // namespace graphpm
