#include "shard_metadata.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"

using namespace llvm;

namespace graphpm {

LentMetadata::~LentMetadata() {
  for (const Edit &Undo : reverse(Edits))
    Undo.Node->replaceOperandWith(Undo.Operand, Undo.Old);
}

void LentMetadata::own(DIGlobalVariableExpression *Description) {
  OwnedDescriptions.insert(Description->getVariable());
  add(Description);
  // A namespace does not lead to the unit.
  add(Parent.AttachedDescriptions.lookup(Description->getVariable()));
}

void LentMetadata::swap(MDNode &Node, Metadata *Old, Metadata *New) {
  if (!Old || Old == New)
    return;
  for (unsigned I = 0; I != Node.getNumOperands(); ++I)
    if (Node.getOperand(I) == Old) {
      Edits.push_back({&Node, I, Old});
      Node.replaceOperandWith(I, New);
    }
}

void LentMetadata::prune(DICompileUnit &Unit) {
  Units.push_back(&Unit);
  // One shard has the unit's lists. A variable is described beside its definition, if it has one.
  const GlobalValue *Anchor = Parent.Anchors.lookup(&Unit);
  bool HasUnitLists = Anchor ? Roles.lookup(Anchor) & Owned : Remainder;
  SmallVector<Metadata *> Variables;
  if (HasUnitLists || !OwnedDescriptions.empty())
    for (DIGlobalVariableExpression *Description : Unit.getGlobalVariables())
      if (OwnedDescriptions.contains(Description->getVariable()) ||
          (HasUnitLists && !Parent.AttachedDescriptions.contains(Description->getVariable())))
        Variables.push_back(Description);
  if (!Unit.getGlobalVariables().empty())
    swap(Unit, Unit.getRawGlobalVariables(),
         Variables.empty() ? nullptr : MDTuple::get(Unit.getContext(), Variables));
  if (!HasUnitLists)
    for (Metadata *List : {Unit.getRawEnumTypes(), Unit.getRawRetainedTypes(),
                           Unit.getRawImportedEntities(), Unit.getRawMacros()})
      swap(Unit, List, nullptr);
}

bool LentMetadata::walk() {
  bool Any = !Pending.empty();
  while (!Pending.empty()) {
    MDNode *Node = Pending.back();
    Pending.pop_back();
    auto *Composite = dyn_cast<DICompositeType>(Node);
    // Recursive types need not be distinct, and a cycle of uniqued nodes is never unified.
    if (Node->isDistinct() || Composite)
      Identities.push_back(Node);

    if (auto *Unit = dyn_cast<DICompileUnit>(Node))
      prune(*Unit);
    // LLVM's passes ask for the size of a type at most, and the parent still has its members.
    if (Composite && Composite->isDistinct() && !Composite->isVector() && !Parent.Plan.ForCode &&
        !Parent.Plan.ForPython)
      swap(*Node, Composite->getRawElements(), nullptr);

    for (unsigned I = 0; I != Node->getNumOperands(); ++I) {
      Metadata *Operand = Node->getOperand(I);
      auto *Wrapped = dyn_cast_or_null<ConstantAsMetadata>(Operand);
      if (!Wrapped)
        add(Operand);
      else if (Constant *Mapped = Map(Wrapped->getValue()); Mapped != Wrapped->getValue())
        swap(*Node, Operand, ConstantAsMetadata::get(Mapped));
    }
  }
  return Any;
}

} // namespace graphpm
