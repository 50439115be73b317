// Puts a shard's function bodies back in its parent.
#include "ir/effects.h"
#include "shard.h"
#include "transfer.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace graphpm {
namespace {

/// Function passes may raise a variable's alignment and annotate a library function.
void mergeContext(GlobalValue &Twin, GlobalValue &Original, bool IsDeclaration) {
  mergeAlignment(Twin, Original);
  auto *F = dyn_cast<Function>(&Original);
  if (!F || !IsDeclaration || !isa<Function>(Twin) || F->isIntrinsic())
    return;
  AttributeList Theirs = cast<Function>(Twin).getAttributes();
  if (Theirs == F->getAttributes() || Twin.getValueType() != F->getValueType())
    return;
  for (unsigned Index : Theirs.indexes())
    for (Attribute A : Theirs.getAttributes(Index))
      if ((A.isEnumAttribute() || A.isIntAttribute()) &&
          !F->getAttributes().hasAttributeAtIndex(Index, A.getKindAsEnum()))
        F->addAttributeAtIndex(Index, A);
}

} // namespace

void Splitter::splice(unsigned Number, BytesView Bitcode) {
  Transfer Back(M, Plan.SelfContained ? KnownByShard.at(Number) : Known,
                check(parseBitcodeFile({Bitcode.Data, "shard"}, M.getContext())));
  DenseMap<const GlobalValue *, RoleSet> Roles;
  for (auto [Id, Twin] : Back.Theirs.Symbols)
    Roles[Twin.Global] = Twin.Roles;

  SmallVector<std::pair<Function *, Function *>> Bodies;
  for (GlobalValue &Twin : Back.Source.global_values()) {
    GlobalValue *Original = Back.map(Twin);
    auto *F = dyn_cast<Function>(&Twin);
    if (F && (Roles.lookup(F) & Owned))
      Bodies.emplace_back(F, cast<Function>(Original));
    else if (F && !F->isDeclaration() && !Roles.contains(F))
      throw Failure("a function pass defined '" + F->getName() + "'");
    else
      mergeContext(Twin, *Original, !(Roles.lookup(&Twin) & Foreign));
  }
  Back.learnNodes();
  for (auto [From, To] : Bodies) {
    if (!Symbols.contains(To)) { // A pass has made it, perhaps in place of its namesake.
      Added.emplace_back(To, From->getName());
      if (From->hasComdat())
        To->setComdat(M.getOrInsertComdat(From->getComdat()->getName()));
    }
    Back.moveBody(*From, *To);
  }
  Back.finish();
}

void Splitter::finish(const std::vector<unsigned> &Sweep,
                      const std::map<uint64_t, uint64_t> &Inlined) {
  for (auto [Id, Count] : Inlined)
    if (auto *F = dyn_cast_or_null<Function>(Known.Symbols.lookup(Id).Global); F && !F->empty())
      updateProfileCallee(F, -int64_t(Count));

  // A body that left and never came back was deleted by a pass.
  SetVector<Function *> Pending, Sweepable;
  for (Function &F : M)
    if (auto Entry = Symbols.find(&F); Entry != Symbols.end() && Entry->second.Defined && F.empty())
      Pending.insert(&F), Sweepable.insert(&F);
  for (unsigned Index : Sweep)
    Pending.insert(cast<Function>(Globals.at(Index))),
        Sweepable.insert(cast<Function>(Globals[Index]));
  while (!Pending.empty()) {
    Function *F = Pending.pop_back_val();
    F->removeDeadConstantUsers();
    if (!F->use_empty())
      continue;
    for (BasicBlock &Block : *F)
      for (Instruction &I : Block)
        for (Value *Operand : I.operands())
          if (auto *Named = dyn_cast<Function>(Operand); Named && Sweepable.contains(Named))
            Pending.insert(Named);
    F->eraseFromParent();
  }
  for (auto &[F, Name] : Added)
    F->setName(Name);
  for (auto &[Ty, Name] : TypeNames)
    Ty->setName(Name);
  mendAllCallers(M, nullptr);
}

} // namespace graphpm
