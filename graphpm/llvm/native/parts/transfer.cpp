#include "transfer.h"

#include "compat/api.h"

#include "support.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Intrinsics.h"

using namespace llvm;

namespace graphpm {
namespace {

Type *rebuild(Type *Ty, ArrayRef<Type *> Parts) {
  if (auto *Array = dyn_cast<ArrayType>(Ty))
    return ArrayType::get(Parts[0], Array->getNumElements());
  if (auto *Signature = dyn_cast<FunctionType>(Ty))
    return FunctionType::get(Parts[0], Parts.drop_front(), Signature->isVarArg());
  if (auto *Extension = dyn_cast<TargetExtType>(Ty))
    return TargetExtType::get(Ty->getContext(), Extension->getName(), Parts,
                              Extension->int_params());
  auto *Struct = cast<StructType>(Ty); // Vectors hold only scalars, which never change.
  if (Struct->isLiteral())
    return StructType::get(Ty->getContext(), Parts, Struct->isPacked());
  std::string Name = Struct->getName().str();
  Struct->setName("");
  return StructType::create(Ty->getContext(), Parts, Name, Struct->isPacked());
}

} // namespace

GlobalValue *declareTwin(GlobalValue &Original, Type *Ty, StringRef Name, Module &M) {
  auto Linkage = Original.getLinkage();
  unsigned Space = Original.getAddressSpace();
  if (auto *F = dyn_cast<Function>(&Original)) {
    Function *Twin = Function::Create(cast<FunctionType>(Ty), Linkage, Space, Name, &M);
    Twin->copyAttributesFrom(F);
    return Twin;
  }
  if (auto *Variable = dyn_cast<GlobalVariable>(&Original)) {
    auto *Twin = new GlobalVariable(M, Ty, Variable->isConstant(), Linkage, nullptr, Name, nullptr,
                                    Variable->getThreadLocalMode(), Space);
    Twin->copyAttributesFrom(Variable);
    return Twin;
  }
  if (auto *Alias = dyn_cast<GlobalAlias>(&Original)) {
    auto *Twin = GlobalAlias::create(Ty, Space, Linkage, Name, &M);
    Twin->copyAttributesFrom(Alias);
    return Twin;
  }
  auto *Twin = GlobalIFunc::create(Ty, Space, Linkage, Name, nullptr, &M);
  Twin->setVisibility(Original.getVisibility());
  Twin->setDSOLocal(Original.isDSOLocal());
  return Twin;
}

GlobalValue *declareLike(GlobalValue &Like, Module &M) {
  GlobalValue *Plain;
  auto External = GlobalValue::ExternalLinkage;
  if (auto *Signature = dyn_cast<FunctionType>(Like.getValueType()))
    Plain = Function::Create(Signature, External, Like.getAddressSpace(), "", &M);
  else
    Plain = new GlobalVariable(M, Like.getValueType(), false, External, nullptr, "", nullptr,
                               Like.getThreadLocalMode(), Like.getAddressSpace());
  Plain->setVisibility(Like.getVisibility());
  Plain->setUnnamedAddr(Like.getUnnamedAddr());
  Plain->setDSOLocal(Like.isDSOLocal());
  return Plain;
}

Attachments attachmentsOfContext(const GlobalObject &Original) {
  Attachments Found;
  Original.getAllMetadata(Found);
  erase_if(Found, [](auto &One) {
    return One.first == LLVMContext::MD_dbg || One.first == LLVMContext::MD_associated;
  });
  return Found;
}

void mergeAlignment(GlobalValue &From, GlobalValue &To) {
  auto *Theirs = dyn_cast<GlobalVariable>(&From), *Ours = dyn_cast<GlobalVariable>(&To);
  if (Theirs && Ours && Theirs->getAlign().valueOrOne() > Ours->getAlign().valueOrOne())
    Ours->setAlignment(Theirs->getAlign());
}

Transfer::Transfer(Module &Target, Ledger &Ours, std::unique_ptr<Module> Given)
    : Transfer(Target, Ours, *Given) {
  OwnSource = std::move(Given);
}

Transfer::Transfer(Module &Target, Ledger &Ours, Module &Source)
    : Source(Source), Theirs(Ledger::read(Source)), Target(Target), Ours(Ours),
      Mapper(Values, RF_ReuseAndMutateDistinctMDs | RF_IgnoreMissingLocals, this, this) {
  for (auto [Id, Entry] : Theirs.Symbols)
    Ids[Entry.Global] = Id;
  for (auto [Id, Copy] : Theirs.Types)
    if (StructType *Known = Ours.Types.lookup(Id)) {
      Copy->setName("");
      Types[Copy] = Known;
    }
  for (auto [Id, Copy] : Theirs.Types)
    Ours.Types.insert({Id, cast<StructType>(remapType(Copy))});
}

Type *Transfer::remapType(Type *Ty) {
  if (Type *Known = Types.lookup(Ty))
    return Known;
  SmallVector<Type *> Parts;
  for (Type *Part : Ty->subtypes())
    Parts.push_back(remapType(Part));
  Type *Result = ArrayRef(Parts) == Ty->subtypes() ? Ty : rebuild(Ty, Parts);
  return Types[Ty] = Result;
}

AttributeList Transfer::remapTypes(AttributeList List) {
  for (unsigned Index : List.indexes())
    for (Attribute A : List.getAttributes(Index))
      if (A.isTypeAttribute())
        List = List.replaceAttributeTypeAtIndex(Target.getContext(), Index, A.getKindAsEnum(),
                                                remapType(A.getValueAsType()));
  return List;
}

Value *Transfer::materialize(Value *V) {
  auto *Global = dyn_cast<GlobalValue>(V);
  return Global && Global->getParent() == &Source ? map(*Global) : nullptr;
}

const Member *Transfer::entryOf(const GlobalValue &OfTarget) const {
  auto Found = find_if(Ours.Symbols, [&](auto &Each) { return Each.second.Global == &OfTarget; });
  return Found == Ours.Symbols.end() ? nullptr : &Found->second;
}

bool Transfer::isMeantBy(GlobalValue &Declared, Type *Ty, GlobalValue &Namesake) const {
  if (isa<GlobalVariable>(Namesake) && Namesake.hasPrivateLinkage())
    if (const Member *Entry = entryOf(Namesake); !Entry || isAdded(Entry->Id))
      return false;
  if (auto *F = dyn_cast<Function>(&Declared); F && Namesake.getValueType() != Ty) {
    if (F->isIntrinsic()) // Each module numbers those that are overloaded on unnamed types.
      return false;
    throw Failure("a Python pass declared '" + F->getName() +
                  "', which the module has with another type; the serial schedule names the pass");
  }
  if (isa<GlobalVariable>(Declared) && Declared.isDeclaration() &&
      (Namesake.getValueType() != Ty || Namesake.isThreadLocal() != Declared.isThreadLocal()))
    throw Failure("a Python pass declared '" + Declared.getName() +
                  "', which the module has as another kind; the serial schedule names the pass");
  return true;
}

void Transfer::claimName(GlobalValue &Twin, GlobalValue &Namesake) {
  std::string Spare = Twin.getName().str();
  Twin.takeName(&Namesake);
  if (Namesake.isDeclaration() && Namesake.getType() == Twin.getType() && !entryOf(Namesake))
    Namesake.replaceAllUsesWith(&Twin), Namesake.eraseFromParent();
  else
    Namesake.setName(Spare);
}

GlobalValue *Transfer::map(GlobalValue &Global) {
  auto Id = Ids.find(&Global);
  bool Listed = Id != Ids.end();
  if (auto Known = Listed ? Ours.Symbols.find(Id->second) : Ours.Symbols.end();
      Known != Ours.Symbols.end())
    return Known->second.Global;

  Type *Ty = remapType(Global.getValueType());
  Member Entry = Listed ? Theirs.Symbols[Id->second] : Member{&Global, 0, Global.getLinkage(), 0};
  // What passes declare has no number, so two modules can each have declared it.
  bool IsIntrinsic = isa<Function>(Global) && cast<Function>(Global).isIntrinsic();
  bool IsOfParent = Listed && !isAdded(Entry.Id) && !IsIntrinsic;
  bool ByName = !IsOfParent && !(Entry.Roles & (Owned | Foreign)) && !Global.hasLocalLinkage();
  GlobalValue *Namesake = IsOfParent || ByName ? Target.getNamedValue(Global.getName()) : nullptr;
  if (Namesake && ByName && isMeantBy(Global, Ty, *Namesake))
    return Namesake;

  GlobalValue *Twin = declareTwin(Global, Ty, Global.getName(), Target);
  if (Namesake && !IsIntrinsic)
    claimName(*Twin, *Namesake);
  if (auto *F = dyn_cast<Function>(Twin)) {
    F->setAttributes(remapTypes(F->getAttributes()));
    F->dropAllReferences(); // Its personality, which is the source's.
    if (!F->hasExternalWeakLinkage())
      F->setLinkage(compat::mayBeReplaced(Global) ? GlobalValue::ExternalWeakLinkage
                                                  : GlobalValue::ExternalLinkage);
    // An intrinsic's name may spell out a struct type, here that of the copy.
    if (auto Remangled = Intrinsic::remangleIntrinsicFunction(F)) {
      F->eraseFromParent();
      return *Remangled;
    }
  }
  Unfilled.emplace_back(&Global, Twin);
  Values[&Global] = Twin;
  if (Listed) {
    Entry.Global = Twin;
    Entry.Roles = Entry.Roles & Owned ? (Entry.Roles & ~Owned) | Foreign : Entry.Roles;
    Ours.Symbols[Entry.Id] = Entry;
  }
  return Twin;
}

void Transfer::copyAttributes(Function &From, Function &To) {
  To.setAttributes(remapTypes(From.getAttributes()));
}

void Transfer::learnNodes() {
  for (auto [Id, Copy] : Theirs.Nodes)
    if (MDNode *Known = Ours.Nodes.lookup(Id))
      Values.MD()[Copy].reset(Known);
}

void Transfer::moveBody(Function &From, Function &To) {
  check(From.materialize());
  To.dropAllReferences();
  To.setLinkage(From.getLinkage());
  To.copyAttributesFrom(&From);
  copyAttributes(From, To);
  To.copyMetadata(&From, 0);
  To.stealArgumentListFrom(From);
  To.splice(To.end(), &From);
  Mapper.remapFunction(To);
}

void Transfer::finish() {
  while (!Unfilled.empty()) {
    auto [From, To] = Unfilled.back();
    Unfilled.pop_back();
    if (isa<GlobalVariable>(From) || (From->isDeclaration() && To->isDeclaration()))
      for (auto [Kind, Node] : attachmentsOfContext(cast<GlobalObject>(*From)))
        cast<GlobalObject>(To)->addMetadata(Kind, *Mapper.mapMDNode(*Node));
    if (auto *Variable = dyn_cast<GlobalVariable>(From); Variable && Variable->hasInitializer())
      cast<GlobalVariable>(To)->setInitializer(Mapper.mapConstant(*Variable->getInitializer()));
    else if (isa<GlobalAlias, GlobalIFunc>(From))
      To->setOperand(0, Mapper.mapConstant(*cast<Constant>(From->getOperand(0))));
  }
  for (auto [Id, Copy] : Theirs.Nodes)
    if (auto Mapped = Values.getMappedMD(Copy))
      Ours.Nodes.insert({Id, cast<MDNode>(*Mapped)});
}

void Transfer::emptyTarget() {
  while (!Target.named_metadata_empty())
    Target.eraseNamedMetadata(&*Target.named_metadata_begin());
  // Distinct metadata was edited in place, and is still the source's too.
  for (auto [Original, Twin] : Values)
    if (isa<GlobalValue>(Original) && Twin != Original && Twin->isUsedByMetadata())
      ValueAsMetadata::handleRAUW(Twin, const_cast<Value *>(Original));
  Values.clear();
  Ours.Symbols.clear(), Ours.Nodes.clear();
  Target.dropAllReferences();
  for (GlobalValue &Global : make_early_inc_range(Target.global_values()))
    Global.removeDeadConstantUsers(), Global.eraseFromParent();
}

} // namespace graphpm
