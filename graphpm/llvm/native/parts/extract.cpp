// Cuts one shard from its parent. Function bodies move; everything else is copied or lent.
#include "compat/api.h"
#include "compat/walk_order.h"
#include "join/dwarf/merge.h"
#include "module.h"
#include "shard_metadata.h"
#include "transfer.h"

#include "llvm/BinaryFormat/Dwarf.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/TypeFinder.h"
#include "llvm/ProfileData/InstrProf.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;

namespace graphpm {
namespace {

class Extractor final : ValueMaterializer {
public:
  Extractor(Splitter &Parent, unsigned ShardNumber, const PartPlan &Plan)
      : Parent(Parent), ShardNumber(ShardNumber), Plan(Plan), Context(Parent.M.getContext()),
        Shard("shard", Context),
        Mapper(Values, RF_NoModuleLevelChanges | RF_IgnoreMissingLocals, nullptr, this),
        Lent(Parent, Plan.Remainder, Roles, MapConstant) {
    for (unsigned Index : Plan.Owned)
      Roles[Parent.Globals.at(Index)] = Owned;
    for (unsigned Index : Plan.Imported)
      Roles.try_emplace(Parent.Globals.at(Index), Readable);
    for (unsigned Index : Plan.CallTargets)
      Parent.symbolOf(Parent.Globals.at(Index)).Roles |= CallTarget;
  }

  Bytes run() {
    Shard.setSourceFileName(Parent.M.getSourceFileName());
    Shard.setTargetTriple(Parent.M.getTargetTriple());
    Shard.setDataLayout(Parent.M.getDataLayout());
    for (unsigned Index : concat<const unsigned>(Plan.Owned, Plan.Visible, Plan.CallTargets))
      map(Parent.Globals.at(Index));
    // All bodies move first, so that every blockaddress already belongs to the shard.
    for (size_t I = 0; I != Plan.Owned.size(); ++I)
      if (auto *F = dyn_cast<Function>(Originals[I]))
        moveBody(*F, *cast<Function>(Members[I].Global));
    copyNamedMetadata();

    size_t Filled = 0;
    do
      for (; Filled != Members.size(); ++Filled)
        fill(*Originals[Filled], Members[Filled]);
    while (Lent.walk());

    for (DICompileUnit *Unit : Lent.Units)
      Shard.getOrInsertNamedMetadata("llvm.dbg.cu")->addOperand(Unit);
    countUses();
    carryEffects();
    if (Parent.Plan.ForWalk)
      carryWalkOrder();
    if (Parent.Plan.ForCode)
      freezeContext(), copyUsedLists(), listDebugNodes(), writeMembers(Shard, Members);
    else
      writeLedger();
    if (Parent.Plan.ForCode)
      compat::forgetGUIDsOfVariables(Shard);
    // The order of uses breaks ties in some passes. Splicing would lose it anyway.
    return writeShard(Shard, /*UseListOrder=*/Parent.Plan.ForCode);
  }

private:
  Constant *map(Constant *C) { return isa<ConstantData>(C) ? C : Mapper.mapConstant(*C); }

  Value *materialize(Value *V) override {
    if (isa<BlockAddress>(V))
      return V; // It has moved with its block.
    auto *Original = dyn_cast<GlobalValue>(V);
    if (!Original || Original->getParent() == &Shard)
      return nullptr;
    const Splitter::Symbol &Symbol = Parent.Symbols.find(Original)->second;
    RoleSet Own = Roles.lookup(Original) | Symbol.Roles;
    if (!(Own & Owned))
      Own = (Own & ~Exported) | (Symbol.Defined ? Foreign : 0);
    GlobalValue *Twin =
        declareTwin(*Original, Original->getValueType(), Parent.Names[Symbol.Index], Shard);
    Members.push_back({Twin, Own, Original->getLinkage(),
                       Parent.Plan.SelfContained ? Members.size() : Symbol.Index});
    Originals.push_back(Original);
    return Members.back().Global;
  }

  static void moveBody(Function &From, Function &To) {
    To.stealArgumentListFrom(From);
    To.splice(To.end(), &From);
  }

  void fill(GlobalValue &Original, Member Twin) {
    if (isa<GlobalAlias, GlobalIFunc>(Original)) {
      Twin.Global->setOperand(0, map(cast<Constant>(Original.getOperand(0))));
      defineTargets(*cast<Constant>(Original.getOperand(0)));
    } else if (Twin.Roles & Owned) {
      fillOwned(cast<GlobalObject>(Original), *cast<GlobalObject>(Twin.Global));
    } else if (auto *F = dyn_cast<Function>(&Original)) {
      fillContext(*F, *cast<Function>(Twin.Global), Twin.Roles);
    } else {
      fillContext(cast<GlobalVariable>(Original), *cast<GlobalVariable>(Twin.Global), Twin.Roles);
    }
  }

  void fillOwned(GlobalObject &Original, GlobalObject &Twin) {
    if (const Comdat *Group = Original.getComdat()) {
      Twin.setComdat(Shard.getOrInsertComdat(Group->getName()));
      Twin.getComdat()->setSelectionKind(Group->getSelectionKind());
    }
    copyAttachments(Original, Twin, /*WithDebug=*/true);
    if (auto *Variable = dyn_cast<GlobalVariable>(&Original)) {
      cast<GlobalVariable>(Twin).setInitializer(map(Variable->getInitializer()));
      SmallVector<DIGlobalVariableExpression *> Descriptions;
      Variable->getDebugInfo(Descriptions);
      for (auto *Description : Descriptions)
        Lent.own(Description);
      return;
    }
    for (Use &Operand : Twin.operands())
      remap(Operand);
    for (Instruction &I : instructions(cast<Function>(Twin)))
      remap(I);
  }

  void fillContext(Function &Original, Function &Twin, RoleSet Own) {
    Twin.setPersonalityFn(nullptr);
    Twin.setPrefixData(nullptr);
    Twin.setPrologueData(nullptr);
    if (!(Own & Foreign))
      return copyAttachments(Original, Twin, /*WithDebug=*/true);
    if (DISubprogram *Own = Original.getSubprogram(); Own && Parent.Plan.ForCode)
      describeCallee(*Own, Original, Twin);
    else if (MDNode *OfRegion = Original.getMetadata(CalleeDescription))
      Twin.setMetadata(CalleeDescription, OfRegion);
    // cg-profile finds a static by this name.
    if (MDNode *Name = Own & CallTarget ? getPGOFuncNameMetadata(Original) : nullptr)
      Twin.setMetadata(getPGOFuncNameMetadataName(), Name);
    if (auto Later = Parent.Refined.find(&Original); Later != Parent.Refined.end()) {
      Function *Holder = Function::Create(Twin.getFunctionType(), Function::ExternalLinkage,
                                          Twin.getAddressSpace(), "", &Shard);
      Holder->setAttributes(Later->second);
      Shard.getOrInsertNamedMetadata(RefinedAttributes)
          ->addOperand(MDTuple::get(
              Context, {ConstantAsMetadata::get(&Twin), ConstantAsMetadata::get(Holder)}));
    }
    // extern_weak is the one kind of declaration that passes take to be interposable.
    if (Twin.empty())
      Twin.setLinkage(compat::mayBeReplaced(Original) ? GlobalValue::ExternalWeakLinkage
                                                      : GlobalValue::ExternalLinkage);
  }

  /// The join finds the callee's own entry by this name. Without it, a debugger goes by the symbol.
  void describeCallee(DISubprogram &Own, Function &Original, Function &Twin) {
    bool Final = Parent.Plan.FinalDebugInfo;
    std::string Name = Final ? Own.getName().str() : directName(Twin.getName());
    StringRef Symbol = Final && Original.getName() != Name ? Original.getName() : "";
    graphpm::describeCallee(Twin, Name, Symbol);
  }

  /// LLVM does not unroll a loop that has the only call to a local function.
  void countUses() {
    for (auto [Entry, Original] : zip(Members, Originals))
      if (unsigned Uses = Parent.Symbols.find(Original)->second.Uses;
          Uses && !(Parent.Plan.ForCode && (Entry.Roles & Owned)) &&
          !Entry.Global->hasNUsesOrMore(Uses))
        Entry.Roles |= UsedElsewhere;
  }

  /// A shard that is not alone may come by more variables, so it is told of them all.
  void carryEffects() {
    DenseMap<const GlobalValue *, uint64_t> Ids;
    for (auto [Entry, Original] : zip(Members, Originals))
      Ids[Original] = Entry.Id;
    writeEffects(Shard, Parent.Facts, Originals, [&](const GlobalValue *Original) {
      auto Own = Ids.find(Original);
      if (Own != Ids.end())
        return std::optional(Own->second);
      auto Other = Parent.Symbols.find(Original);
      bool Later = !Parent.Plan.SelfContained && Other != Parent.Symbols.end();
      return Later ? std::optional<uint64_t>(Other->second.Index) : std::nullopt;
    });
  }

  void carryWalkOrder() {
    std::map<unsigned, Function *> ByPlace;
    for (size_t I = 0; I != Plan.Owned.size(); ++I)
      if (auto Place = Parent.PlacesInWalk.find(cast<Function>(Originals[I]));
          Place != Parent.PlacesInWalk.end())
        ByPlace[Place->second] = cast<Function>(Members[I].Global);
    writeWalkOrder(Shard, to_vector(make_second_range(ByPlace)));
  }

  void listDebugNodes() {
    Parent.MarkedNodes.resize(std::max<size_t>(Parent.MarkedNodes.size(), ShardNumber + 1));
    for (MDNode *Node : Lent.Identities) {
      auto *Type = dyn_cast<DICompositeType>(Node);
      bool Marked =
          Type ? Type->getTag() != llvm::dwarf::DW_TAG_array_type : isa<DICompileUnit>(Node);
      if (!Marked || Parent.Plan.FinalDebugInfo ||
          (Parent.IsRegion && !Parent.Numbers.contains(Node)))
        continue;
      Shard.getOrInsertNamedMetadata(dwarf::Mark)->addOperand(Node);
      auto Number = Parent.Numbers.try_emplace(Node, Parent.Numbers.size()).first;
      Parent.MarkedNodes[ShardNumber].push_back(Number->second);
    }
  }

  void fillContext(GlobalVariable &Original, GlobalVariable &Twin, RoleSet Own) {
    copyAttachments(Original, Twin, /*WithDebug=*/false);
    if (!(Own & Foreign))
      return;
    if (Own & Readable)
      Twin.setInitializer(map(Original.getInitializer()));
    else if (!Original.isConstant() || Original.isInterposable())
      Twin.setInitializer(Constant::getNullValue(Twin.getValueType())); // No pass reads it.
    else if (!Twin.hasInitializer())
      Twin.setLinkage(GlobalValue::ExternalLinkage);
  }

  /// Only the shard that emits a variable may raise its alignment. This comes last, as an alias can
  /// turn context that was a declaration into a definition.
  void freezeContext() {
    for (const Member &Context : Members) {
      auto *Variable = dyn_cast<GlobalVariable>(Context.Global);
      if (Variable && !(Context.Roles & Owned) && Variable->canIncreaseAlignment())
        freeze(*Variable);
    }
  }

  /// An alias or ifunc must lead to a definition, so context that it leads to gets a stand-in.
  void defineTargets(Constant &Target) {
    auto *Original = dyn_cast<GlobalValue>(&Target);
    if (!Original) {
      for (Value *Operand : Target.operands())
        defineTargets(*cast<Constant>(Operand));
      return;
    }
    auto *Twin = cast<GlobalValue>(map(Original));
    if (Roles.lookup(Original) || !Twin->isDeclaration())
      return;
    Twin->setLinkage(Original->getLinkage());
    if (auto *F = dyn_cast<Function>(Twin))
      giveStandIn(*F);
    else
      giveStandIn(*cast<GlobalVariable>(Twin));
  }

  void copyAttachments(GlobalObject &Original, GlobalObject &Twin, bool WithDebug) {
    Attachments Copied;
    if (WithDebug)
      Original.getAllMetadata(Copied);
    else
      Copied = attachmentsOfContext(Original);
    for (auto [Kind, Node] : Copied) {
      Twin.addMetadata(Kind, *Node);
      Lent.add(Node);
    }
  }

  void remap(Use &Operand) {
    Value *Mapped = Operand;
    if (auto *C = dyn_cast_or_null<Constant>(Operand.get())) {
      Mapped = map(C);
    } else if (auto *Wrapper = dyn_cast_or_null<MetadataAsValue>(Operand.get())) {
      if (auto *Wrapped = dyn_cast<ConstantAsMetadata>(Wrapper->getMetadata()))
        Mapped = MetadataAsValue::get(Context, ConstantAsMetadata::get(map(Wrapped->getValue())));
      Lent.add(Wrapper->getMetadata());
    }
    if (Mapped != Operand)
      Operand.set(Mapped);
  }

  void remap(Instruction &I) {
    for (Use &Operand : I.operands())
      remap(Operand);
    SmallVector<std::pair<unsigned, MDNode *>, 4> Attachments;
    I.getAllMetadata(Attachments);
    for (auto [Kind, Node] : Attachments)
      Lent.add(Node);
    for (DbgRecord &Record : I.getDbgRecordRange()) {
      Lent.add(Record.getDebugLoc().getAsMDNode());
      if (auto *Label = dyn_cast<DbgLabelRecord>(&Record))
        Lent.add(Label->getLabel());
      else
        remap(cast<DbgVariableRecord>(Record));
    }
  }

  void remap(DbgVariableRecord &Record) {
    Lent.add(Record.getVariable());
    for (unsigned I = 0; I != Record.getNumVariableLocationOps(); ++I)
      if (auto *C = dyn_cast_or_null<Constant>(Record.getVariableLocationOp(I)); C && map(C) != C)
        Record.replaceVariableLocationOp(I, map(C));
    if (!Record.isDbgAssign())
      return;
    Lent.add(Record.getAssignID());
    if (auto *C = dyn_cast_or_null<Constant>(Record.getAddress()))
      Record.setAddress(map(C));
  }

  /// Passes may read any of it, but only one object file may emit it.
  void copyNamedMetadata() {
    if (Plan.Remainder)
      compat::copyAssembly(Shard, Parent.M);
    else
      compat::setAssembly(Shard, Parent.Plan.Preamble);
    for (NamedMDNode &Named : Parent.M.named_metadata()) {
      bool Flags = &Named == Parent.M.getModuleFlagsMetadata();
      bool Units = Named.getName() == "llvm.dbg.cu";
      if (!Plan.Remainder && !Flags && (Units || Parent.Plan.ForCode))
        continue;
      for (MDNode *Node : Named.operands()) {
        if (Flags && !Plan.Remainder &&
            cast<MDString>(Node->getOperand(1))->getString() == "CG Profile")
          continue;
        if (!Units)
          Shard.getOrInsertNamedMetadata(Named.getName())->addOperand(Node);
        Lent.add(Node);
      }
    }
  }

  void copyUsedLists() {
    SmallVector<GlobalValue *> Used, CompilerUsed;
    for (size_t I = 0; I != Plan.Owned.size(); ++I) {
      const Splitter::Symbol &Symbol = Parent.Symbols.find(Originals[I])->second;
      if (Symbol.Used)
        Used.push_back(Members[I].Global);
      if (Symbol.CompilerUsed)
        CompilerUsed.push_back(Members[I].Global);
    }
    appendToUsed(Shard, Used);
    appendToCompilerUsed(Shard, CompilerUsed);
  }

  void writeLedger() {
    bool Separate = Parent.Plan.SelfContained;
    Ledger Own, &Known = Separate ? Parent.KnownByShard[ShardNumber] : Parent.Known;
    DenseMap<const void *, uint64_t> Fresh, &Numbers = Separate ? Fresh : Parent.Numbers;
    auto NumberOf = [&](const void *Item) {
      return Numbers.try_emplace(Item, Numbers.size()).first->second;
    };
    for (auto [Entry, Original] : zip(Members, Originals)) {
      Own.Symbols[Entry.Id] = Entry;
      Known.Symbols.insert({Entry.Id, {Original, Entry.Roles, Entry.Linkage, Entry.Id}});
    }
    for (MDNode *Node : Lent.Identities)
      Known.Nodes[NumberOf(Node)] = Own.Nodes[NumberOf(Node)] = Node;
    TypeFinder Finder;
    Finder.run(Shard, /*onlyNamed=*/false);
    for (StructType *Ty : Finder)
      if (!Ty->isLiteral())
        Known.Types[NumberOf(Ty)] = Own.Types[NumberOf(Ty)] = Ty;
    Own.write(Shard);
  }

  struct ConstantMapping {
    Constant *operator()(Constant *C) const { return Self->map(C); }
    Extractor *Self;
  };

  Splitter &Parent;
  unsigned ShardNumber;
  const PartPlan &Plan;
  LLVMContext &Context;
  Module Shard;
  DenseMap<const GlobalValue *, RoleSet> Roles;
  std::vector<GlobalValue *> Originals; // Parallel to Members, and the owned come first.
  std::vector<Member> Members;
  ValueToValueMapTy Values;
  ValueMapper Mapper;
  ConstantMapping MapConstant{this};
  LentMetadata Lent; // After Shard, so that it undoes its edits while the twins still exist.
};

} // namespace

Bytes Splitter::extract(unsigned Number, const PartPlan &Shard) {
  return Extractor(*this, Number, Shard).run();
}

} // namespace graphpm
