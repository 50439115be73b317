#include "as_merged.h"

#include "handles.h"
#include "parts/region.h"
#include "summary/skeleton.h"

#include "llvm/ADT/StableHashing.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Support/xxhash.h"
#include "llvm/Transforms/IPO/FunctionImport.h"

using namespace llvm;

namespace graphpm {
namespace {

constexpr StringLiteral ImportedData = "graphpm.imported"; // Pairs of a variable and its contents.

/// Passes make names out of others, so a mark may be in the middle of one.
std::string withoutIdMarks(std::string Name) {
  for (size_t At; (At = Name.find(IdMark)) != Name.npos;)
    Name.erase(At, IdMark.size() + 16);
  return Name;
}

bool hasPlainData(const GlobalVariable &Variable) {
  return Variable.isConstant() && Variable.hasDefinitiveInitializer() &&
         isa<ConstantData>(Variable.getInitializer());
}

bool haveOneSize(Type *A, Type *B, const DataLayout &Layout) {
  return A->isSized() && B->isSized() && Layout.getTypeAllocSize(A) == Layout.getTypeAllocSize(B);
}

/// By structure, as each part has other names for the same structs.
uint64_t hashOf(Type *T) {
  SmallVector<uint64_t> Words{T->getTypeID(), T->getPrimitiveSizeInBits().getKnownMinValue(),
                              T->isFunctionTy() && T->isFunctionVarArg(),
                              T->isArrayTy() ? T->getArrayNumElements() : 0};
  append_range(Words, map_range(T->subtypes(), hashOf));
  return stable_hash_combine(Words);
}

uint64_t kindOf(const GlobalValue &Global) {
  auto *Variable = dyn_cast<GlobalVariable>(&Global);
  Type *Real = Global.getValueType();
  if (auto Own = Origin::of(Global); Own && Own->HasStub) // It is in the merged skeletons.
    Real = Real->getStructElementType(0);
  return stable_hash_combine({Global.getValueID(), hashOf(Real), Global.getAddressSpace(),
                              Global.isThreadLocal(), Variable && Variable->isConstant()});
}

} // namespace

std::map<std::string, uint64_t> kindsOfSymbols(Module &M) {
  std::map<std::string, uint64_t> Kinds;
  for (GlobalValue &Each : M.global_values())
    if (!Each.hasPrivateLinkage())
      Kinds[Each.getName().str()] = kindOf(Each);
  return Kinds;
}

AsMerged::AsMerged(IRModule &Owner, Module &M, const ShownPlan &Plan, std::optional<BytesView> View)
    : M(M), Handles(Owner.Handles = std::make_shared<Session>(M)), IsInput(View) {
  Handles->Part.emplace().Name = Plan.Part;
  M.getContext().setDiscardValueNames(true); // As in the merge.
  M.getOrInsertNamedMetadata(KeepsMarks);
  if (View)
    nameUnnamed(M);
  for (GlobalValue &Each : M.global_values()) {
    auto *F = dyn_cast<Function>(&Each);
    Before[&Each] = {Each.getName().str(), Each.getLinkage(),    Each.getVisibility(),
                     Each.isDSOLocal(),    Each.isDeclaration(), {}};
    Before[&Each].Attributes = F ? F->getAttributes() : AttributeList();
  }
  View ? showInput(Plan, *View) : showRegion(Plan);
  applyNames();
  showAliases(Plan);
  if (View) // An earlier round may have given its callees new effects.
    mendAllCallers(M, nullptr);
}

/// Another part's alias is opaque, and a call through it must still have its callee.
void AsMerged::showAliases(const ShownPlan &Plan) {
  for (auto &[Name, Target] : Plan.Aliases) {
    GlobalAlias *Alias = M.getNamedAlias(Name);
    if (GlobalValue *Real = M.getNamedValue(Target); Alias && Real) {
      Placeholders.emplace_back(Alias, Alias->getAliasee());
      Alias->setAliasee(Real);
      Handles->Part->Withheld.erase(Alias);
    }
  }
}

void AsMerged::showRegion(const ShownPlan &Plan) {
  Handles->Part->HasDebugTypes = false;
  // Whatever passes have made is the region's own, and is not listed.
  for (GlobalValue &Each : M.global_values()) {
    if (!Each.isDeclarationForLinker() && !isPlaceholder(Each))
      Visited.insert(&Each);
    if (Each.getName().contains(IdMark))
      NewNames[&Each] = withoutIdMarks(Each.getName().str());
  }
  std::map<std::string, std::string> Real(Plan.Names.begin(), Plan.Names.end());
  for (const RegionSymbol &Each : symbolsOfRegion(M))
    if (GlobalValue *Global = M.getNamedValue(Each.Name)) {
      auto Found = Real.find(Each.Name);
      bool IsString = Found == Real.end() && StringRef(Each.Name).contains(IdMark);
      show(*Global, Each, IsString ? "" : Found == Real.end() ? Each.Name : Found->second);
    }
  if (NamedMDNode *List = M.getNamedMetadata(ImportedData))
    for (MDNode *Pair : List->operands())
      if (auto *Variable = mdconst::dyn_extract_or_null<GlobalVariable>(Pair->getOperand(0))) {
        Variable->setInitializer(mdconst::extract<Constant>(Pair->getOperand(1)));
        Handles->Part->Withheld.erase(Variable);
      }
  for (const std::string &Name : Plan.Adopted)
    Visited.insert(M.getNamedValue(Name));
  for (const std::string &Name : Plan.Dead)
    Visited.erase(M.getNamedValue(Name));
}

void AsMerged::showInput(const ShownPlan &Plan, BytesView View) {
  std::unique_ptr<Module> Viewed = check(parseBitcodeFile({View.Data, "view"}, M.getContext()));
  StringMap<GlobalValue *> Own;
  for (GlobalValue &Each : M.global_values())
    if (!Each.hasLocalLinkage())
      Own[Each.getName()] = &Each;
    else if (!Each.hasPrivateLinkage() || !isa<GlobalVariable>(Each))
      NewNames[&Each] = ""; // It is dead, unless the view has it.
  for (auto &[Here, Merged] : Plan.Names)
    Own[Merged] = M.getNamedValue(Here);
  for (const std::string &Name : Plan.Private)
    Visited.insert(M.getNamedValue(Name));
  for (const RegionSymbol &Each : symbolsOfRegion(*Viewed)) {
    GlobalValue *Global = Own.lookup(Each.Name);
    if (!(Each.Roles & Owned))
      Global = takeTwin(*Viewed->getNamedValue(Each.Name), Global);
    else if (!Global || Global->isDeclaration())
      throw Failure("an input does not define '" + Each.Name + "' after all");
    else
      Visited.insert(Global);
    show(*Global, Each, Each.Name);
  }
}

/// Moves a symbol of the view into the input, in place of the input's `Own`. It keeps the type of
/// that if they agree, as the view has other types for the same structs.
GlobalValue *AsMerged::takeTwin(GlobalValue &Twin, GlobalValue *Own) {
  GlobalValue *Taken = &Twin;
  if (auto *F = dyn_cast<Function>(&Twin)) {
    auto *Declared = Own ? dyn_cast<FunctionType>(Own->getValueType()) : nullptr;
    bool Agree = Declared && Declared->getNumParams() == F->arg_size() &&
                 Declared->isVarArg() == F->isVarArg();
    Function *New = Function::Create(Agree ? Declared : F->getFunctionType(),
                                     GlobalValue::ExternalLinkage, F->getAddressSpace(), "", &M);
    New->copyAttributesFrom(F), New->copyMetadata(F, 0);
    Taken = New;
  } else if (auto *Variable = dyn_cast<GlobalVariable>(&Twin)) {
    Variable->removeFromParent(), Variable->setName(""), M.insertGlobalVariable(Variable);
    if (Own && Variable->hasInitializer() &&
        haveOneSize(Own->getValueType(), Variable->getValueType(), M.getDataLayout()))
      Variable->replaceInitializer(Constant::getNullValue(Own->getValueType()));
  } else {
    GlobalAlias *Alias = opaqueAlias(Twin, M);
    Twins[Taken = Alias] = Own;
    Twins[Alias->getAliaseeObject()] = nullptr;
  }
  Twins[Taken] = Own;
  if (Own && Own->getType() != Taken->getType())
    throw Failure("the inputs disagree about the address space of '" + Own->getName() + "'");
  if (Own)
    Own->replaceAllUsesWith(Taken), NewNames[Own] = "";
  return Taken;
}

/// A string literal has no `Name` that all parts would agree on.
void AsMerged::show(GlobalValue &Global, const RegionSymbol &Symbol, StringRef Name) {
  if (!Name.empty())
    NewNames[&Global] = Name, Handles->Part->ProgramWide.insert(&Global);
  bool IsOwned = Symbol.Roles & Owned;
  if (!IsOwned)
    Visited.erase(&Global);
  if (IsOwned ? !IsInput && !(Symbol.Roles & Exported) : !(Symbol.Roles & Foreign))
    return; // It is already as the merged module would have it.
  auto *F = dyn_cast<Function>(&Global);
  auto *Variable = dyn_cast<GlobalVariable>(&Global);
  bool HasContents = IsOwned || ((Symbol.Roles & Readable) && !Global.isDeclaration());
  if (!F && !HasContents)
    Handles->Part->Withheld.insert(&Global);
  if (F && F->isDeclaration())
    giveStandIn(*F);
  else if (Variable && Variable->isDeclaration())
    Variable->setInitializer(PoisonValue::get(Variable->getValueType()));
  Global.setLinkage(Symbol.Linkage);
}

void AsMerged::applyNames() {
  for (auto &[Global, Name] : NewNames)
    Global->setName("");
  for (bool IsProgramWide : {true, false})
    for (auto &[Global, Name] : NewNames)
      if (Handles->Part->ProgramWide.contains(Global) == IsProgramWide) {
        GlobalValue *Holder = IsProgramWide ? M.getNamedValue(Name) : nullptr;
        Holder ? Global->takeName(Holder), Holder->setName(Name) : Global->setName(Name);
      }
}

std::set<uint64_t> AsMerged::functions() const {
  std::set<uint64_t> Places;
  for (auto [Place, F] : enumerate(M))
    if (Visited.contains(&F))
      Places.insert(Place);
  return Places;
}

std::vector<std::string> AsMerged::variables() const {
  std::vector<std::string> Names;
  for (GlobalVariable &Each : M.globals())
    if (Visited.contains(&Each))
      Names.push_back(Each.getName().str());
  return Names;
}

/// An input's symbols go by the merged module's names, and a region's by its own.
void AsMerged::report(Function &F, PartEdits &Edits) {
  auto Old = Before.find(&F);
  std::string Name = IsInput || Old == Before.end() ? F.getName().str() : Old->second.Name;
  if (F.hasFnAttribute(OtherArgumentsMark))
    Edits.OtherArguments.push_back(Name);
  F.removeFnAttr(OtherArgumentsMark);
  bool IsEdited = Handles->Part->Edited.contains(&F);
  if (IsEdited && !IsInput) // An input's attributes travel in its summary.
    markLostAttributes(F, Old->second.Attributes);
  if (Attribute Mark = F.getFnAttribute(EffectsMark); Mark.isValid() && Visited.contains(&F))
    Edits.Marks[Name] = Mark.getValueAsString();
  F.removeFnAttr(EffectsMark);
  if (IsEdited && !IsInput)
    Edits.Attributes[Name] = F.getAttributes().getFnAttrs().getAsString();
}

/// One that the input did not know stays as a declaration, if the pass has used it.
void AsMerged::removeTwins() {
  for (auto [Twin, Own] : Twins) {
    if (Own)
      Twin->replaceAllUsesWith(Own);
    Twin->removeDeadConstantUsers();
    if (Twin->use_empty() && !Twin->isUsedByMetadata()) {
      Twin->eraseFromParent();
      continue;
    }
    if (auto *Object = dyn_cast<GlobalObject>(Twin))
      Object->setSection("");
    if (!convertToDeclaration(*Twin))
      Twin->eraseFromParent(); // An alias, which a declaration has replaced.
  }
}

PartEdits AsMerged::restore() {
  PartEdits Edits;
  M.getNamedMetadata(KeepsMarks)->eraseFromParent();
  for (Function &F : M)
    report(F, Edits);
  for (auto [Alias, Placeholder] : Placeholders)
    Alias->setAliasee(Placeholder);
  auto Kinds = kindsOfSymbols(M);
  removeTwins();

  // A declaration that the pass has added keeps its name, and its locals take what names are left.
  std::vector<std::pair<GlobalValue *, std::string>> Added;
  for (GlobalValue &Each : M.global_values())
    if (!Before.contains(&Each) && !Each.hasLocalLinkage())
      Edits.Declared[Each.getName().str()] = Kinds[Each.getName().str()];
    else if (Each.getName() != Before.lookup(&Each).Name || !Before.contains(&Each)) {
      if (!Before.contains(&Each))
        Added.emplace_back(&Each, Each.getName());
      Each.setName("");
    }
  for (auto &[Global, Old] : Before) {
    Global->setName(Old.Name);
    if (auto *F = dyn_cast<Function>(Global); F && Old.WasDeclaration && !F->empty())
      F->front().eraseFromParent();
    else if (auto *Variable = dyn_cast<GlobalVariable>(Global); Variable && Old.WasDeclaration)
      Variable->setInitializer(nullptr);
    Global->setLinkage(Old.Linkage), Global->setVisibility(Old.Visibility);
    Global->setDSOLocal(Old.IsDSOLocal);
  }
  // The join could take a region's new static for another region's, if they had one name.
  std::string Suffix = "." + std::to_string(uint32_t(xxh3_64bits(Handles->Part->Name)));
  for (auto &[Global, Name] : Added)
    Global->setName(Name + (!IsInput && Global->hasInternalLinkage() ? Suffix : ""));
  return Edits;
}

void takeEdits(Module &M, const PartEdits &Edits) {
  std::set<std::string> Stale;
  for (auto &[Name, Attributes] : Edits.Attributes)
    if (Function *F = M.getFunction(Name)) {
      LLVMContext &Context = M.getContext();
      AttrBuilder New(Context, parseAttributes(Context, Attributes, Bearer::Function));
      F->setAttributes(
          F->getAttributes().removeFnAttributes(Context).addFnAttributes(Context, New));
      Stale.insert(Name);
    }
  if (!Stale.empty())
    dropImportedFunctions(M, [&](Function &F) { return Stale.count(F.getName().str()); });
  spreadMarks(M, Edits.Marks, Edits.OtherArguments);
  if (!Edits.Marks.empty())
    mendCallsOfOpaqueAliases(M);
  mendAllCallers(M, nullptr);
}

void keepImportedData(Module &Region) {
  for (GlobalVariable &Each : Region.globals())
    if (Each.hasAvailableExternallyLinkage() && hasPlainData(Each))
      Region.getOrInsertNamedMetadata(ImportedData)
          ->addOperand(
              MDTuple::get(Region.getContext(), {ConstantAsMetadata::get(&Each),
                                                 ConstantAsMetadata::get(Each.getInitializer())}));
}

} // namespace graphpm
