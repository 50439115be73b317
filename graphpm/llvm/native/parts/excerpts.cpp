#include "excerpts.h"

#include "compat/api.h"
#include "module.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/TypeFinder.h"

using namespace llvm;

namespace graphpm {
namespace {

constexpr uint64_t SymbolWeight = 4; // A declaration is as slow to read as so many instructions.

/// The constants that go wherever the body goes. Functions do not lead on to others.
SetVector<Constant *> constantsOf(Function &F) {
  SetVector<Constant *> Found;
  auto Add = [&](User &Holder) {
    for (Value *Operand : Holder.operands())
      if (auto *C = dyn_cast<Constant>(Operand); C && !isa<ConstantData>(C))
        Found.insert(C);
  };
  for (Instruction &I : instructions(F))
    Add(I);
  for (size_t Next = 0; Next != Found.size(); ++Next)
    if (!isa<Function>(Found[Next]))
      Add(*Found[Next]);
  return Found;
}

uint64_t weightOf(const Constant &C) {
  auto *Variable = dyn_cast<GlobalVariable>(&C);
  if (auto *Data = Variable && Variable->hasInitializer()
                       ? dyn_cast<ConstantDataSequential>(Variable->getInitializer())
                       : nullptr)
    return SymbolWeight + Data->getNumElements() / 8;
  return isa<GlobalValue>(C) ? SymbolWeight : C.getNumOperands() / 2;
}

} // namespace

bool isWorthImporting(Function &F) {
  return !compat::mayBeReplaced(F) && !F.hasFnAttribute(Attribute::NoInline) &&
         none_of(F.getEntryBlock(), [](Instruction &I) { return isa<VAStartInst>(I); });
}

std::vector<std::pair<uint64_t, uint64_t>> importableBodies(Module &Shard,
                                                            const std::vector<uint64_t> &Shared,
                                                            const std::set<uint64_t> &Small) {
  Ledger Own = Ledger::read(Shard);
  DenseMap<Constant *, uint64_t> Unseen;
  for (uint64_t Id : Small)
    Unseen[Own.Symbols[Id].Global] = Id;
  std::vector<Constant *> Pending;
  for (uint64_t Id : reverse(Shared))
    if (GlobalValue *Global = Own.Symbols.lookup(Id).Global)
      Pending.push_back(Global);

  std::vector<std::pair<uint64_t, uint64_t>> Bodies;
  while (!Pending.empty()) {
    auto Next = Unseen.find(Pending.back());
    Pending.pop_back();
    if (Next == Unseen.end())
      continue;
    auto &F = cast<Function>(*Next->first);
    uint64_t Id = Next->second, Weight = SymbolWeight + F.getInstructionCount();
    Unseen.erase(Next);
    if (!isWorthImporting(F)) {
      Bodies.emplace_back(Id, 0);
      continue;
    }
    for (Constant *Named : constantsOf(F))
      Weight += weightOf(*Named), Pending.push_back(Named);
    Bodies.emplace_back(Id, Weight);
  }
  return Bodies;
}

std::vector<Bytes> writeExcerpts(Module &Shard, const std::vector<uint64_t> &Shared,
                                 const std::vector<std::vector<uint64_t>> &Groups) {
  // One module serves for all, as to set up a transfer costs what the shard holds.
  Module Excerpt("excerpt", Shard.getContext());
  Excerpt.setTargetTriple(Shard.getTargetTriple());
  Excerpt.setDataLayout(Shard.getDataLayout());
  Ledger Listed;
  Transfer From(Excerpt, Listed, Shard);
  DenseMap<StructType *, uint64_t> TypeIds;
  for (auto [Id, Ty] : Listed.Types)
    TypeIds[Ty] = Id;

  std::vector<Bytes> Written;
  auto Write = [&] {
    From.finish();
    for (auto &[Id, Twin] : Listed.Symbols)
      if (RoleSet Roles = From.Theirs.Symbols[Id].Roles; Roles & Owned)
        Twin.Roles = Roles;
    TypeFinder Used;
    Used.run(Excerpt, /*onlyNamed=*/false);
    Listed.Types.clear();
    for (StructType *Ty : Used)
      if (auto Known = TypeIds.find(Ty); Known != TypeIds.end())
        Listed.Types[Known->second] = Ty;
    Listed.write(Excerpt);
    Written.push_back(writeShard(Excerpt, /*UseListOrder=*/false));
    From.emptyTarget();
  };

  for (uint64_t Id : Shared)
    if (GlobalValue *Global = From.Theirs.Symbols.lookup(Id).Global)
      From.map(*Global);
  Write();
  for (const std::vector<uint64_t> &Group : Groups) {
    for (uint64_t Id : Group) {
      auto &F = cast<Function>(*From.Theirs.Symbols[Id].Global);
      From.moveBody(F, *cast<Function>(From.map(F)));
      F.clearMetadata(); // A later excerpt would take it for a declaration's own.
    }
    Write();
  }
  return Written;
}

} // namespace graphpm
