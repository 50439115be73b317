// Makes a shard fit to be one of the several object files that stand for its parent.
#include "shard.h"

#include "llvm/IR/Constants.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace graphpm {
namespace {

constexpr StringLiteral PinList = "graphpm.pins";

void promote(GlobalValue &Local, bool KeepName) {
  std::string Name = (Local.getName() + PromotedSuffix).str();
  GlobalValue *Promoted = &Local;
  if (KeepName)
    Promoted = GlobalAlias::create(Name, &Local);
  Promoted->setName(Name);
  Promoted->setThreadLocalMode(Local.getThreadLocalMode());
  if (Promoted->hasLocalLinkage())
    Promoted->setLinkage(GlobalValue::ExternalLinkage);
  Promoted->setVisibility(GlobalValue::HiddenVisibility);
}

/// A plain declaration of `Like` in `M`, as yet with no name.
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

GlobalValue *undefine(GlobalValue &Context, bool KeepInitializer) {
  if (auto *F = dyn_cast<Function>(&Context)) {
    F->deleteBody();
  } else if (auto *Variable = dyn_cast<GlobalVariable>(&Context)) {
    if (Variable->getSection() == FrozenSection)
      Variable->setSection("");
    // The code generator still reads strings, to expand a memcpy from one.
    KeepInitializer &= Variable->hasInitializer();
    if (!KeepInitializer)
      Variable->setInitializer(nullptr);
    Variable->setLinkage(KeepInitializer ? GlobalValue::AvailableExternallyLinkage
                                         : GlobalValue::ExternalLinkage);
  } else {
    GlobalValue *Plain = declareLike(Context, *Context.getParent());
    Plain->takeName(&Context);
    Context.replaceAllUsesWith(Plain);
    Context.eraseFromParent();
    return Plain;
  }
  return &Context;
}

/// Context that only metadata names was never exported, so it must not reach the object file.
void eraseUnused(std::vector<GlobalValue *> Context) {
  for (size_t Before = 0; Before != Context.size();) {
    Before = Context.size();
    erase_if(Context, [](GlobalValue *Global) {
      Global->removeDeadConstantUsers();
      if (!Global->use_empty())
        return false;
      Global->eraseFromParent();
      return true;
    });
  }
}

SmallPtrSet<GlobalValue *, 8> usedGlobals(Module &M) {
  SmallVector<GlobalValue *> Listed;
  collectUsedGlobalVariables(M, Listed, /*CompilerUsed=*/false);
  collectUsedGlobalVariables(M, Listed, /*CompilerUsed=*/true);
  return {Listed.begin(), Listed.end()};
}

} // namespace

void pinShard(Module &Shard, const std::set<std::string> &Dead) {
  SmallPtrSet<GlobalValue *, 8> Already = usedGlobals(Shard);
  SmallVector<GlobalValue *> Pins;
  for (auto [Global, Roles, Linkage, Id] : readMembers(Shard))
    if (!Already.contains(Global) && Global->hasName() &&
        ((Roles & Foreign) || ((Roles & Exported) && !Dead.count(Global->getName().str()))))
      Pins.push_back(Global);
  pin(Shard, Pins);
}

void pin(Module &Shard, ArrayRef<GlobalValue *> Pins) {
  SmallVector<Metadata *> Record;
  for (GlobalValue *Global : Pins)
    Record.push_back(ConstantAsMetadata::get(Global));
  appendToCompilerUsed(Shard, Pins);
  Shard.getOrInsertNamedMetadata(PinList)->addOperand(
      MDTuple::getDistinct(Shard.getContext(), Record));
}

void unpinShard(Module &Shard) {
  NamedMDNode *Record = Shard.getNamedMetadata(PinList);
  SmallPtrSet<Constant *, 32> Pins;
  for (const MDOperand &Pin : Record->getOperand(0)->operands())
    Pins.insert(mdconst::extract_or_null<Constant>(Pin));
  Record->eraseFromParent();
  removeFromUsedLists(Shard, [&](Constant *Listed) { return Pins.contains(Listed); });
}

void sealShard(Module &Shard, bool PositionIndependent) {
  // In a shared library, only the object that defines a preemptible symbol can refer to it
  // directly, through a local label.
  bool Preemptible = PositionIndependent && Shard.getPIELevel() == PIELevel::Default;
  std::vector<Member> Members = readMembers(Shard);
  Shard.getNamedMetadata(SymbolList)->eraseFromParent();
  std::vector<GlobalValue *> Context;
  for (auto [Global, Roles, Linkage, Id] : Members) {
    if (!Global)
      continue;
    if (Roles & Foreign) {
      Global = undefine(*Global, Roles & Readable);
      Context.push_back(Global);
      if (Roles & WasLocal)
        promote(*Global, /*KeepName=*/false);
      else if (Preemptible && Global->hasDefaultVisibility())
        Global->setDSOLocal(false);
    } else if ((Roles & Exported) && (Roles & WasLocal)) {
      promote(*Global, Roles & KeepsName);
    }
  }
  eraseUnused(std::move(Context));
}

} // namespace graphpm
