#include "parts/promotion.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace llvm;

namespace graphpm {
namespace {

constexpr StringLiteral CopyOf = "graphpm.copy-of"; // An attribute, with the original's name.
constexpr unsigned MostParts = 2;                   // Of one parameter, as in argpromotion.

/// What is loaded through a parameter: its place, the offset, and the type.
using Part = std::tuple<unsigned, int64_t, Type *>;
using Parts = MapVector<Part, SmallVector<LoadInst *, 2>>;

/// Returns false if anything else is done with the pointer.
bool findLoads(Value &Pointer, unsigned Place, const APInt &Offset, Parts &Found) {
  return all_of(Pointer.users(), [&](User *By) {
    if (auto *Load = dyn_cast<LoadInst>(By); Load && Load->isSimple())
      return Found[{Place, Offset.getSExtValue(), Load->getType()}].push_back(Load), true;
    auto *Step = dyn_cast<GetElementPtrInst>(By);
    APInt Further = Offset;
    return Step && Step->accumulateConstantOffset(Step->getDataLayout(), Further) &&
           findLoads(*Step, Place, Further, Found);
  });
}

/// Of the parameters that argpromotion is sure to promote, whatever else the function does.
Parts promotableParts(Function &F) {
  Parts All;
  for (Argument &Each : F.args()) {
    if (!Each.hasNoAliasAttr() || !Each.onlyReadsMemory() || !Each.getDereferenceableBytes() ||
        Each.hasPassPointeeByValueCopyAttr())
      continue;
    APInt Start(F.getDataLayout().getIndexTypeSizeInBits(Each.getType()), 0);
    if (Parts Own; findLoads(Each, Each.getArgNo(), Start, Own) && Own.size() <= MostParts)
      for (auto &Loaded : Own)
        All.insert(Loaded);
  }
  return All;
}

bool canCopy(Function &F) {
  auto IsTiedToFunction = [](BasicBlock &Block) {
    return Block.hasAddressTaken() || Block.getTerminatingMustTailCall();
  };
  return !F.isVarArg() && !F.isPresplitCoroutine() && !F.hasFnAttribute(Attribute::NoInline) &&
         !F.hasFnAttribute(Attribute::Naked) && none_of(F, IsTiedToFunction);
}

/// Only a constant's contents are the same wherever they are loaded.
Constant *partOf(CallBase &Call, const Part &Wanted) {
  auto [Place, Offset, Loaded] = Wanted;
  auto *Pointer = dyn_cast<Constant>(Call.getArgOperand(Place));
  const DataLayout &Layout = Call.getDataLayout();
  APInt At(Layout.getIndexTypeSizeInBits(Call.getArgOperand(Place)->getType()), Offset, true);
  Constant *Held = Pointer ? ConstantFoldLoadFromConstPtr(Pointer, Loaded, At, Layout) : nullptr;
  return Held && !isa<UndefValue>(Held) ? Held : nullptr;
}

bool isPlainCall(Use &Each, Function &F) {
  auto *Call = dyn_cast<CallBase>(Each.getUser());
  return isa_and_nonnull<CallInst, InvokeInst>(Call) && Call->isCallee(&Each) &&
         Call->getFunctionType() == F.getFunctionType() && !Call->isMustTailCall();
}

void redirect(CallBase &Old, Function &To, ArrayRef<Value *> Arguments) {
  SmallVector<OperandBundleDef> Bundles;
  Old.getOperandBundlesAsDefs(Bundles);
  CallBase *New;
  if (auto *Invoke = dyn_cast<InvokeInst>(&Old)) {
    New = InvokeInst::Create(&To, Invoke->getNormalDest(), Invoke->getUnwindDest(), Arguments,
                             Bundles, "", Old.getIterator());
  } else {
    New = CallInst::Create(&To, Arguments, Bundles, "", Old.getIterator());
    cast<CallInst>(New)->setTailCallKind(cast<CallInst>(Old).getTailCallKind());
  }
  AttributeList Attributes = Old.getAttributes();
  for (unsigned Place = Arguments.size(); Place < Old.arg_size(); ++Place)
    Attributes = Attributes.removeParamAttributes(To.getContext(), Place);
  New->setAttributes(Attributes), New->setCallingConv(Old.getCallingConv());
  New->copyMetadata(Old), New->copyIRFlags(&Old), New->takeName(&Old);
  Old.replaceAllUsesWith(New), Old.eraseFromParent();
}

Function &promotedCopy(Function &F, const Parts &Promoted) {
  SmallVector<Type *> Types(F.getFunctionType()->params());
  for (const Part &Each : Promoted.keys())
    Types.push_back(std::get<Type *>(Each));
  Function *Copy = Function::Create(FunctionType::get(F.getReturnType(), Types, false),
                                    GlobalValue::AvailableExternallyLinkage, F.getAddressSpace(),
                                    F.getName() + ".promoted", F.getParent());
  ValueToValueMapTy Copies;
  for (auto [Own, Twin] : zip(F.args(), Copy->args()))
    Copies[&Own] = &Twin;
  SmallVector<ReturnInst *> Returns;
  CloneFunctionInto(Copy, &F, Copies, CloneFunctionChangeType::LocalChangesOnly, Returns);
  Copy->addFnAttr(CopyOf, F.getName());
  for (auto [Each, Added] : zip(Promoted, drop_begin(Copy->args(), F.arg_size())))
    for (LoadInst *Load : Each.second) {
      auto *Twin = cast<Instruction>(Copies[Load]);
      Twin->replaceAllUsesWith(&Added), Twin->eraseFromParent();
    }
  return *Copy;
}

} // namespace

bool callPromotedCopy(Function &F) {
  Parts Promoted = promotableParts(F);
  SmallVector<CallBase *> Calls;
  for (Use &Each : F.uses())
    if (auto *Call = dyn_cast<CallBase>(Each.getUser());
        isPlainCall(Each, F) && Call->getFunction() != &F)
      Calls.push_back(Call);
  // A parameter for which no call has a constant must not hold up the others.
  Promoted.remove_if([&](auto &Each) {
    return none_of(Calls, [&](CallBase *Call) { return partOf(*Call, Each.first); });
  });
  erase_if(Calls, [&](CallBase *Call) {
    return !all_of(Promoted.keys(), [&](const Part &Each) { return partOf(*Call, Each); });
  });
  if (Promoted.empty() || Calls.empty() || !canCopy(F))
    return false;
  Function &Copy = promotedCopy(F, Promoted);
  for (CallBase *Call : Calls) {
    SmallVector<Value *> Arguments(Call->args());
    for (const Part &Each : Promoted.keys())
      Arguments.push_back(partOf(*Call, Each));
    redirect(*Call, Copy, Arguments);
  }
  return true;
}

void dropPromotedCopies(Module &M) {
  for (Function &Copy : make_early_inc_range(M)) {
    if (!Copy.hasFnAttribute(CopyOf))
      continue;
    Function *F = M.getFunction(Copy.getFnAttribute(CopyOf).getValueAsString());
    Copy.removeFnAttr(CopyOf);
    if (Copy.hasLocalLinkage()) // A pass has specialized the copy.
      continue;
    for (Use &Each : make_early_inc_range(Copy.uses()))
      if (auto *Call = dyn_cast<CallBase>(Each.getUser()); F && isPlainCall(Each, Copy))
        redirect(*Call, *F,
                 SmallVector<Value *>(Call->arg_begin(), Call->arg_begin() + F->arg_size()));
    if (Copy.use_empty())
      Copy.eraseFromParent();
    else if (!Copy.isDeclaration())
      Copy.setLinkage(GlobalValue::InternalLinkage);
  }
}

} // namespace graphpm
