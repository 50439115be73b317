// Copies a loop, and lets a condition choose between the copy and the original.
#include "utilities.h"

#include "compat/api.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

using namespace llvm;

namespace graphpm {
namespace {

/// Why the loop cannot be copied, or null.
const char *obstacleToCopy(Loop &L) {
  if (L.getHeader()->isEHPad())
    return "its header is a pad for exceptions";
  for (BasicBlock *Source : predecessors(L.getHeader()))
    if (isa<IndirectBrInst>(Source->getTerminator()))
      return "an indirectbr leads to it";
  for (BasicBlock *Block : L.blocks()) {
    if (isAddressUsed(*Block) || isa<IndirectBrInst>(Block->getTerminator()))
      return "it has an indirectbr, or a block whose address is taken";
    for (Instruction &I : *Block) {
      if (auto *Call = dyn_cast<CallBase>(&I);
          Call && (Call->cannotDuplicate() || Call->isConvergent()))
        return "it has a convergent or noduplicate call";
      if (I.getType()->isTokenLikeTy() &&
          any_of(I.users(), [&](User *U) { return !L.contains(cast<Instruction>(U)); }))
        return "a token that it makes is used after it";
    }
  }
  return nullptr;
}

/// Each of the copied loops gets an `llvm.loop` node of its own, with the same hints.
void copyLoopIdentities(Loop &Outermost, ValueToValueMapTy &Copies) {
  for (Loop *L : Outermost.getLoopsInPreorder())
    if (MDNode *Old = L->getLoopID()) {
      MDNode *New =
          MDNode::getDistinct(Old->getContext(), SmallVector<Metadata *>(Old->operands()));
      New->replaceOperandWith(0, New);
      SmallVector<BasicBlock *> Latches;
      L->getLoopLatches(Latches);
      for (BasicBlock *Latch : Latches)
        cast<Instruction>(Copies[Latch->getTerminator()])->setMetadata(LLVMContext::MD_loop, New);
    }
}

/// In LCSSA form, the phis of the exits are all that use the loop's values from outside.
void joinExits(Loop &L, ValueToValueMapTy &Copies) {
  SmallVector<BasicBlock *> Exits;
  L.getUniqueExitBlocks(Exits);
  for (BasicBlock *Exit : Exits)
    for (PHINode &Phi : Exit->phis())
      for (unsigned Edge : seq(Phi.getNumIncomingValues()))
        if (BasicBlock *From = Phi.getIncomingBlock(Edge); L.contains(From)) {
          Value *Old = Phi.getIncomingValue(Edge), *New = Copies.lookup(Old);
          Phi.addIncoming(New ? New : Old, cast<BasicBlock>(Copies[From]));
        }
}

/// The copies of the blocks stand after the last of them.
void copyBlocks(ArrayRef<BasicBlock *> Blocks, ValueToValueMapTy &Copies) {
  Function &F = *Blocks.front()->getParent();
  SmallVector<BasicBlock *> Made;
  for (BasicBlock *Block : Blocks) {
    BasicBlock *New = CloneBasicBlock(Block, Copies, ".copy", &F);
    New->moveAfter(Made.empty() ? Blocks.back() : Made.back());
    Copies[Block] = Made.emplace_back(New);
  }
  remapInstructionsInBlocks(Made, Copies);
  // Unreachable code may branch into the middle of the original.
  SmallPtrSet<BasicBlock *, 16> Own(Made.begin(), Made.end());
  for (BasicBlock *Block : Made)
    for (PHINode &Phi : Block->phis())
      Phi.removeIncomingValueIf([&](unsigned N) { return !Own.contains(Phi.getIncomingBlock(N)); },
                                false);
  SmallVector<MDNode *> Scopes;
  identifyNoAliasScopesToClone(Blocks, Scopes);
  cloneAndAdaptNoAliasScopes(Scopes, Made, F.getContext(), "copy");
}

/// Returns the copy of each block and instruction.
nb::dict cloneLoop(const BlockRef &Header, nb::handle Given) {
  const SessionPtr &S = Header.S;
  Function &F = *Header->getParent();
  Value *Condition = usableIn(F, toValue(S, Given, Type::getInt1Ty(F.getContext())));
  S->refresh(F);
  DominatorTree Tree(F);
  LoopInfo Loops(Tree);
  require(Loops.isLoopHeader(&*Header), "that loop is a loop no more");
  Loop &L = *Loops.getLoopFor(&*Header);
  if (const char *Obstacle = obstacleToCopy(L))
    throw Misuse(Twine("the loop cannot be cloned: ") + Obstacle);
  if (auto *Computed = dyn_cast<Instruction>(Condition))
    require(Tree.dominates(Computed, &*Header),
            "the condition must be computed before the loop, on every path to it");

  S->editControlFlow(F);
  BasicBlock *Choice = L.getLoopPreheader();
  if (!Choice)
    Choice = InsertPreheaderForLoop(&L, &Tree, &Loops, nullptr, /*PreserveLCSSA=*/false);
  require(Choice, "the loop cannot be cloned: it cannot be given a preheader");
  BasicBlock *Preheader = SplitBlock(Choice, Choice->getTerminator(), &Tree, &Loops);
  for (BasicBlock *Block : L.blocks())
    for (Instruction &I : *Block)
      dropLifetimeMarkers(I);
  formLCSSARecursively(L, Tree, &Loops, nullptr);

  SmallVector<BasicBlock *> Blocks;
  for (BasicBlock &Block : F)
    if (&Block == Preheader || L.contains(&Block))
      Blocks.push_back(&Block);
  ValueToValueMapTy Copies;
  copyBlocks(Blocks, Copies);
  copyLoopIdentities(L, Copies);
  joinExits(L, Copies);
  auto *Branch = compat::newBranch(Condition, cast<BasicBlock>(Copies[Preheader]), Preheader);
  ReplaceInstWithInst(Choice->getTerminator(), Branch);

  nb::dict All;
  for (BasicBlock *Block : Blocks) {
    All[wrap(S, Block)] = wrap(S, Copies.lookup(Block));
    for (Instruction &I : *Block)
      All[wrap(S, &I)] = wrap(S, Copies.lookup(&I));
  }
  return All;
}

} // namespace

void bindLoopCopy(nb::module_ &Py) { Py.def("clone_loop", cloneLoop); }

} // namespace graphpm
