#include "api.h"

#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/Dominators.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Target/TargetMachine.h"
#if LLVM_VERSION_MAJOR >= 23
#include "llvm/Transforms/Utils/AssignGUID.h"
#endif

using namespace llvm;

namespace graphpm::compat {

#if LLVM_VERSION_MAJOR >= 23

std::string assemblyOf(const Module &M) {
  std::string Text;
  for (auto &Piece : M.getModuleInlineAsm())
    Text += Piece.Asm;
  return Text;
}

void setAssembly(Module &M, StringRef Text) {
  M.setModuleInlineAsm(Module::GlobalAsmFragment(Text));
}

void editAssembly(Module &M, function_ref<std::string(StringRef)> Edit) {
  auto Pieces = to_vector<0>(M.getModuleInlineAsm());
  M.removeModuleInlineAsm();
  for (auto &Piece : Pieces)
    M.appendModuleInlineAsm({Edit(Piece.Asm), Piece.Props});
}

void encloseAssembly(Module &M, StringRef Before, StringRef After) {
  M.getModuleInlineAsm().front().Asm.insert(0, Before);
  M.getModuleInlineAsm().back().Asm += After;
}

AssemblerTables::AssemblerTables(const TargetMachine &TM)
    : Syntax(TM.getMCAsmInfo()), Registers(TM.getMCRegisterInfo()),
      Subtarget(TM.getMCSubtargetInfo()) {}

std::unique_ptr<MCContext> AssemblerTables::newContext(const Triple &TT, SourceMgr &Sources) const {
  return std::make_unique<MCContext>(TT, Syntax, Registers, Subtarget, &Sources);
}

MCTargetAsmParser *newTargetParser(const TargetMachine &TM, MCAsmParser &Parser) {
  return TM.getTarget().createMCAsmParser(TM.getMCSubtargetInfo(), Parser, *TM.getMCInstrInfo());
}

Instruction *newJump(BasicBlock *To) { return UncondBrInst::Create(To); }

Instruction *newBranch(Value *Condition, BasicBlock *Then, BasicBlock *Else) {
  return CondBrInst::Create(Condition, Then, Else);
}

bool isBranch(const Instruction &I) { return isa<UncondBrInst, CondBrInst>(I); }

const SCEV *pointerAsInteger(ScalarEvolution &SE, SCEVTypes Kind, const SCEV *Pointer, Type *To) {
  return Kind == scPtrToInt    ? SE.getPtrToIntExpr(Pointer, To)
         : Kind == scPtrToAddr ? SE.getPtrToAddrExpr(Pointer)
                               : nullptr;
}

Function *describingFunction(GlobalVariable &Variable, const DIGlobalVariable &Description) {
  auto *Scope = dyn_cast_or_null<DILocalScope>(Description.getScope());
  Function *Found = nullptr;
  for (SmallVector<User *> Pending(Variable.users()); Scope && !Pending.empty();) {
    User *Next = Pending.pop_back_val();
    if (isa<ConstantExpr>(Next))
      append_range(Pending, Next->users());
    auto *I = dyn_cast<Instruction>(Next);
    Function *F = I ? I->getFunction() : nullptr;
    if (!F || F->isDeclarationForLinker())
      continue;
    if (F->getSubprogram() == Scope->getSubprogram())
      return F;
    // Otherwise, of those that have inlined it, the same one whatever the order of the uses.
    if (I->getDebugLoc() &&
        I->getDebugLoc()->getScope()->getSubprogram() == Scope->getSubprogram() &&
        (!Found || F->getName() < Found->getName()))
      Found = F;
  }
  return Found;
}

SmallVector<DIGlobalVariable *> describedStatics(Module &M) {
  SmallSetVector<DIGlobalVariable *, 8> Found;
  for (GlobalVariable &Variable : M.globals()) {
    SmallVector<DIGlobalVariableExpression *> Descriptions;
    Variable.getDebugInfo(Descriptions);
    for (auto *Each : Descriptions)
      if (isa_and_nonnull<DILocalScope>(Each->getVariable()->getScope()))
        Found.insert(Each->getVariable());
  }
  return to_vector(Found);
}

void assignGUIDs(Module &M) { AssignGUIDPass::runOnModule(M); }

void forgetGUID(GlobalValue &Global) {
  if (auto *Object = dyn_cast<GlobalObject>(&Global))
    Object->eraseMetadata(LLVMContext::MD_unique_id);
}

bool mayBeReplaced(const GlobalValue &Global) {
  return Global.isInterposable(/*CheckNoIPA=*/false);
}

void forgetGUIDsOfVariables(Module &M) {
  for (GlobalVariable &Each : M.globals())
    Each.eraseMetadata(LLVMContext::MD_unique_id);
}

std::optional<uint64_t> entryCount(const Function &F) { return F.getEntryCount(); }

bool fitsIntrinsic(Intrinsic::ID Id, FunctionType *Signature, SmallVectorImpl<Type *> &Overloads) {
  return Intrinsic::isSignatureValid(Id, Signature, Overloads);
}

ConstantRange rangeOf(const Value *V, bool Signed, AssumptionCache &Assumed, const Instruction *At,
                      const DominatorTree &Tree) {
  const DataLayout &Layout = Tree.getRoot()->getDataLayout();
  return computeConstantRange(V, Signed, SimplifyQuery(Layout, &Tree, &Assumed, At));
}

void setProcessor(Module &M, StringRef CPU, StringRef Features) {
  codegen::setFunctionAttributes(M, CPU, Features);
}

DataExtractor littleEndianReader(StringRef Data, uint8_t) { return {Data, true}; }

#else

std::string assemblyOf(const Module &M) { return M.getModuleInlineAsm(); }

void setAssembly(Module &M, StringRef Text) { M.setModuleInlineAsm(Text); }

void editAssembly(Module &M, function_ref<std::string(StringRef)> Edit) {
  M.setModuleInlineAsm(Edit(M.getModuleInlineAsm()));
}

void encloseAssembly(Module &M, StringRef Before, StringRef After) {
  M.setModuleInlineAsm((Before + M.getModuleInlineAsm() + After).str());
}

AssemblerTables::AssemblerTables(const TargetMachine &TM)
    : Syntax(*TM.getMCAsmInfo()), Registers(*TM.getMCRegisterInfo()),
      Subtarget(*TM.getMCSubtargetInfo()) {}

std::unique_ptr<MCContext> AssemblerTables::newContext(const Triple &TT, SourceMgr &Sources) const {
  return std::make_unique<MCContext>(TT, &Syntax, &Registers, &Subtarget, &Sources);
}

MCTargetAsmParser *newTargetParser(const TargetMachine &TM, MCAsmParser &Parser) {
  return TM.getTarget().createMCAsmParser(*TM.getMCSubtargetInfo(), Parser, *TM.getMCInstrInfo(),
                                          TM.Options.MCOptions);
}

Instruction *newJump(BasicBlock *To) { return BranchInst::Create(To); }

Instruction *newBranch(Value *Condition, BasicBlock *Then, BasicBlock *Else) {
  return BranchInst::Create(Then, Else, Condition);
}

bool isBranch(const Instruction &I) { return isa<BranchInst>(I); }

const SCEV *pointerAsInteger(ScalarEvolution &SE, SCEVTypes Kind, const SCEV *Pointer, Type *To) {
  return Kind == scPtrToInt ? SE.getPtrToIntExpr(Pointer, To) : nullptr;
}

Function *describingFunction(GlobalVariable &, const DIGlobalVariable &) { return nullptr; }

SmallVector<DIGlobalVariable *> describedStatics(Module &M) {
  SmallVector<DIGlobalVariable *> Found;
  for (DICompileUnit *Unit : M.debug_compile_units())
    for (DIGlobalVariableExpression *Each : Unit->getGlobalVariables())
      if (isa_and_nonnull<DILocalScope>(Each->getVariable()->getScope()))
        Found.push_back(Each->getVariable());
  return Found;
}

void assignGUIDs(Module &) {}

void forgetGUID(GlobalValue &) {}

bool mayBeReplaced(const GlobalValue &Global) { return Global.isInterposable(); }

void forgetGUIDsOfVariables(Module &) {}

std::optional<uint64_t> entryCount(const Function &F) {
  return F.getEntryCount() ? std::optional(F.getEntryCount()->getCount()) : std::nullopt;
}

bool fitsIntrinsic(Intrinsic::ID Id, FunctionType *Signature, SmallVectorImpl<Type *> &Overloads) {
  return Intrinsic::getIntrinsicSignature(Id, Signature, Overloads);
}

ConstantRange rangeOf(const Value *V, bool Signed, AssumptionCache &Assumed, const Instruction *At,
                      const DominatorTree &Tree) {
  return computeConstantRange(V, Signed, /*UseInstrInfo=*/true, &Assumed, At, &Tree);
}

void setProcessor(Module &M, StringRef CPU, StringRef Features) {
  codegen::setFunctionAttributes(CPU, Features, M);
}

DataExtractor littleEndianReader(StringRef Data, uint8_t AddressSize) {
  return {Data, true, AddressSize};
}

#endif

void copyAssembly(Module &To, const Module &From) {
  To.setModuleInlineAsm(From.getModuleInlineAsm());
}

} // namespace graphpm::compat
