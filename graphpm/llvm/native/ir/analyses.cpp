// LLVM's analyses, read out as data. `graphpm/python_passes/analyses.py` gives them their shape.
#include "handles.h"
#include "visit.h"

#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/PostDominators.h"
#include "llvm/Analysis/ScalarEvolution.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace graphpm {
namespace {

template <typename Analysis> typename Analysis::Result &result(const FunctionRef &F) {
  F.S->read(*F);
  F.S->refresh(*F);
  if (F.S->Now.CurrentLoop) { // Loop passes keep only their standard analyses up to date.
    auto Kept = PreservedAnalyses::all();
    Kept.abandon<PostDominatorTreeAnalysis>();
    Kept.abandon<BranchProbabilityAnalysis>();
    Kept.abandon<BlockFrequencyAnalysis>();
    F.S->Now.FAM->invalidate(*F, Kept);
  }
  return F.S->Now.FAM->getResult<Analysis>(*F);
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
