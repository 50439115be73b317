#include "roles.h"

#include "shard.h"
#include "summary/symbols.h"

using namespace llvm;

namespace graphpm {

RoleTable::RoleTable(Module &M, RolesPlan Plan) : M(M), Names(std::move(Plan.Names)) {
  for (GlobalValue &Global : M.global_values()) {
    RoleSet Roles = Global.hasLocalLinkage() ? WasLocal : 0;
    if (Global.isDSOLocal() && Global.canBenefitFromLocalAlias())
      Roles |= HasLocalAlias;
    Symbols.try_emplace(&Global, Symbol{unsigned(Globals.size()), Roles, !Global.isDeclaration()});
    Globals.push_back(&Global);
  }
  if (Names.size() != Globals.size())
    throw Failure("the plan was made for another module");
  for (auto [Indices, Role] :
       {std::pair(&Plan.Exported, Exported), std::pair(&Plan.NamedByAssembly, KeepsName),
        std::pair(&Plan.InSpreadSections, InSpreadSection)})
    for (unsigned Index : *Indices)
      symbolOf(Globals.at(Index)).Roles |= Role;
  for (bool Compiler : {false, true}) {
    SmallVector<GlobalValue *> Listed;
    collectUsedGlobalVariables(M, Listed, Compiler);
    for (GlobalValue *Global : Listed)
      (Compiler ? symbolOf(Global).CompilerUsed : symbolOf(Global).Used) = true;
  }
}

JoinPlan RoleTable::joinPlan() const {
  JoinPlan Join{{}, {}, {}, MarkedNodes};
  Mangler Spelling;
  for (auto [Global, Name] : zip_equal(Globals, Names)) {
    if (const Symbol &Own = Symbols.find(Global)->second; Own.Defined) {
      // A private symbol is spelled with .L, unless the seal has made it internal: see `IdMark`.
      bool Label = Global->hasPrivateLinkage() && !StringRef(Name).contains(IdMark) && Name[0] != 1;
      Join.Order.push_back((Label ? ".L" : "") + GlobalValue::dropLLVMManglingEscape(Name).str());
      auto *Object = dyn_cast<GlobalObject>(Global);
      bool SharesComdat = Global->hasComdat() && Global->getComdat()->getUsers().size() != 1;
      Join.Droppable.push_back(Global->hasLocalLinkage() && !SharesComdat && !Own.Used &&
                               !Own.CompilerUsed && Object && !hasNamedSection(*Object));
    }
    if (!Global->hasPrivateLinkage() && Global->getName() == Name)
      continue;
    SmallString<64> Real;
    Spelling.getNameWithPrefix(Real, Global, /*CannotUsePrivateLabel=*/false);
    Join.Renamed.emplace_back(Name, Real);
    if (Global->hasPrivateLinkage())
      Join.Renamed.emplace_back(".L" + Name, Real);
  }
  return Join;
}

} // namespace graphpm
