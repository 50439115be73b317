// What a module works out once for all its shards.
#include "compat/walk_order.h"
#include "join/dwarf/merge.h"
#include "region.h"
#include "shard.h"
#include "summary/symbols.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace graphpm {

Splitter::Splitter(Module &M, RolesPlan Roles, SplitPlan Given, GlobalsFacts Found)
    : RoleTable(M, std::move(Roles)), Plan(std::move(Given)), Facts(std::move(Found)) {
  if (M.getNamedMetadata(RegionSymbols))
    inheritFromRegion();
  for (GlobalValue *Global : Globals) {
    Symbol &Own = symbolOf(Global);
    if (auto *F = dyn_cast<Function>(Global); F && F->hasLocalLinkage()) {
      Own.Roles |= F->hasAddressTaken() ? AddressTaken : 0;
      F->removeDeadConstantUsers(), Own.Uses += F->getNumUses();
    }
    RoleSet OfParent = Own.Roles & (WasLocal | AddressTaken | HasLocalAlias);
    Known.Symbols[Own.Index] = {Global, OfParent, Global->getLinkage(), Own.Index};
  }
  for (const GlobalValue *Global : Facts.NonEscaping)
    symbolOf(Global).Roles |= NonEscaping;
  for (const GlobalValue *Global : Facts.Indirect)
    symbolOf(Global).Roles |= IndirectGlobal;
  if (Plan.ForWalk)
    PlacesInWalk = placesInWalk(M);
  if (Plan.FinalDebugInfo)
    for (auto &[Unit, Members] : membersOfUnits(M))
      Anchors[Unit] = Members.front();
  if (Plan.ForCode && !IsRegion) // The join writes the units in the order of their numbers.
    for (DICompileUnit *Unit : M.debug_compile_units())
      Numbers.try_emplace(Unit, Numbers.size());

  if (Plan.SelfContained)
    TypeNames = unnameStructTypes(M);

  for (GlobalVariable &Variable : M.globals()) {
    SmallVector<DIGlobalVariableExpression *> Descriptions;
    if (!Variable.isDeclaration())
      Variable.getDebugInfo(Descriptions);
    for (auto *Description : Descriptions)
      AttachedDescriptions[Description->getVariable()] = nullptr;
  }
  // When globalopt splits or shrinks a variable, its unit goes on listing the old expression.
  for (DICompileUnit *Unit : M.debug_compile_units())
    for (auto *Description : Unit->getGlobalVariables())
      if (auto Found = AttachedDescriptions.find(Description->getVariable());
          Found != AttachedDescriptions.end())
        Found->second = Unit;
}

void Splitter::inheritFromRegion() {
  IsRegion = true;
  constexpr RoleSet Lasting = Exported | Foreign | WasLocal | KeepsName | AddressTaken |
                              HasLocalAlias | InSpreadSection | CallTarget;
  for (const Member &Each : dissolveRegion(M)) {
    Symbol &Own = symbolOf(Each.Global);
    Own.Roles |= Each.Roles & Lasting;
    Own.Uses = (Each.Roles & Exported) && Each.Global->hasLocalLinkage(); // Other regions'.
  }
  if (NamedMDNode *Marked = M.getNamedMetadata(dwarf::Mark)) {
    for (auto [Number, Node] : enumerate(Marked->operands()))
      Numbers.try_emplace(Node, Number);
    Marked->eraseFromParent();
  }
}

void describeCallee(Function &Context, StringRef Name, StringRef Symbol) {
  LLVMContext &C = Context.getContext();
  auto *Unknown = DISubroutineType::get(C, DINode::FlagZero, 0, MDTuple::get(C, {}));
  Context.setMetadata(CalleeDescription,
                      DISubprogram::get(C, nullptr, Name, Symbol, nullptr, 0, Unknown, 0, nullptr,
                                        0, 0, DINode::FlagZero, DISubprogram::SPFlagZero, nullptr));
}

std::vector<std::pair<StructType *, std::string>> unnameStructTypes(Module &M) {
  std::vector<std::pair<StructType *, std::string>> Names;
  auto SpellsType = [](Function &F) { return F.isIntrinsic() && F.getName().contains("s_"); };
  if (none_of(M, SpellsType))
    for (StructType *Ty : M.getIdentifiedStructTypes()) {
      Names.emplace_back(Ty, Ty->getName());
      Ty->setName("");
    }
  return Names;
}

} // namespace graphpm
