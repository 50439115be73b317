// What the parent works out once for all its shards, and what it tells their join.
#include "shard.h"
#include "summary.h"

#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace graphpm {

Splitter::Splitter(Module &M, SplitPlan Given, GlobalsFacts Found)
    : M(M), Plan(std::move(Given)), Facts(std::move(Found)) {
  for (GlobalValue &Global : M.global_values()) {
    RoleSet Roles = Global.hasLocalLinkage() ? WasLocal : 0;
    if (auto *F = dyn_cast<Function>(&Global); Roles && F && F->hasAddressTaken())
      Roles |= AddressTaken;
    if (Global.isDSOLocal() && Global.canBenefitFromLocalAlias())
      Roles |= HasLocalAlias;
    Symbol Own{unsigned(Globals.size()), Roles, !Global.isDeclaration()};
    if (isa<Function>(Global) && Global.hasLocalLinkage())
      Global.removeDeadConstantUsers(), Own.Uses = Global.getNumUses();
    Symbols.try_emplace(&Global, Own);
    Known.Symbols[Globals.size()] = {&Global, Roles, Global.getLinkage(), Globals.size()};
    Globals.push_back(&Global);
  }
  if (Plan.Names.size() != Globals.size())
    throw Failure("the plan was made for another module");
  auto SymbolOf = [&](const GlobalValue *Global) -> Symbol & {
    return Symbols.find(Global)->second;
  };
  for (unsigned Index : Plan.Exported)
    SymbolOf(Globals.at(Index)).Roles |= Exported;
  for (unsigned Index : Plan.KeepName)
    SymbolOf(Globals.at(Index)).Roles |= KeepsName;
  for (unsigned Index : Plan.Loose)
    SymbolOf(Globals.at(Index)).Roles |= Loose;
  for (const GlobalValue *Global : Facts.NonEscaping)
    SymbolOf(Global).Roles |= NonEscaping;
  for (const GlobalValue *Global : Facts.Indirect)
    SymbolOf(Global).Roles |= IndirectGlobal;
  if (Plan.WholeUnits)
    for (auto &[Unit, Members] : membersOfUnits(M))
      Anchors[Unit] = Members.front();
  if (Plan.ForCode) // The join writes the units in the order of their numbers.
    for (DICompileUnit *Unit : M.debug_compile_units())
      Numbers.try_emplace(Unit, Numbers.size());

  if (Plan.Alone)
    TypeNames = unnameStructTypes(M);

  for (bool Compiler : {false, true}) {
    SmallVector<GlobalValue *> Listed;
    collectUsedGlobalVariables(M, Listed, Compiler);
    for (GlobalValue *Global : Listed)
      (Compiler ? SymbolOf(Global).CompilerUsed : SymbolOf(Global).Used) = true;
  }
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

void JoinPlan::add(GlobalValue &Global, const std::string &Name, bool Defined, bool Used) {
  if (Defined) {
    // A private symbol is spelled with .L, unless the seal has made it internal: see `IdMark`.
    bool Label = Global.hasPrivateLinkage() && !StringRef(Name).contains(IdMark) && Name[0] != 1;
    Order.push_back((Label ? ".L" : "") + GlobalValue::dropLLVMManglingEscape(Name).str());
    auto *Object = dyn_cast<GlobalObject>(&Global);
    bool Alone = !Global.hasComdat() || Global.getComdat()->getUsers().size() == 1;
    Droppable.push_back(Global.hasLocalLinkage() && Alone && !Used && Object &&
                        !hasNamedSection(*Object));
  }
  if (!Global.hasPrivateLinkage() && Global.getName() == Name)
    return;
  SmallString<64> Real;
  Spelling.getNameWithPrefix(Real, &Global, /*CannotUsePrivateLabel=*/false);
  Renamed.emplace_back(Name, Real);
  if (Global.hasPrivateLinkage())
    Renamed.emplace_back(".L" + Name, Real);
}

JoinPlan Splitter::joinPlan() {
  JoinPlan Join;
  Join.Nodes = MarkedNodes;
  for (auto [Global, Name] : zip(Globals, Plan.Names)) {
    const Symbol &Own = Symbols.find(Global)->second;
    Join.add(*Global, Name, Own.Defined, Own.Used || Own.CompilerUsed);
  }
  return Join;
}

void describeCallee(Function &Context, StringRef Name, StringRef Symbol) {
  Context.setMetadata(CalleeDescription,
                      DISubprogram::get(Context.getContext(), nullptr, Name, Symbol, nullptr, 0,
                                        nullptr, 0, nullptr, 0, 0, DINode::FlagZero,
                                        DISubprogram::SPFlagZero, nullptr));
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
