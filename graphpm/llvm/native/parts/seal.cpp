// Makes a shard fit to be one of the several object files that stand for its parent.
#include "shard.h"
#include "transfer.h"

#include "llvm/IR/Constants.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;

namespace graphpm {
namespace {

constexpr StringLiteral PinList = "graphpm.pins";
constexpr StringLiteral PinHolder = "graphpm.pin-holder";

/// The assembler keeps a name that starts with .L out of the symbol table, where the join needs it.
void makeVisibleToJoin(GlobalValue &Local, bool KeepName) {
  bool Label = GlobalValue::dropLLVMManglingEscape(Local.getName()).starts_with(".L");
  if (!KeepName && Local.getName().contains(IdMark))
    Local.setLinkage(GlobalValue::InternalLinkage);
  else if (Label || Local.hasPrivateLinkage())
    GlobalAlias::create(GlobalValue::InternalLinkage, directName(Local.getName()), &Local)
        ->setThreadLocalMode(Local.getThreadLocalMode());
}

void makeDirect(GlobalValue &Context, StringRef Name) {
  Context.setName(directName(Name));
  Context.setVisibility(GlobalValue::HiddenVisibility);
}

GlobalValue *undefine(GlobalValue &Context, bool KeepInitializer) {
  if (auto *F = dyn_cast<Function>(&Context)) {
    MDNode *Description = F->getMetadata(CalleeDescription);
    F->deleteBody();
    F->setMetadata(LLVMContext::MD_dbg, Description);
  } else if (auto *Variable = dyn_cast<GlobalVariable>(&Context)) {
    if (Variable->getSection() == FrozenSection)
      Variable->setSection("");
    // The code generator still reads strings, to expand a memcpy from one. And of a declaration it
    // would write what only the definition can say, such as that it has a memory tag.
    if (!KeepInitializer || !Variable->hasInitializer())
      giveStandIn(*Variable);
    Variable->setLinkage(GlobalValue::AvailableExternallyLinkage);
  } else {
    GlobalValue *Opaque = opaqueAlias(Context, *Context.getParent());
    Opaque->takeName(&Context);
    Context.replaceAllUsesWith(Opaque);
    Context.eraseFromParent();
    return Opaque;
  }
  return &Context;
}

/// Instructions reach a symbol through its local alias, and data by its own name, which the dynamic
/// linker may bind elsewhere. Returns the declarations that data is left with.
std::vector<GlobalValue *> useLocalAliases(Module &Shard, ArrayRef<GlobalValue *> Context) {
  ValueToValueMapTy ForData;
  std::vector<GlobalValue *> Added;
  for (GlobalValue *Global : Context) {
    GlobalValue *Plain = Added.emplace_back(declareLike(*Global, Shard));
    Plain->takeName(Global);
    makeDirect(*Global, Plain->getName());
    ForData[Global] = Plain;
  }
  for (GlobalVariable &Variable : Shard.globals())
    if (!Context.empty() && Variable.hasInitializer())
      Variable.setInitializer(MapValue(Variable.getInitializer(), ForData));
  return Added;
}

void markAddedTables(Module &Shard, ArrayRef<Member> Members) {
  SmallPtrSet<GlobalValue *, 8> Known = usedGlobals(Shard);
  for (const Member &Each : Members)
    Known.insert(Each.Global);
  for (GlobalVariable &Each : Shard.globals())
    if (Each.hasPrivateLinkage() && Each.hasName() && Each.isConstant() && !Each.hasComdat() &&
        !hasNamedSection(Each) && !Known.contains(&Each) &&
        Each.getInitializer()->needsRelocation())
      Each.setName(Each.getName() + AddedMark);
}

void hold(Module &Shard, ArrayRef<Constant *> Locals) {
  if (Locals.empty())
    return;
  Constant *List = ConstantStruct::getAnon(Locals);
  (new GlobalVariable(Shard, List->getType(), false, GlobalValue::PrivateLinkage, List, HeldList))
      ->setSection("llvm.metadata");
}

} // namespace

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

std::string directName(StringRef Name) {
  return (DirectMark + GlobalValue::dropLLVMManglingEscape(Name)).str();
}

void pinShard(Module &Shard, const std::set<std::string> &Dead) {
  SmallPtrSet<GlobalValue *, 8> Already = usedGlobals(Shard);
  SmallVector<GlobalValue *> Pins;
  for (auto [Global, Roles, Linkage, Id] : readMembers(Shard)) {
    if (!Global)
      continue;
    auto *F = dyn_cast<Function>(Global);
    if (F && (Roles & Foreign) && F->empty())
      F->setLinkage(Linkage), giveStandIn(*F);
    bool Needed = (Roles & Exported) && !Dead.count(Global->getName().str());
    bool Context = (Roles & Foreign) && (!F || !F->hasLocalLinkage() || (Roles & CallTarget));
    if (!Already.contains(Global) && Global->hasName() &&
        (Needed || Context || (Roles & UsedElsewhere)))
      Pins.push_back(Global);
  }
  pin(Shard, Pins);
}

void pin(Module &Shard, ArrayRef<GlobalValue *> Pins) {
  SmallVector<Metadata *> Record;
  SmallVector<GlobalValue *> Listed;
  for (GlobalValue *Global : Pins) {
    if (!Global->hasName()) // The list takes only what has a name, so a variable holds this.
      Global = new GlobalVariable(Shard, Global->getType(), /*isConstant=*/false,
                                  GlobalValue::PrivateLinkage, Global, PinHolder);
    Listed.push_back(Global);
    Record.push_back(ConstantAsMetadata::get(Global));
  }
  appendToCompilerUsed(Shard, Listed);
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
  for (Constant *Pin : Pins) // Or the old list would count as taking its address.
    if (Pin)
      if (Pin->removeDeadConstantUsers(); Pin->getName().starts_with(PinHolder))
        cast<GlobalVariable>(Pin)->eraseFromParent();
}

void refineContext(Module &Shard) {
  NamedMDNode *Pairs = Shard.getNamedMetadata(RefinedAttributes);
  if (!Pairs)
    return;
  for (MDNode *Pair : Pairs->operands()) {
    auto *Holder = mdconst::extract<Function>(Pair->getOperand(1));
    if (auto *F = mdconst::extract_or_null<Function>(Pair->getOperand(0)))
      F->setAttributes(Holder->getAttributes());
    Holder->eraseFromParent();
  }
  Pairs->eraseFromParent();
}

std::vector<std::string> sealShard(Module &Shard, bool PositionIndependent) {
  bool SharedLibrary = PositionIndependent && Shard.getPIELevel() == PIELevel::Default;
  std::vector<Member> Members = readMembers(Shard);
  Shard.getNamedMetadata(SymbolList)->eraseFromParent();
  if (NamedMDNode *Effects = Shard.getNamedMetadata(EffectList))
    Effects->eraseFromParent();
  markAddedTables(Shard, Members);
  std::vector<GlobalValue *> Context, Aliased;
  std::vector<Constant *> Held;
  std::vector<std::string> Exports;
  for (auto [Global, Roles, Linkage, Id] : Members) {
    if (!Global)
      continue;
    if (auto *F = dyn_cast<Function>(Global); F && (Roles & Owned) && (Roles & InSpreadSection))
      F->setSection(
          (F->getSection() + SectionMark + F->dropLLVMManglingEscape(F->getName())).str());
    if (Roles & Foreign) {
      Global = undefine(*Global, Roles & Readable);
      Context.push_back(Global);
      if (Roles & CallTarget) // Perhaps only the call-graph profile names it.
        Held.push_back(Global);
      if (Roles & WasLocal)
        makeDirect(*Global, Global->getName());
      else if (SharedLibrary && (Roles & HasLocalAlias))
        Aliased.push_back(Global);
    } else if (Roles & Exported) {
      Exports.push_back(Global->getName().str());
      if (Roles & WasLocal)
        makeVisibleToJoin(*Global, Roles & KeepsName);
      // Code generation omits a pointer that only tables use, and the landing pad (endbr64, bti) of
      // a function that is only called.
      if ((Roles & WasLocal) && ((Roles & AddressTaken) || isa<GlobalVariable>(Global)))
        Held.push_back(Global);
    }
  }
  append_range(Context, useLocalAliases(Shard, Aliased));
  hold(Shard, Held);
  // Context that only metadata names was never exported, so it must not reach the object file.
  eraseUnused(std::move(Context));
  return Exports;
}

} // namespace graphpm
