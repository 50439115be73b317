#include "import.h"

#include "compat/api.h"
#include "compat/walk_order.h"
#include "excerpts.h"
#include "ir/effects.h"
#include "shard.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;

namespace graphpm {
namespace {

uint64_t entryCount(const Function &F) { return compat::entryCount(F).value_or(0); }

/// Whether it is called, and whether a call must be inlined. Passes may yet find one that is now
/// made through a pointer.
std::pair<bool, bool> callsTo(Function &F) {
  bool Called = false, Mandatory = F.hasFnAttribute(Attribute::AlwaysInline);
  for (Use &U : F.uses())
    if (auto *Call = dyn_cast<CallBase>(U.getUser()); Call && Call->isCallee(&U)) {
      Called = true;
      Mandatory |= Call->hasFnAttr(Attribute::AlwaysInline);
    }
  return {Called, Mandatory};
}

/// An alias must lead to a definition, and the shard may have had its target as a declaration.
bool isAliased(Constant &Target) {
  return any_of(Target.users(), [](User *Each) {
    return isa<GlobalAlias>(Each) || (isa<ConstantExpr>(Each) && isAliased(*cast<Constant>(Each)));
  });
}

} // namespace

Importer::Importer(Module &Shard) : Shard(Shard), Ours(Ledger::read(Shard)) {
  Outdated.insert_range(make_first_range(Ours.Symbols));
}

std::vector<Importer::Missing> Importer::missing() {
  std::vector<Missing> Found;
  for (auto [Id, Entry] : Ours.Symbols) {
    auto *F = dyn_cast<Function>(Entry.Global);
    if (!F || !(Entry.Roles & Foreign) || F->use_empty() || !(F->empty() || isStandIn(*F)))
      continue;
    auto [Called, Mandatory] = callsTo(*F);
    Found.push_back({Id, Called, Mandatory, Outdated.erase(Id)});
  }
  return Found;
}

Transfer &Importer::open(unsigned Number, BytesView Bitcode) {
  std::unique_ptr<Transfer> &From = Sources[Number].From;
  if (!From) {
    auto Source = check(getOwningLazyBitcodeModule(MemoryBuffer::getMemBufferCopy(Bitcode.Data),
                                                   Shard.getContext()));
    From = std::make_unique<Transfer>(Shard, Ours, std::move(Source));
    append_range(Sources[Number].Unheard, make_second_range(From->Theirs.Symbols));
  }
  From->learnNodes();
  return *From;
}

void Importer::hear(unsigned Number, bool OfCallees) {
  Source &One = Sources[Number];
  One.From->finish();
  erase_if(One.Unheard, [&](const Member &Theirs) {
    GlobalValue *Twin = Ours.Symbols.lookup(Theirs.Id).Global;
    if (Twin && ((Theirs.Roles & Owned) || (OfCallees && isa<Function>(Theirs.Global))))
      One.From->copyAttributes(cast<Function>(*Theirs.Global), cast<Function>(*Twin));
    else if (Twin)
      mergeAlignment(*Theirs.Global, *Twin);
    return Twin;
  });
}

void Importer::import(const std::vector<Request> &Requests) {
  for (auto &[Number, Bitcode, Wanted] : Requests) {
    Transfer &From = open(Number, Bitcode);
    for (uint64_t Id : Wanted) {
      auto &F = cast<Function>(*From.Theirs.Symbols[Id].Global);
      auto &Copy = cast<Function>(*From.map(F));
      if (check(F.materialize()); isWorthImporting(F) || callsTo(Copy).second)
        From.moveBody(F, Copy);
    }
    hear(Number, /*OfCallees=*/false);
  }
}

void Importer::takeOver(unsigned Number, BytesView Bitcode, const std::vector<uint64_t> &Wanted,
                        bool IsFirstStep) {
  Transfer &From = open(Number, Bitcode);
  if (IsFirstStep) // There, argpromotion may have given a function's name to another.
    Ours.Symbols.remove_if([&](auto &Entry) {
      auto *F = dyn_cast<Function>(Entry.second.Global);
      bool IsGone = F && F->use_empty() && !From.Theirs.Symbols.contains(Entry.first);
      return IsGone && (F->eraseFromParent(), true);
    });
  for (uint64_t Id : Wanted) {
    auto &F = cast<Function>(*From.Theirs.Symbols[Id].Global);
    From.moveBody(F, *cast<Function>(From.map(F)));
    Ours.Symbols[Id].Roles = From.Theirs.Symbols[Id].Roles;
  }
  hear(Number, IsFirstStep); // That one has been told of its callees, for the later steps too.
}

void Importer::begin(const std::vector<uint64_t> &Private, const std::vector<uint64_t> &WalkOrder) {
  Sources.clear();
  for (MDNode *Node : make_second_range(Ours.Nodes))
    if (isa<DICompileUnit>(Node))
      if (NamedMDNode *Units = Shard.getOrInsertNamedMetadata("llvm.dbg.cu");
          !is_contained(Units->operands(), Node))
        Units->addOperand(Node);
  mendCallers(markedFunctions(Shard), nullptr);
  for (auto [Id, Entry] : Ours.Symbols)
    if (auto *F = dyn_cast<Function>(Entry.Global); F && (Entry.Roles & Foreign) && F->empty())
      F->setLinkage(Entry.Linkage), giveStandIn(*F);
    else if (auto *Variable = dyn_cast<GlobalVariable>(Entry.Global);
             Variable && Variable->isDeclaration() && isAliased(*Variable))
      Variable->setLinkage(Entry.Linkage), giveStandIn(*Variable);
  DenseSet<uint64_t> Countable(Private.begin(), Private.end());
  SmallVector<GlobalValue *> Pins;
  for (auto [Id, Entry] : Ours.Symbols) {
    auto *F = dyn_cast<Function>(Entry.Global);
    if (!F || F->empty())
      continue;
    if (F->isDiscardableIfUnused() && !Countable.contains(Id))
      Pins.push_back(F);
    if ((Entry.Roles & Foreign) && entryCount(*F))
      EntryCounts[Id] = entryCount(*F);
  }
  auto FunctionOf = [&](uint64_t Id) { return cast<Function>(Ours.Symbols[Id].Global); };
  if (!WalkOrder.empty())
    writeWalkOrder(Shard, to_vector(map_range(WalkOrder, FunctionOf)));
  Ours.write(Shard);
  pin(Shard, Pins);
}

std::pair<Importer::Counts, Importer::Counts> Importer::end(unsigned Number) {
  unpinShard(Shard);
  Ours = Ledger::read(Shard);
  Counts Sizes, Inlined;
  for (auto [Id, Before] : EntryCounts)
    if (auto *F = cast_or_null<Function>(Ours.Symbols.lookup(Id).Global);
        F && entryCount(*F) < Before)
      Inlined[Id] = Before - entryCount(*F);

  DenseSet<GlobalValue *> Listed;
  for (auto [Id, Entry] : Ours.Symbols)
    Listed.insert(Entry.Global);
  uint64_t Next = firstAddedId(Number);
  for (GlobalValue &Global : Shard.global_values())
    if (!Global.isDeclaration() && !Listed.contains(&Global)) {
      RoleSet Roles =
          (isa<Function>(Global) ? Owned : Foreign) | (Global.hasLocalLinkage() ? WasLocal : 0);
      Ours.Symbols[Next] = {&Global, Roles, Global.getLinkage(), Next};
      ++Next;
    }
  for (auto [Id, Entry] : Ours.Symbols)
    if (auto *F = dyn_cast<Function>(Entry.Global); F && (Entry.Roles & Owned)) {
      Sizes[Id] = F->getInstructionCount();
    } else if (F && !F->empty()) {
      bool Interposable = compat::mayBeReplaced(*F);
      F->deleteBody();
      if (Interposable)
        F->setLinkage(GlobalValue::ExternalWeakLinkage);
    }
  Ours.write(Shard);
  return {Sizes, Inlined};
}

std::pair<Importer::Ids, Importer::Ids> Importer::progress() {
  DenseMap<const Value *, uint64_t> Own;
  for (auto [Id, Entry] : Ours.Symbols)
    if (Entry.Roles & Owned)
      Own[Entry.Global] = Id;
  auto Owning = [&](ArrayRef<WeakVH> Functions) {
    Ids Found;
    for (const Value *F : Functions)
      if (auto Entry = Own.find(F); Entry != Own.end())
        Found.push_back(Entry->second);
    return Found;
  };
  return {Owning(Stop.At), Owning(Stop.Done)};
}

} // namespace graphpm
