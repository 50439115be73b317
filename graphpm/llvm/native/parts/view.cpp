#include "view.h"

#include "compat/api.h"
#include "module.h"
#include "parts/transfer.h"
#include "summary/inference.h"

#include "llvm/Support/DataExtractor.h"
#include "llvm/Support/LEB128.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace graphpm {
namespace {

void addFindings(GlobalValue &Global, unsigned Found) {
  if (Found & flag::ONLY_LOADED)
    return cast<GlobalVariable>(Global).setConstant(true);
  auto *F = dyn_cast<Function>(&Global);
  if (!F || F->isDeclaration())
    return;
  if (Found & flag::NEVER_THROWS)
    F->setDoesNotThrow();
  if (!(Found & flag::NEVER_WRITES))
    return;
  Found &flag::NEVER_READS ? F->setDoesNotAccessMemory() : F->setOnlyReadsMemory();
  for (Argument &Each : F->args())
    Each.removeAttr(Attribute::Writable);
}

} // namespace

class ViewWriter final : ValueMaterializer {
public:
  ViewWriter(const Views &All, const PartPlan &Plan)
      : All(All), Plan(Plan), View(All.M.getModuleIdentifier(), All.M.getContext()),
        Mapper(Values, RF_None, nullptr, this) {
    for (unsigned Index : Plan.Owned)
      Roles[All.Globals.at(Index)] = Owned;
    for (unsigned Index : Plan.Imported)
      Roles[All.Globals.at(Index)] = Readable;
    for (unsigned Index : Plan.CallTargets)
      Targets.insert(All.Globals.at(Index));
  }

  Bytes run() {
    Module &Merged = All.M;
    View.setSourceFileName(Merged.getSourceFileName());
    View.setTargetTriple(Merged.getTargetTriple());
    View.setDataLayout(Merged.getDataLayout());
    if (Plan.Remainder)
      compat::copyAssembly(View, Merged);
    for (unsigned Index : concat<const unsigned>(Plan.Owned, Plan.Imported, Plan.Visible))
      Mapper.mapValue(*All.Globals.at(Index));
    for (NamedMDNode &Named : Merged.named_metadata())
      if (Plan.Remainder || &Named == Merged.getModuleFlagsMetadata())
        for (MDNode *Node : Named.operands())
          View.getOrInsertNamedMetadata(Named.getName())->addOperand(Mapper.mapMDNode(*Node));
    for (size_t Filled = 0; Filled != Objects.size(); ++Filled)
      fill(*Objects[Filled].first, *Objects[Filled].second);
    appendToUsed(View, Used);
    appendToCompilerUsed(View, CompilerUsed);
    listSymbolsOfRegion(View, Listed);
    compat::forgetGUIDsOfVariables(View);
    return writeShard(View, /*UseListOrder=*/false);
  }

private:
  Value *materialize(Value *V) override {
    auto *Original = dyn_cast<GlobalValue>(V);
    if (!Original || Original->getParent() == &View)
      return nullptr;
    const Views::Symbol &Symbol = All.Symbols.find(Original)->second;
    RoleSet Own = Roles.lookup(Original) | Symbol.Roles | Targets.contains(Original) * CallTarget;
    if (!(Own & Owned))
      Own = (Own & ~Exported) | (Original->isDeclarationForLinker() ? 0 : Foreign);
    const std::string &Name = All.Names[Symbol.Index];
    Listed.push_back({Name, Own, Original->getLinkage()});

    GlobalValue *Twin = twinOf(*Original, Own);
    Twin->setName(Name);
    if ((Own & WasLocal) && (Own & (Exported | Foreign)))
      promote(*Twin, *Original, Own);
    if ((Own & Owned) && Symbol.Used)
      Used.push_back(Twin);
    if ((Own & Owned) && Symbol.CompilerUsed)
      CompilerUsed.push_back(Twin);
    // A static has lost its library name, but LLVM must still find that name taken.
    if ((Own & LibraryName) && Name != Original->getName())
      View.getOrInsertGlobal(Original->getName(), Type::getInt8Ty(View.getContext()));
    return Twin;
  }

  /// Whatever the region is to read from an input has a stand-in too, until it is put together.
  GlobalValue *twinOf(GlobalValue &Original, RoleSet Own) {
    if (isa<GlobalAlias, GlobalIFunc>(Original)) {
      GlobalAlias *Alias = opaqueAlias(Original, View);
      if (Own & Owned)
        Alias->setLinkage(Original.getLinkage());
      return Alias;
    }
    auto *Twin = cast<GlobalObject>(declareTwin(Original, Original.getValueType(), "", View));
    Objects.emplace_back(cast<GlobalObject>(&Original), Twin);
    auto *F = dyn_cast<Function>(Twin);
    auto *Variable = dyn_cast<GlobalVariable>(Twin);
    // No indirect call is promoted to a declaration, and the inliner takes one to cost nothing.
    bool Defined = Own & (Owned | Readable | CallTarget) ||
                   ((Own & Foreign) && (!F || needsStandIn(cast<Function>(Original), Own)));
    if (!Defined) {
      if (!Original.isDeclaration())
        Twin->setLinkage(GlobalValue::ExternalLinkage);
    } else if (F) {
      giveStandIn(*F);
    } else if (Own & (Owned | Readable)) {
      Variable->setInitializer(Constant::getNullValue(Variable->getValueType()));
    } else {
      giveStandIn(*Variable);
    }
    if (Defined && !(Own & Owned)) {
      if (!GlobalValue::isInterposableLinkage(Original.getLinkage()))
        Twin->setLinkage(GlobalValue::AvailableExternallyLinkage);
      if (Variable && (Own & Readable))
        freeze(*Variable);
    }
    if (const Comdat *Group = Own & Owned ? Original.getComdat() : nullptr) {
      Twin->setComdat(View.getOrInsertComdat(Group->getName()));
      Twin->getComdat()->setSelectionKind(Group->getSelectionKind());
    }
    return Twin;
  }

  static void promote(GlobalValue &Twin, GlobalValue &Original, RoleSet Own) {
    if (Twin.hasLocalLinkage())
      Twin.setLinkage(GlobalValue::ExternalLinkage);
    Twin.setVisibility(GlobalValue::HiddenVisibility);
    auto *F = dyn_cast<Function>(&Twin);
    // globalopt finds that out for a local, and lld folds more functions for it.
    if (F && !(Own & AddressTaken))
      F->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
    // An external `sqrt` is the library's, and this static could not be given another name.
    if (F && (Own & LibraryName) && (Own & StaticInInput) && F->getName() == Original.getName())
      F->addFnAttr(Attribute::NoBuiltin);
  }

  /// Adds what may lead to further symbols.
  void fill(GlobalObject &Original, GlobalObject &Twin) {
    if (Original.hasAppendingLinkage())
      cast<GlobalVariable>(Twin).setInitializer(
          Mapper.mapConstant(*cast<GlobalVariable>(Original).getInitializer()));
    if (Roles.contains(&Original))
      return; // Its attachments come with its body.
    SmallVector<std::pair<unsigned, MDNode *>> Attachments;
    Original.getAllMetadata(Attachments);
    for (auto [Kind, Node] : Attachments)
      if (Kind != LLVMContext::MD_associated)
        Twin.addMetadata(Kind, *Mapper.mapMDNode(*Node));
  }

  const Views &All;
  const PartPlan &Plan;
  Module View;
  DenseMap<const GlobalValue *, RoleSet> Roles;
  DenseSet<const GlobalValue *> Targets;
  std::vector<std::pair<GlobalObject *, GlobalObject *>> Objects; // Each with its twin.
  std::vector<GlobalValue *> Used, CompilerUsed;
  std::vector<RegionSymbol> Listed;
  ValueToValueMapTy Values;
  ValueMapper Mapper;
};

Views::Views(Module &Merged, RolesPlan Plan, const std::map<unsigned, unsigned> &Findings,
             bool KeepsTypeNames)
    : RoleTable(Merged, std::move(Plan)) {
  TargetLibraryInfoImpl Library(Merged.getTargetTriple());
  for (GlobalValue *Global : Globals) {
    auto If = [](bool Condition, RoleSet Role) -> RoleSet { return Condition ? Role : 0; };
    auto From = Origin::of(*Global);
    symbolOf(Global).Roles |=
        If(From && !From->Static.empty(), StaticInInput) |
        If(isa<Function>(Global) && !all_of(Global->uses(), isCall), AddressTaken) |
        If(takesLibraryName(*Global, Library), LibraryName);
  }
  for (auto [Index, Found] : Findings)
    addFindings(*Globals.at(Index), Found);
  for (GlobalValue *Global : Globals)
    removeScaffolding(*Global);
  if (!KeepsTypeNames)
    unnameStructTypes(Merged);
}

Bytes Views::extract(const PartPlan &Region) { return ViewWriter(*this, Region).run(); }

std::vector<RegionSymbol> symbolsOfRegion(const Module &Region) {
  MDNode *List = Region.getNamedMetadata(RegionSymbols)->getOperand(0);
  auto In = compat::littleEndianReader(cast<MDString>(List->getOperand(0))->getString());
  std::vector<RegionSymbol> Symbols;
  for (uint64_t At = 0; In.isValidOffset(At);) {
    RegionSymbol &Next = Symbols.emplace_back();
    Next.Roles = In.getULEB128(&At);
    Next.Linkage = GlobalValue::LinkageTypes(In.getULEB128(&At));
    Next.Name = In.getBytes(&At, In.getULEB128(&At));
  }
  return Symbols;
}

void listSymbolsOfRegion(Module &Region, ArrayRef<RegionSymbol> Symbols) {
  std::string Packed;
  raw_string_ostream OS(Packed);
  for (auto &[Name, Roles, Linkage] : Symbols) {
    encodeULEB128(Roles, OS), encodeULEB128(Linkage, OS);
    encodeULEB128(Name.size(), OS), OS << Name;
  }
  LLVMContext &Context = Region.getContext();
  NamedMDNode *List = Region.getOrInsertNamedMetadata(RegionSymbols);
  List->clearOperands();
  List->addOperand(MDTuple::get(Context, MDString::get(Context, Packed)));
}

bool needsStandIn(const Function &Definition, RoleSet Roles) {
  return Definition.isInterposable() || (Roles & LibraryName);
}

} // namespace graphpm
