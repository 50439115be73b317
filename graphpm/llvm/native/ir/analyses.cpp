// LLVM's analyses, read out as data. `graphpm/python_passes/analyses.py` gives them their shape.
#include "handles.h"
#include "visit.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/DominanceFrontier.h"
#include "llvm/Analysis/LazyValueInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/MemorySSA.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/Support/KnownBits.h"

using namespace llvm;

namespace graphpm {
namespace {

template <typename Analysis> typename Analysis::Result &result(const FunctionRef &F) {
  return F.S->result<Analysis>(*F);
}

/// For each block in the tree, its parent or None.
template <typename Analysis> nb::dict parents(const FunctionRef &F) {
  auto &Tree = result<Analysis>(F);
  nb::dict All;
  for (BasicBlock &Block : *F)
    if (auto *Node = Tree.getNode(&Block))
      All[wrap(F.S, &Block)] = wrap(F.S, Node->getIDom() ? Node->getIDom()->getBlock() : nullptr);
  return All;
}

/// A pointer with a size, or else the memory that an instruction touches, with its TBAA and scopes.
MemoryLocation memory(const FunctionRef &F, nb::handle Given, std::optional<uint64_t> Size,
                      bool AsAccess = false) {
  Value *V = usableIn(*F, toValue(F.S, Given, nullptr));
  if (auto *I = dyn_cast<Instruction>(V); I && !Size && (AsAccess || !V->getType()->isPointerTy()))
    if (auto Accessed = MemoryLocation::getOrNone(I))
      return *Accessed;
  require(V->getType()->isPointerTy(),
          "alias queries take pointers, or loads, stores and atomics with no size");
  return MemoryLocation(V,
                        Size ? LocationSize::precise(*Size) : LocationSize::beforeOrAfterPointer());
}

AAResults &aliases(const FunctionRef &F) {
  F.S->read(*F);
  F.S->refresh(*F, /*OnlyForControlFlow=*/true);
  return F.S->Now.FAM->getResult<AAManager>(*F);
}

/// A write is its instruction, a phi its block, and the memory on entry None.
nb::object wrapAccess(const SessionPtr &S, MemoryAccess *Access) {
  auto *Own = dyn_cast<MemoryUseOrDef>(Access);
  return Own ? wrap(S, Own->getMemoryInst()) : wrap(S, Access->getBlock());
}

MemoryUseOrDef &accessOf(const FunctionRef &F, MemorySSA &Memory, nb::handle Given) {
  auto *I = localTo<Instruction>(F.S, *F, Given, "an instruction");
  MemoryUseOrDef *Access = Memory.getMemoryAccess(I);
  require(Access, Twine("that '") + I->getOpcodeName() + "' touches no memory");
  return *Access;
}

/// LLVM's own link from a read is moved by the queries that earlier passes have made.
nb::object lastWrite(const FunctionRef &F, nb::handle Given) {
  MemorySSA &Memory = result<MemorySSAAnalysis>(F).getMSSA();
  MemoryUseOrDef &Access = accessOf(F, Memory, Given);
  if (isa<MemoryDef>(Access))
    return wrapAccess(F.S, Access.getDefiningAccess());
  auto End = Memory.getBlockAccesses(Access.getBlock())->rend();
  for (auto At = std::as_const(Access).getReverseIterator(); At != End; ++At)
    if (!isa<MemoryUse>(*At))
      return wrapAccess(F.S, const_cast<MemoryAccess *>(&*At));
  for (DomTreeNode *Node = Memory.getDomTree()[Access.getBlock()];
       Node && (Node = Node->getIDom());)
    if (auto *Writes = Memory.getBlockDefs(Node->getBlock()))
      return wrapAccess(F.S, const_cast<MemoryAccess *>(&Writes->back()));
  return nb::none();
}

/// The bounds of an integer at an instruction, and its bits that are known. None if it is dead.
nb::object integerFacts(const FunctionRef &F, nb::handle Given, nb::handle Place) {
  Value *V = localTo<Value>(F.S, *F, Given, "a value");
  if (!V->getType()->isIntegerTy())
    throw Misuse("expected an integer, not " + brief(*V));
  auto &Tree = result<DominatorTreeAnalysis>(F);
  auto &Assumed = result<AssumptionAnalysis>(F);
  Instruction *At = !Place.is_none()      ? localTo<Instruction>(F.S, *F, Place, "an instruction")
                    : isa<Instruction>(V) ? cast<Instruction>(V)
                                          : &F->front().front();
  if (!Tree.isReachableFromEntry(At->getParent()))
    return nb::none();
  if (V != At && !Tree.dominates(V, At))
    throw Misuse(brief(*V) + " is not yet computed at that instruction");
  KnownBits Bits = computeKnownBits(V, F->getDataLayout(), &Assumed, At, &Tree);
  if (Bits.hasConflict())
    return nb::none();
  auto &Evolution = result<ScalarEvolutionAnalysis>(F);
  ConstantRange Found = result<LazyValueAnalysis>(F).getConstantRange(V, At, false);
  auto Narrowed = [&](bool Signed) {
    auto Best = Signed ? ConstantRange::Signed : ConstantRange::Unsigned;
    const SCEV *Formula = Evolution.getSCEV(V);
    return Found.intersectWith(ConstantRange::fromKnownBits(Bits, Signed), Best)
        .intersectWith(compat::rangeOf(V, Signed, Assumed, At, Tree), Best)
        .intersectWith(
            Signed ? Evolution.getSignedRange(Formula) : Evolution.getUnsignedRange(Formula), Best);
  };
  ConstantRange Signed = Narrowed(true), Unsigned = Narrowed(false);
  if (Signed.isEmptySet() || Unsigned.isEmptySet())
    return nb::none();
  return nb::make_tuple(
      toPython(Signed.getSignedMin(), true), toPython(Signed.getSignedMax(), true),
      toPython(Unsigned.getUnsignedMin(), false), toPython(Unsigned.getUnsignedMax(), false),
      toPython(Bits.Zero, false), toPython(Bits.One, false));
}

void bindQueries(nb::module_ &Py) {
  using Code = const FunctionRef &;
  Py.def("branch_probabilities", [](Code F) {
    auto &Odds = result<BranchProbabilityAnalysis>(F);
    nb::dict All;
    for (BasicBlock &From : *F)
      for (BasicBlock *To : successors(&From))
        All[nb::make_tuple(wrap(F.S, &From), wrap(F.S, To))] =
            double(Odds.getEdgeProbability(&From, To).getNumerator()) /
            BranchProbability::getDenominator();
    return All;
  });
  Py.def("dominance_frontiers", [](Code F) {
    auto &Frontiers = result<DominanceFrontierAnalysis>(F);
    nb::dict All;
    for (BasicBlock &Block : *F)
      if (auto Own = Frontiers.find(&Block); Own != Frontiers.end())
        All[wrap(F.S, &Block)] = nb::frozenset(wrapAll(F.S, Own->second));
    return All;
  });
  Py.def("last_write", lastWrite, nb::arg(), nb::arg().none());
  Py.def(
      "clobber",
      [](Code F, nb::handle Given) {
        MemorySSA &Memory = result<MemorySSAAnalysis>(F).getMSSA();
        return wrapAccess(
            F.S, Memory.getWalker()->getClobberingMemoryAccess(&accessOf(F, Memory, Given)));
      },
      nb::arg(), nb::arg().none());
  Py.def(
      "memory_phi",
      [](Code F, nb::handle Given) {
        auto *Block = localTo<BasicBlock>(F.S, *F, Given, "a block");
        nb::dict All;
        if (MemoryPhi *Phi = result<MemorySSAAnalysis>(F).getMSSA().getMemoryAccess(Block))
          for (BasicBlock *From : predecessors(Block))
            All[wrap(F.S, From)] =
                wrapAccess(F.S, cast<MemoryAccess>(Phi->getIncomingValueForBlock(From)));
        return All;
      },
      nb::arg(), nb::arg().none());
  Py.def("integer_facts", integerFacts, nb::arg(), nb::arg().none(), nb::arg().none());
  Py.def(
      "cost",
      [](Code F, nb::handle Given, Text Name) {
        static const char *const Kinds[] = {"throughput", "latency", "code-size", "size-latency"};
        auto Kind = named<TargetTransformInfo::TargetCostKind>(Name, Kinds, "a kind of cost");
        auto *I = localTo<Instruction>(F.S, *F, Given, "an instruction");
        InstructionCost Cost = result<TargetIRAnalysis>(F).getInstructionCost(I, Kind);
        return Cost.isValid() ? std::optional(Cost.getValue()) : std::nullopt;
      },
      nb::arg(), nb::arg().none(), nb::arg());
  Py.def(
      "is_legal_type",
      [](Code F, nb::handle Given) {
        Type *Ty = toType(F.S, Given);
        return Ty->isSized() && !Ty->isAggregateType() &&
               result<TargetIRAnalysis>(F).isTypeLegal(Ty);
      },
      nb::arg(), nb::arg().none());
  Py.def("register_bits", [](Code F, bool Vector) {
    auto Kind =
        Vector ? TargetTransformInfo::RGK_FixedWidthVector : TargetTransformInfo::RGK_Scalar;
    return result<TargetIRAnalysis>(F).getRegisterBitWidth(Kind).getFixedValue();
  });
}

} // namespace

nb::tuple describeLoop(const SessionPtr &S, Loop &L) {
  SmallVector<BasicBlock *> Exits;
  L.getUniqueExitBlocks(Exits);
  nb::list Inner;
  for (Loop *Child : L)
    Inner.append(describeLoop(S, *Child));
  return nb::make_tuple(wrap(S, L.getHeader()), wrapAll(S, L.blocks()),
                        wrap(S, L.getLoopPreheader()), wrap(S, L.getLoopLatch()), wrapAll(S, Exits),
                        L.getLoopDepth(), Inner);
}

void bindAnalyses(nb::module_ &Py) {
  using Self = const FunctionRef &;
  using Size = std::optional<uint64_t>;
  bindQueries(Py);
  Py.def("dominators", parents<DominatorTreeAnalysis>);
  Py.def("post_dominators", parents<PostDominatorTreeAnalysis>);
  Py.def("loops", [](Self F) {
    nb::list All;
    for (Loop *L : reverse(result<LoopAnalysis>(F)))
      All.append(describeLoop(F.S, *L));
    return All;
  });
  Py.def("trip_counts", [](Self F) {
    ScalarEvolution &Evolution = result<ScalarEvolutionAnalysis>(F);
    nb::dict All;
    for (Loop *L : result<LoopAnalysis>(F).getLoopsInPreorder())
      All[wrap(F.S, L->getHeader())] = Evolution.getSmallConstantTripCount(L);
    return All;
  });
  Py.def("block_frequencies", [](Self F) {
    BlockFrequencyInfo &Frequencies = result<BlockFrequencyAnalysis>(F);
    double Entry = Frequencies.getEntryFreq().getFrequency();
    nb::dict All;
    for (BasicBlock &Block : *F)
      All[wrap(F.S, &Block)] = Frequencies.getBlockFreq(&Block).getFrequency() / Entry;
    return All;
  });
  Py.def(
      "alias",
      [](Self F, nb::handle A, Size SizeA, nb::handle B, Size SizeB, bool Accesses) {
        for (nb::handle Each : {A, B})
          Accesses |= !toValue(F.S, Each, nullptr)->getType()->isPointerTy();
        MemoryLocation First = memory(F, A, SizeA, Accesses),
                       Second = memory(F, B, SizeB, Accesses);
        return unsigned(AliasResult::Kind(aliases(F).alias(First, Second)));
      },
      nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg().none(), nb::arg());
  Py.def(
      "mod_ref",
      [](Self F, const InstructionRef &I, nb::handle Pointer, Size Bytes) {
        usableIn(*F, toValue(F.S, nb::find(I), nullptr));
        MemoryLocation Place = memory(F, Pointer, Bytes);
        return unsigned(aliases(F).getModRefInfo(&*I, Place));
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  Py.def("calls", [](Self F) {
    F.S->readModule("the call graph");
    std::vector<std::optional<std::string>> Callees;
    for (Instruction &I : instructions(*F))
      if (auto *Call = dyn_cast<CallBase>(&I); Call && !Call->isInlineAsm()) {
        auto *Callee = dyn_cast<Function>(Call->getCalledOperand()->stripPointerCastsAndAliases());
        if (!Callee || !Callee->isIntrinsic())
          Callees.push_back(Callee ? std::optional(Callee->getName().str()) : std::nullopt);
      }
    return nb::make_tuple(Callees, F->hasAddressTaken());
  });
}

} // namespace graphpm
