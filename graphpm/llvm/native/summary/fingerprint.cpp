#include "fingerprint.h"

#include "parts/context.h"

#include "llvm/ADT/StableHashing.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/StructuralHash.h"

using namespace llvm;

namespace graphpm {
namespace {

std::optional<StringRef> literalIn(const Constant &Symbol) {
  auto *Data = dyn_cast<GlobalVariable>(&Symbol);
  if (!Data || !Data->hasInitializer() || Data->isExternallyInitialized() ||
      !Data->getName().starts_with(".str"))
    return {};
  auto *Text = dyn_cast<ConstantDataSequential>(Data->getInitializer());
  return Text ? Text->getRawDataValues().rtrim('\0') : "";
}

/// Constants can nest deeply, and tables can be huge.
stable_hash hashOfData(const Constant &Start) {
  SmallVector<const Constant *> Pending{&Start};
  SmallPtrSet<const Constant *, 8> Seen;
  stable_hash Hash = 0;
  while (!Pending.empty()) {
    const Constant *C = Pending.pop_back_val();
    stable_hash Own = C->getValueID();
    if (auto *Data = dyn_cast<ConstantDataSequential>(C))
      Own = xxh3_64bits(Data->getRawDataValues());
    else if (isa<GlobalValue>(C))
      Own = xxh3_64bits(literalIn(*C).value_or(C->getName()));
    else if (auto *Whole = dyn_cast<ConstantInt>(C))
      Own = Whole->getValue().getRawData()[0];
    else if (auto *Real = dyn_cast<ConstantFP>(C))
      Own = Real->getValue().bitcastToAPInt().getRawData()[0];
    else if (Seen.insert(C).second)
      for (const Value *Operand : C->operands())
        if (auto *Part = dyn_cast<Constant>(Operand))
          Pending.push_back(Part);
    Hash = stable_hash_combine(Hash, Own);
  }
  return Hash;
}

/// The struct in `sret(%T)` has no name inside a part, and would be printed as its address.
stable_hash hashOf(Attribute A, const DataLayout &Layout) {
  if (!A.isTypeAttribute())
    return xxh3_64bits(A.getAsString());
  Type *Ty = A.getValueAsType();
  return stable_hash_combine(A.getKindAsEnum(),
                             Ty->isSized() ? Layout.getTypeAllocSize(Ty).getKnownMinValue() : 0);
}

} // namespace

std::vector<Fingerprint> fingerprints(Module &M) {
  DenseMap<AttributeList, stable_hash> Known;
  auto HashOf = [&](AttributeList List) {
    auto [Entry, IsNew] = Known.try_emplace(List);
    for (unsigned Index : (IsNew ? List : AttributeList()).indexes())
      for (Attribute A : List.getAttributes(Index))
        Entry->second = stable_hash_combine(Entry->second, Index, hashOf(A, M.getDataLayout()));
    return Entry->second;
  };
  std::vector<Fingerprint> All;
  for (GlobalObject &Symbol : M.global_objects()) {
    stable_hash Contents = 0, Lines = 0;
    if (auto *F = dyn_cast<Function>(&Symbol)) {
      Contents = stable_hash_combine(StructuralHash(*F, true), HashOf(F->getAttributes()));
      for (Instruction &I : instructions(*F)) {
        Contents = stable_hash_combine(Contents, I.getRawSubclassOptionalData());
        if (const DebugLoc &Place = I.getDebugLoc())
          Lines = stable_hash_combine(Lines, Place.getLine(), Place.getCol());
      }
    } else if (auto *Data = dyn_cast<GlobalVariable>(&Symbol); Data && Data->hasInitializer()) {
      Contents = hashOfData(*Data->getInitializer());
    }
    auto *F = dyn_cast<Function>(&Symbol);
    auto *Variable = dyn_cast<GlobalVariable>(&Symbol);
    bool StandsIn = F ? isStandIn(*F) : Variable && Variable->isExternallyInitialized();
    const char *Role = Symbol.isDeclaration() || StandsIn       ? "declaration"
                       : Symbol.hasAvailableExternallyLinkage() ? "copy"
                                                                : "own";
    if (auto Text = literalIn(Symbol))
      All.emplace_back(("\"" + Text->take_front(60) + "\"").str(), "string", 0, 0);
    else if (Symbol.hasName() && !isPlaceholder(Symbol) && !Symbol.getName().starts_with("llvm."))
      All.emplace_back(Symbol.getName(), Role, Contents, Lines);
  }
  return All;
}

} // namespace graphpm
