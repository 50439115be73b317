#include "inference.h"

#include "llvm/IR/AttributeMask.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Module.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/IPO/FunctionAttrs.h"

using namespace llvm;

namespace graphpm {
namespace {

constexpr StringLiteral Presumed = "graphpm.presumed"; // An attribute, whose value is `spelled`.
constexpr unsigned LargestToInfer = 1000;              // Instructions. Little holds of more.

// Those that passes infer. They are stored by their places here, and none bears on the ABI.
constexpr Attribute::AttrKind Inferred[] = {
    Attribute::NoUnwind, Attribute::Memory,         Attribute::WillReturn, Attribute::NoFree,
    Attribute::NoSync,   Attribute::NoRecurse,      Attribute::NoReturn,   Attribute::MustProgress,
    Attribute::Cold,     Attribute::NonNull,        Attribute::NoAlias,    Attribute::Captures,
    Attribute::ReadOnly, Attribute::ReadNone,       Attribute::WriteOnly,  Attribute::Returned,
    Attribute::Writable, Attribute::Dereferenceable};

/// Whether one attribute of a function makes another true. Each is its place, kind and value.
bool impliesOne(ArrayRef<uint64_t> Known, ArrayRef<uint64_t> Claimed) {
  Attribute::AttrKind Has = Inferred[Known[1]], Wanted = Inferred[Claimed[1]];
  if (Known[0] != Claimed[0])
    return false;
  if (Has == Attribute::ReadNone && Wanted != Has)
    return Wanted == Attribute::ReadOnly || Wanted == Attribute::WriteOnly;
  if (Wanted == Attribute::Memory || Wanted == Attribute::Captures) // A bit for each effect.
    return Has == Wanted && !(Known[2] & ~Claimed[2]);
  return Has == Wanted && Known[2] >= Claimed[2];
}

} // namespace

uint64_t shapeOf(FunctionType &Signature) {
  uint64_t Shape = Signature.isVarArg();
  for (Type *Each : Signature.subtypes())
    Shape = Shape * 1000003 + Each->getTypeID() + 64 * Each->getScalarSizeInBits();
  return Shape;
}

std::string spelled(ArrayRef<uint64_t> Numbers) {
  std::string Text;
  for (uint64_t Each : Numbers)
    Text += std::to_string(Each) + " ";
  return Text;
}

std::vector<uint64_t> parsed(StringRef Text) {
  std::vector<uint64_t> Numbers;
  for (uint64_t Each; !Text.consumeInteger(10, Each); Text = Text.drop_front())
    Numbers.push_back(Each);
  return Numbers;
}

void runFunctionAttrs(Module &M) {
  LoopAnalysisManager LAM;
  FunctionAnalysisManager FAM;
  CGSCCAnalysisManager CGAM;
  ModuleAnalysisManager MAM;
  PassBuilder Builder;
  Builder.registerModuleAnalyses(MAM), Builder.registerCGSCCAnalyses(CGAM);
  Builder.registerFunctionAnalyses(FAM), Builder.registerLoopAnalyses(LAM);
  Builder.crossRegisterProxies(LAM, FAM, CGAM, MAM);
  createModuleToPostOrderCGSCCPassAdaptor(PostOrderFunctionAttrsPass()).run(M, MAM);
}

/// The shape of its type, and then each attribute's place, kind and value.
std::vector<uint64_t> attributesOf(Function &F) {
  std::vector<uint64_t> Out{shapeOf(*F.getFunctionType())};
  AttributeList All = F.getAttributes();
  for (unsigned Place : All.indexes())
    for (Attribute Each : All.getAttributes(Place))
      if (auto *Kind =
              Each.isStringAttribute() ? std::end(Inferred) : find(Inferred, Each.getKindAsEnum());
          Kind != std::end(Inferred))
        Out.insert(Out.end(), {Place, uint64_t(Kind - Inferred),
                               Each.isIntAttribute() ? Each.getValueAsInt() : 0});
  return Out;
}

bool implies(ArrayRef<uint64_t> Known, ArrayRef<uint64_t> Claimed) {
  for (size_t I = 1; I != Claimed.size(); I += 3) {
    bool Met = false;
    for (size_t J = 1; J != Known.size() && Known[0] == Claimed[0]; J += 3)
      Met |= impliesOne(Known.slice(J, 3), Claimed.slice(I, 3));
    // That one permits, and promises nothing. function-attrs takes it from what only reads.
    if (!Met && Inferred[Claimed[I + 1]] != Attribute::Writable)
      return false;
  }
  return true;
}

AttributeList withInferredOf(Function &F, ArrayRef<uint64_t> Like) {
  LLVMContext &Context = F.getContext();
  AttributeList All = F.getAttributes();
  AttributeMask Replaced;
  for (Attribute::AttrKind Kind : Inferred)
    Replaced.addAttribute(Kind);
  for (unsigned Place : F.getAttributes().indexes())
    All = All.removeAttributesAtIndex(Context, Place, Replaced);
  for (size_t I = 1; I != Like.size(); I += 3)
    All = All.addAttributeAtIndex(Context, Like[I],
                                  Attribute::get(Context, Inferred[Like[I + 1]], Like[I + 2]));
  return All;
}

void presumeExact(Module &Input) {
  auto IsCopy = [](Function &F) { return F.hasLinkOnceODRLinkage() || F.hasWeakODRLinkage(); };
  if (none_of(Input, IsCopy))
    return;
  std::vector<std::tuple<Function *, GlobalValue::LinkageTypes, AttributeList>> Real;
  for (Function &F : Input) {
    Real.emplace_back(&F, F.getLinkage(), F.getAttributes());
    if (IsCopy(F))
      F.setLinkage(GlobalValue::ExternalLinkage);
    if (F.getInstructionCount() > LargestToInfer)
      F.addFnAttr(Attribute::OptimizeNone);
    if (!F.isIntrinsic()) // The merge takes `leaf` from every function.
      F.removeFnAttr(Attribute::NoCallback);
  }
  // What this file declares `extern const`, another may write to.
  std::vector<GlobalVariable *> Doubtful;
  for (GlobalVariable &Variable : Input.globals())
    if (Variable.isConstant() && !Variable.hasLocalLinkage())
      Doubtful.emplace_back(&Variable)->setConstant(false);
  runFunctionAttrs(Input);
  for (GlobalVariable *Variable : Doubtful)
    Variable->setConstant(true);
  for (auto [F, Linkage, Attributes] : Real) {
    std::vector<uint64_t> Found = attributesOf(*F);
    F->setLinkage(Linkage), F->setAttributes(Attributes);
    if (Found != attributesOf(*F))
      F->addFnAttr(Presumed, spelled(Found));
  }
}

void countOnCallee(CallBase &Call) {
  auto *Callee = dyn_cast<Function>(Call.getCalledOperand());
  if (!Callee || !Call.getCaller()->hasFnAttribute(Presumed))
    return;
  if (Callee->hasFnAttribute(Presumed))
    Call.addFnAttr(Callee->getFnAttribute(Presumed));
  else if (std::vector<uint64_t> Own = attributesOf(*Callee); Own.size() > 1)
    Call.addFnAttr(Attribute::get(Call.getContext(), Presumed, spelled(Own)));
}

/// It goes from callees to callers, so nothing holds of a cycle. Two inputs may each have seen only
/// a part of one.
void confirmPresumptions(Module &Merged) {
  DenseMap<Function *, unsigned> Unmet;
  DenseMap<Function *, SmallVector<Function *, 2>> Waiting;
  std::vector<Function *> Sound;
  for (Function &F : Merged) {
    if (!F.hasFnAttribute(Presumed) || !F.hasExactDefinition())
      continue;
    unsigned Count = 0;
    for (Instruction &I : instructions(F)) {
      auto *Call = dyn_cast<CallBase>(&I);
      Attribute Wanted = Call ? Call->getAttributes().getFnAttr(Presumed) : Attribute();
      auto *Callee = Call ? dyn_cast<Function>(Call->getCalledOperand()) : nullptr;
      if (!Wanted.isValid() || Callee == &F)
        continue;
      std::vector<uint64_t> Claimed = parsed(Wanted.getValueAsString());
      if (Callee && implies(attributesOf(*Callee), Claimed))
        continue;
      ++Count; // It is met only if the callee's own presumption gives that, and holds.
      if (Attribute Own = Callee ? Callee->getFnAttribute(Presumed) : Attribute();
          Own.isValid() && (Own == Wanted || implies(parsed(Own.getValueAsString()), Claimed)))
        Waiting[Callee].push_back(&F);
    }
    if (!(Unmet[&F] = Count))
      Sound.push_back(&F);
  }
  while (!Sound.empty()) {
    Function *F = Sound.back();
    Sound.pop_back();
    F->setAttributes(withInferredOf(*F, parsed(F->getFnAttribute(Presumed).getValueAsString())));
    for (Function *Caller : Waiting.lookup(F))
      if (!--Unmet[Caller])
        Sound.push_back(Caller);
  }
}

void forgetPresumption(Function &F) { F.removeFnAttr(Presumed); }

} // namespace graphpm
