#include "order.h"

#include "llvm/IR/Constants.h"

using namespace llvm;

namespace graphpm {

void moveToEnd(GlobalValue &Global) {
  Module &M = *Global.getParent();
  if (auto *F = dyn_cast<Function>(&Global))
    M.getFunctionList().splice(M.end(), M.getFunctionList(), F);
  else if (auto *Variable = dyn_cast<GlobalVariable>(&Global))
    M.removeGlobalVariable(Variable), M.insertGlobalVariable(Variable);
}

void holdConstructors(Module &M) {
  if (GlobalVariable *List = M.getNamedGlobal("llvm.global_ctors"))
    List->setExternallyInitialized(true);
}

void dropStructorKeys(Module &Merged) {
  for (StringRef Name : {"llvm.global_ctors", "llvm.global_dtors"}) {
    GlobalVariable *List = Merged.getNamedGlobal(Name);
    auto *Old =
        List && List->hasInitializer() ? dyn_cast<ConstantArray>(List->getInitializer()) : nullptr;
    if (!Old)
      continue;
    SmallVector<Constant *> Entries;
    for (Value *Operand : Old->operands()) {
      auto *Entry = cast<Constant>(Operand);
      Constant *Called = Entry->getAggregateElement(1), *Key = Entry->getAggregateElement(2);
      // The copy that the link has chosen is elsewhere, and has an entry of its own.
      if (any_of(ArrayRef<Constant *>{Called, Key}, [&](Constant *Field) {
            auto *Global = dyn_cast<GlobalValue>(Field->stripPointerCasts());
            return Global && Global->isDeclarationForLinker() && !Key->isNullValue();
          }))
        continue;
      Entries.push_back(ConstantStruct::get(cast<StructType>(Entry->getType()),
                                            Entry->getAggregateElement(0u), Called,
                                            Constant::getNullValue(Key->getType())));
    }
    auto *Type = ArrayType::get(Old->getType()->getElementType(), Entries.size());
    List->replaceInitializer(ConstantArray::get(Type, Entries));
  }
}

} // namespace graphpm
