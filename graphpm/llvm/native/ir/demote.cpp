// Moves SSA values into stack slots.
//
// A pass often does this while it rewires control flow, so the function need not be valid. LLVM's
// DemoteRegToStack is not used: it erases an instruction that has no uses, even a call.
#include "utilities.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"

using namespace llvm;

namespace graphpm {
namespace {

/// Where the value of an operand is needed. For a phi's, that is the end of the incoming block.
Instruction *placeOfUse(const Use &Operand) {
  auto *Phi = dyn_cast<PHINode>(Operand.getUser());
  return Phi ? compat::terminatorOf(*Phi->getIncomingBlock(Operand))
             : cast<Instruction>(Operand.getUser());
}

/// Why `I` cannot live in a slot, or null. `AsPhi` is for its operands, and not for its uses.
const char *obstacleToSlot(Instruction &I, bool AsPhi) {
  if (!fitsInMemory(*I.getType()))
    return "memory cannot hold a value of its type";
  if (I.isSwiftError() || (isa<AllocaInst>(I) && cast<AllocaInst>(I).isStaticAlloca()))
    return "it is a stack slot already";
  if (auto *Call = dyn_cast<CallInst>(&I); Call && Call->isMustTailCall())
    return "nothing may come between a musttail call and its ret";
  if (isa<CallBrInst>(I))
    return "it is the result of a callbr";
  if (!compat::terminatorOf(*I.getParent()) ||
      (isa<InvokeInst>(I) && !compat::terminatorOf(*cast<InvokeInst>(I).getNormalDest())))
    return "a block has no terminator yet";
  if (isa<CatchSwitchInst>(I.getParent()->getTerminator()))
    return "nothing can be put before a catchswitch";
  SmallVector<const Use *> Uses;
  AsPhi ? append_range(Uses, make_pointer_range(I.operands()))
        : append_range(Uses, make_pointer_range(I.uses()));
  for (const Use *Each : Uses) {
    Instruction *Place = placeOfUse(*Each);
    if (!Place)
      return "a block has no terminator yet";
    if (Place->isEHPad())
      return "nothing can be put before a pad or a catchswitch";
    if (Place == Each->get() && isa<CallBrInst>(Place))
      return "it takes the result of a callbr";
  }
  return nullptr;
}

void requireSlot(Instruction &I, bool AsPhi) {
  if (const char *Obstacle = obstacleToSlot(I, AsPhi))
    throw Misuse(brief(I) + " cannot be demoted: " + Obstacle);
}

/// An invoke's result exists only on its normal edge, so a store of it needs a block there.
void makeRoomAfter(Session &S, InvokeInst &Invoke) {
  BasicBlock *Next = Invoke.getNormalDest();
  if (!Next->getSinglePredecessor() || isa<PHINode>(Next->front()))
    splitEdges(S, *Next, Invoke.getParent());
}

AllocaInst *addSlot(Session &S, Instruction &For) {
  Function &F = *For.getFunction();
  S.edit(F);
  return new AllocaInst(For.getType(), F.getDataLayout().getAllocaAddrSpace(),
                        For.hasName() ? For.getName() + ".slot" : "", F.getEntryBlock().begin());
}

LoadInst *reload(AllocaInst &Slot, Instruction &Before) {
  return IRBuilder<>(&Before).CreateAlignedLoad(Slot.getAllocatedType(), &Slot, Slot.getAlign());
}

void spill(Value &V, AllocaInst &Slot, Instruction &Before) {
  IRBuilder<>(&Before).CreateAlignedStore(&V, &Slot, Slot.getAlign());
}

AllocaInst *demoteResult(Session &S, Instruction &I) {
  if (auto *Invoke = dyn_cast<InvokeInst>(&I))
    makeRoomAfter(S, *Invoke);
  AllocaInst *Slot = addSlot(S, I);
  dropLifetimeMarkers(I);
  // A phi must get one value from a block, however many edges come from there.
  DenseMap<Instruction *, LoadInst *> Loads;
  for (Use &Each : make_early_inc_range(I.uses())) {
    Instruction *Place = placeOfUse(Each);
    if (!Loads.count(Place))
      Loads[Place] = reload(*Slot, *Place);
    Each.set(Loads[Place]);
  }
  spill(I, *Slot, **I.getInsertionPointAfterDef());
  return Slot;
}

AllocaInst *demotePhi(Session &S, PHINode &Phi) {
  SmallVector<InvokeInst *> Invokes;
  for (Use &Each : Phi.operands())
    if (placeOfUse(Each) == Each.get())
      Invokes.push_back(cast<InvokeInst>(Each.get()));
  for (InvokeInst *Invoke : Invokes)
    makeRoomAfter(S, *Invoke);
  AllocaInst *Slot = addSlot(S, Phi);
  LoadInst *Load = reload(*Slot, *Phi.getParent()->getFirstInsertionPt());
  SmallPtrSet<Instruction *, 4> Stored;
  for (Use &Each : Phi.operands())
    if (Stored.insert(placeOfUse(Each)).second)
      spill(*Each.get(), *Slot, *placeOfUse(Each));
  Load->takeName(&Phi);
  Phi.replaceAllUsesWith(Load);
  Phi.eraseFromParent();
  return Slot;
}

nb::object demoteOne(const InstructionRef &I) {
  auto *Phi = dyn_cast<PHINode>(&*I);
  requireSlot(*I, Phi);
  return wrap(I.S, Phi ? demotePhi(*I.S, *Phi) : demoteResult(*I.S, *I));
}

/// Whether it is used in another block or by a phi, which demotion turns into a use elsewhere.
bool outlivesBlock(Instruction &I) {
  auto *Slot = dyn_cast<AllocaInst>(&I);
  return !(Slot && Slot->isStaticAlloca()) && I.getType()->isSized() &&
         any_of(I.users(), [&](User *U) {
           return isa<PHINode>(U) || cast<Instruction>(U)->getParent() != I.getParent();
         });
}

nb::list demoteAll(const FunctionRef &F) {
  Session &S = *F.S;
  S.read(*F);
  SmallVector<Instruction *> Results;
  SmallVector<PHINode *> Phis;
  for (Instruction &I : instructions(*F)) {
    if (outlivesBlock(I))
      requireSlot(I, false), Results.push_back(&I);
    if (auto *Phi = dyn_cast<PHINode>(&I))
      requireSlot(I, true), Phis.push_back(Phi);
  }
  // A loop pass is refused here, before anything has changed.
  for (Instruction *I : Results)
    if (auto *Invoke = dyn_cast<InvokeInst>(I))
      makeRoomAfter(S, *Invoke);
  SmallVector<AllocaInst *> Slots;
  for (Instruction *I : Results)
    Slots.push_back(demoteResult(S, *I));
  for (PHINode *Phi : Phis)
    Slots.push_back(demotePhi(S, *Phi));
  return wrapAll(F.S, Slots);
}

} // namespace

void bindDemote() {
  classOf<InstructionRef>().def("demote", demoteOne);
  classOf<FunctionRef>().def("demote_registers", demoteAll);
}

} // namespace graphpm
