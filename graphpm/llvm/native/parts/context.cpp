#include "context.h"

#include "llvm/IR/Constants.h"
#include "llvm/IR/Instructions.h"

using namespace llvm;

namespace graphpm {

static constexpr StringLiteral PlaceholderName = "graphpm.aliasee";

void giveStandIn(Function &F) {
  LLVMContext &Context = F.getContext();
  IndirectBrInst::Create(PoisonValue::get(PointerType::getUnqual(Context)), 0,
                         BasicBlock::Create(Context, "", &F));
}

bool isStandIn(const Function &F) {
  return !F.empty() && isa<IndirectBrInst>(F.front().front()) &&
         F.front().front().getNumOperands() == 1;
}

void giveStandIn(GlobalVariable &Variable) {
  Variable.setInitializer(Constant::getNullValue(Variable.getValueType()));
  Variable.setExternallyInitialized(true);
}

void freeze(GlobalVariable &Variable) {
  if (Variable.canIncreaseAlignment())
    Variable.setAlignment(Variable.getPointerAlignment(Variable.getDataLayout()));
  if (!Variable.hasSection())
    Variable.setSection(FrozenSection);
}

GlobalAlias *opaqueAlias(GlobalValue &Original, Module &M) {
  // The code model, the size and the section of the target decide how code reaches the alias.
  auto *Target = dyn_cast_or_null<GlobalVariable>(Original.getAliaseeObject());
  auto *Placeholder = new GlobalVariable(
      M, Target ? Target->getValueType() : Type::getInt8Ty(M.getContext()), /*isConstant=*/false,
      GlobalValue::WeakAnyLinkage, nullptr, PlaceholderName, nullptr, Original.getThreadLocalMode(),
      Original.getAddressSpace());
  giveStandIn(*Placeholder);
  Placeholder->setUnnamedAddr(GlobalValue::UnnamedAddr::Global);
  if (Target && Target->getSection() != FrozenSection)
    Placeholder->setSection(Target->getSection());
  if (Target && Target->getCodeModel())
    Placeholder->setCodeModel(*Target->getCodeModel());
  auto *Alias = GlobalAlias::create(Original.getValueType(), Original.getAddressSpace(),
                                    GlobalValue::WeakAnyLinkage, "", Placeholder, &M);
  Alias->setVisibility(Original.getVisibility()), Alias->setDSOLocal(Original.isDSOLocal());
  Alias->setUnnamedAddr(Original.getUnnamedAddr());
  Alias->setThreadLocalMode(Original.getThreadLocalMode());
  return Alias;
}

bool isPlaceholder(const GlobalValue &Global) {
  return Global.getName().starts_with(PlaceholderName);
}

void undefineOpaqueAliases(Module &M) {
  for (GlobalVariable &Variable : M.globals())
    if (isPlaceholder(Variable)) {
      Variable.setLinkage(GlobalValue::AvailableExternallyLinkage);
      for (User *Each : Variable.users())
        if (auto *Alias = dyn_cast<GlobalAlias>(Each))
          Alias->setLinkage(GlobalValue::AvailableExternallyLinkage);
    }
}

} // namespace graphpm
