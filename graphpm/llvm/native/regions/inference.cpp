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

uint64_t shapeOf(FunctionType &Signature) {
  uint64_t Shape = Signature.isVarArg();
  for (Type *Each : Signature.subtypes())
    Shape = Shape * 1000003 + Each->getTypeID() + 64 * Each->getScalarSizeInBits();
  return Shape;
}

std::string spelled(ArrayRef<uint64_t> Attributes) {
  std::string Text;
  for (uint64_t Each : Attributes)
    Text += std::to_string(Each) + " ";
  return Text;
}

std::vector<uint64_t> parsed(StringRef Text) {
  std::vector<uint64_t> Attributes;
  for (uint64_t Each; !Text.consumeInteger(10, Each); Text = Text.drop_front())
    Attributes.push_back(Each);
  return Attributes;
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

/// Whether the function that the merge has picked for a call is as the caller has presumed.
bool isAsPresumed(Function *Callee, Attribute Wanted) {
  if (!Callee || !Callee->hasExactDefinition())
    return false;
  Attribute Own = Callee->getFnAttribute(Presumed);
  return Own.isValid() ? Own == Wanted
                       : spelled(attributesOf(*Callee)) == Wanted.getValueAsString();
}

} // namespace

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

void addAttributes(Function &F, ArrayRef<uint64_t> Attributes) {
  LLVMContext &Context = F.getContext();
  // What a header has promised, as with `leaf`, need not hold of the definition.
  AttributeList All = F.getAttributes().removeFnAttribute(Context, Attribute::NoCallback);
  AttributeMask Replaced;
  for (Attribute::AttrKind Kind : Inferred)
    Replaced.addAttribute(Kind);
  for (unsigned Place : F.getAttributes().indexes())
    All = All.removeAttributesAtIndex(Context, Place, Replaced);
  if (!Attributes.empty() && Attributes[0] == shapeOf(*F.getFunctionType()))
    for (size_t I = 1; I != Attributes.size(); I += 3)
      All = All.addAttributeAtIndex(
          Context, Attributes[I],
          Attribute::get(Context, Inferred[Attributes[I + 1]], Attributes[I + 2]));
  F.setAttributes(All);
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
  }
  runFunctionAttrs(Input);
  for (auto [F, Linkage, Attributes] : Real) {
    std::vector<uint64_t> Found = attributesOf(*F);
    F->setLinkage(Linkage), F->setAttributes(Attributes);
    if (Found != attributesOf(*F))
      F->addFnAttr(Presumed, spelled(Found));
  }
}

void countOnCallee(CallBase &Call) {
  if (auto *Callee = dyn_cast<Function>(Call.getCalledOperand());
      Callee && Callee->hasFnAttribute(Presumed) && Call.getCaller()->hasFnAttribute(Presumed))
    Call.addFnAttr(Callee->getFnAttribute(Presumed));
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
      if (!isAsPresumed(Callee, Wanted))
        ++Count; // And it is never met.
      else if (Callee->hasFnAttribute(Presumed))
        ++Count, Waiting[Callee].push_back(&F);
    }
    if (!(Unmet[&F] = Count))
      Sound.push_back(&F);
  }
  while (!Sound.empty()) {
    Function *F = Sound.back();
    Sound.pop_back();
    addAttributes(*F, parsed(F->getFnAttribute(Presumed).getValueAsString()));
    for (Function *Caller : Waiting.lookup(F))
      if (!--Unmet[Caller])
        Sound.push_back(Caller);
  }
}

} // namespace graphpm
