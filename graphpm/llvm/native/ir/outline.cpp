// Moves a region of blocks into a new function, with LLVM's CodeExtractor.
#include "utilities.h"

#include "llvm/Analysis/BlockFrequencyInfo.h"
#include "llvm/Analysis/BranchProbabilityInfo.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/CodeExtractor.h"

using namespace llvm;

namespace graphpm {
namespace {

using BlockSet = SmallPtrSet<BasicBlock *, 16>;

void requireOfRegion(bool Holds, const Twine &Cause) {
  require(Holds, "the blocks cannot be extracted: " + Cause);
}

/// Whether it would mean something else in another function.
bool isTiedToFrame(Instruction &I) {
  auto *Call = dyn_cast<CallBase>(&I);
  if (!Call)
    return isa<AllocaInst, IndirectBrInst>(I);
  return isa<CallBrInst>(I) || Call->isMustTailCall() || Call->hasFnAttr(Attribute::ReturnsTwice) ||
         is_contained<Intrinsic::ID>({Intrinsic::addressofreturnaddress, Intrinsic::eh_sjlj_setjmp,
                                      Intrinsic::eh_typeid_for, Intrinsic::experimental_deoptimize,
                                      Intrinsic::frameaddress, Intrinsic::localaddress,
                                      Intrinsic::localescape, Intrinsic::returnaddress,
                                      Intrinsic::sponentry, Intrinsic::stackrestore,
                                      Intrinsic::stacksave, Intrinsic::vastart},
                                     Call->getIntrinsicID());
}

void requireMovable(Instruction &I, const BlockSet &Region) {
  if (isTiedToFrame(I)) {
    Function *Callee = isa<CallBase>(I) ? cast<CallBase>(I).getCalledFunction() : nullptr;
    std::string What = Callee ? "call of " + Callee->getName().str() : I.getOpcodeName();
    requireOfRegion(false, "their " + What + " must stay in its function");
  }
  if (auto *Invoke = dyn_cast<InvokeInst>(&I))
    requireOfRegion(Region.contains(Invoke->getUnwindDest()),
                    "an invoke and its landing pad must move together");
  auto IsOutside = [&](Value *V) {
    return isa<Instruction>(V) && !Region.contains(cast<Instruction>(V)->getParent());
  };
  bool Leaves = !fitsInMemory(*I.getType()) && any_of(I.users(), IsOutside);
  bool Enters = any_of(I.operand_values(),
                       [&](Value *V) { return IsOutside(V) && !fitsInMemory(*V->getType()); });
  requireOfRegion(!Leaves && !Enters, "a token cannot pass between functions");
}

/// The region's entry, and then the rest of it in the function's order.
SmallVector<BasicBlock *> checkedRegion(Function &F, const BlockSet &Region, DominatorTree &Tree) {
  requireOfRegion(!Region.empty(), "there are none");
  requireOfRegion(!F.isPresplitCoroutine() && !F.hasFnAttribute(Attribute::Naked),
                  "their function is naked, or a coroutine that has not been split");
  SmallVector<BasicBlock *> Entries, Rest;
  for (BasicBlock &Block : F) {
    if (!Region.contains(&Block))
      continue;
    if (!Tree.isReachableFromEntry(&Block))
      requireOfRegion(false, brief(Block) + " is unreachable");
    if (isAddressUsed(Block))
      requireOfRegion(false, "the address of " + brief(Block) + " is taken");
    for (Instruction &I : Block)
      requireMovable(I, Region);
    bool IsEntered = Block.isEntryBlock() || any_of(predecessors(&Block), [&](BasicBlock *From) {
                       return !Region.contains(From);
                     });
    (IsEntered ? Entries : Rest).push_back(&Block);
  }
  if (Entries.size() > 1)
    requireOfRegion(false, "they are entered at both " + brief(*Entries[0]) + " and " +
                               brief(*Entries[1]));
  requireOfRegion(!Entries.front()->isEHPad(), "they start with a pad for exceptions");
  Entries.append(Rest);
  return Entries;
}

/// CodeExtractor would move the markers, or the slot itself, and so end the life of a value that
/// one run of the region leaves for the next.
void keepSlotsAlive(ArrayRef<BasicBlock *> Blocks) {
  SmallPtrSet<AllocaInst *, 8> Slots;
  for (BasicBlock *Block : Blocks)
    for (Instruction &I : *Block)
      for (Value *Operand : I.operands())
        if (auto *Slot = dyn_cast<AllocaInst>(Operand))
          Slots.insert(Slot);
  for (AllocaInst *Slot : Slots)
    dropLifetimeMarkers(*Slot);
}

void finishExtracted(Function &New, Function &Old, Text Name) {
  New.setName(Name);
  New.setSection(Old.getSection());
  if (Old.hasGC())
    New.setGC(Old.getGC());
  if (DISubprogram *Described = New.getSubprogram()) {
    MDString *Own = MDString::get(New.getContext(), Name);
    for (unsigned I : seq(Described->getNumOperands())) // Its name and its linkage name.
      if (isa_and_nonnull<MDString>(Described->getOperand(I)))
        Described->replaceOperandWith(I, Own);
  }
  // After a region that can only throw, CodeExtractor returns, even from a noreturn function.
  if (none_of(New, [](BasicBlock &Block) { return isa<ReturnInst>(Block.getTerminator()); }))
    ReplaceInstWithInst(cast<Instruction>(New.user_back())->getParent()->getTerminator(),
                        new UnreachableInst(New.getContext()));
}

nb::object extractBlocks(const FunctionRef &Self, nb::iterable Given, Text Name) {
  Function &F = *Self;
  Session &S = *Self.S;
  BlockSet Region;
  for (nb::handle Each : Given)
    Region.insert(localTo<BasicBlock>(Self.S, F, Each, "a block"));
  require(!Name.empty(), "the new function needs a name");
  requireFree(S.M, Name);
  requireNotLLVMs(Name);
  if (!S.Now.Reach.wholeModule())
    S.editModule("define a function");
  DominatorTree &Tree = S.result<DominatorTreeAnalysis>(F);
  SmallVector<BasicBlock *> Blocks = checkedRegion(F, Region, Tree);
  for (BasicBlock *Block : Blocks) // CodeExtractor minds even an address that nothing uses.
    if (BlockAddress *Unused = BlockAddress::lookup(Block))
      Unused->destroyConstant();
  bool HasProfile = F.hasProfileData();
  CodeExtractor Extractor(Blocks, &Tree, /*AggregateArgs=*/false,
                          HasProfile ? &S.result<BlockFrequencyAnalysis>(F) : nullptr,
                          HasProfile ? &S.result<BranchProbabilityAnalysis>(F) : nullptr);
  requireOfRegion(Extractor.isEligible(),
                  "they use a block's address, or are only a part of a handler for exceptions");

  S.editModule("define a function");
  S.mendAttributes(F); // The new function inherits some of them.
  S.editControlFlow(F);
  keepSlotsAlive(Blocks);
  Function &New = *Extractor.extractCodeRegion(CodeExtractorAnalysisCache(F));
  finishExtracted(New, F, Name);
  S.edit(New);
  return wrap(Self.S, &New);
}

} // namespace

void bindOutline() { classOf<FunctionRef>().def("extract", extractBlocks, "blocks"_a, "name"_a); }

} // namespace graphpm
