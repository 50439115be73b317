#include "unit.h"

#include "compat/private_access.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/LoopNestAnalysis.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/PassInstrumentation.h"
#include "llvm/IR/Verifier.h"

using namespace llvm;

namespace graphpm {

IRUnit::IRUnit(const LazyCallGraph::SCC &C)
    : C(&C), F(C.size() ? &C.begin()->getFunction() : nullptr) {}
IRUnit::IRUnit(const Loop &L) : F(L.getHeader()->getParent()), L(&L) {}
IRUnit::IRUnit(const LoopNest &Nest) : IRUnit(Nest.getOutermostLoop()) {}

IRUnit IRUnit::of(const Any &IR) {
  if (auto *F = any_cast<const Function *>(&IR))
    return **F;
  if (auto *L = any_cast<const Loop *>(&IR))
    return **L;
  if (auto *C = any_cast<const LazyCallGraph::SCC *>(&IR))
    return **C;
  auto *M = any_cast<const Module *>(&IR);
  return M ? IRUnit(**M) : IRUnit();
}

const char *IRUnit::scope() const {
  return M ? "module" : C ? "cgscc" : L ? "loop" : F ? "function" : "";
}

std::string IRUnit::name() const {
  if (L)
    return ("loop %" + L->getName() + " in function " + F->getName()).str();
  return M ? "[module]" : C ? C->getName() : F ? F->getName().str() : "";
}

SmallVector<Function *, 1> IRUnit::functions() const {
  SmallVector<Function *, 1> All;
  if (C)
    for (LazyCallGraph::Node &Node : *C)
      All.push_back(&Node.getFunction());
  else if (F)
    All.push_back(const_cast<Function *>(F));
  return All;
}

bool IRUnit::hasAny(const NameSet &Names) const {
  auto Named = [&](const Function &One) { return Names.count(std::string_view(One.getName())); };
  return Names.empty() || (M ? any_of(*M, Named) : any_of(make_pointee_range(functions()), Named));
}

std::string IRUnit::text(const NameSet &Names) const {
  std::string Text;
  raw_string_ostream OS(Text);
  if (M && Names.empty()) {
    M->print(OS, nullptr);
  } else if (M) {
    for (const Function &One : *M)
      OS << IRUnit(One).text(Names);
  } else if (L) {
    if (hasAny(Names))
      printLoop(const_cast<Loop &>(*L), OS);
  } else {
    for (Function *One : functions())
      if (IRUnit(*One).hasAny(Names) && !(C && One->isDeclaration()))
        C ? One->print(OS) : One->Value::print(OS); // They number the metadata differently.
  }
  return Text;
}

int64_t IRUnit::size() const {
  int64_t Size = M ? const_cast<Module *>(M)->getInstructionCount() : 0;
  for (Function *One : functions())
    Size += One->getInstructionCount();
  return Size;
}

namespace {

struct StateHasher {
  explicit StateHasher(bool ByPlace) : ByPlace(ByPlace) {}

  void mix(uint64_t Word) { Hash = rotl(Hash ^ Word, 29) * 0x9e3779b97f4a7c15; }
  void mix(const void *Address) { mix(reinterpret_cast<uintptr_t>(Address)); }
  void mix(StringRef Text) { mix(Text.empty() ? 0 : uint64_t(hash_value(Text))); }
  void mention(const Value *V) {
    unsigned Place = ByPlace ? Places.lookup(V) : 0;
    Place ? mix(Place) : mix(V);
  }
  void define(const Value &V) {
    mention(&V), mix(V.getType()), mix(V.hasName() ? V.getName() : "");
  }
  template <typename Holder> void addAttachments(const Holder &Of) {
    SmallVector<std::pair<unsigned, MDNode *>, 4> All;
    Of.getAllMetadata(All);
    for (auto [Kind, Node] : All)
      mix(Kind), mix(Node);
  }

  void add(const User &U) {
    define(U), mix(U.getValueID()), mix(U.getRawSubclassOptionalData());
    for (const Value *Operand : U.operand_values())
      mention(Operand);
  }

  void add(const Instruction &I) {
    add(cast<User>(I)), addAttachments(I), mix(subclassData(I));
    if (auto *Call = dyn_cast<CallBase>(&I))
      mix(Call->getAttributes().getRawPointer()), mix(Call->getFunctionType());
    else if (auto *Address = dyn_cast<GetElementPtrInst>(&I))
      mix(Address->getSourceElementType());
    else if (auto *Slot = dyn_cast<AllocaInst>(&I))
      mix(Slot->getAllocatedType());
    else if (auto *Shuffle = dyn_cast<ShuffleVectorInst>(&I))
      mix(Shuffle->getShuffleMaskForBitcode());
    else if (auto *Phi = dyn_cast<PHINode>(&I))
      for (const BasicBlock *From : Phi->blocks())
        mention(From);
    else if (auto *Switch = dyn_cast<SwitchInst>(&I))
      for (auto &Case : Switch->cases())
        mix(Case.getCaseValue());
    else if (auto *Member = dyn_cast<ExtractValueInst>(&I))
      mix(hash_value(Member->getIndices()));
    else if (auto *Member = dyn_cast<InsertValueInst>(&I))
      mix(hash_value(Member->getIndices()));
    else if (auto Scope = getAtomicSyncScopeID(&I))
      mix(*Scope);
    for (const DbgRecord &Record : I.getDbgRecordRange()) {
      mix(Record.getDebugLoc().getAsMDNode());
      if (auto *Variable = dyn_cast<DbgVariableRecord>(&Record)) {
        mix(Variable->getRawVariable()), mix(Variable->getRawExpression());
        for (const Value *Location : Variable->location_ops())
          mention(Location);
      }
    }
  }

  void add(const GlobalValue &Global) {
    add(cast<User>(Global)), mix(Global.getLinkage()), mix(Global.getVisibility());
    mix(uint64_t(Global.getUnnamedAddr())), mix(Global.isDSOLocal());
    mix(Global.getThreadLocalMode()), mix(Global.getDLLStorageClass());
    if (auto *Object = dyn_cast<GlobalObject>(&Global))
      addAttachments(*Object), mix(Object->getComdat()), mix(Object->getSection());
    if (auto *Variable = dyn_cast<GlobalVariable>(&Global))
      mix(Variable->isConstant()), mix(encode(Variable->getAlign())),
          mix(Variable->isExternallyInitialized());
    if (auto *F = dyn_cast<Function>(&Global))
      addBody(*F);
  }

  void addBody(const Function &F) {
    mix(F.getAttributes().getRawPointer()), mix(F.getCallingConv()), mix(encode(F.getAlign()));
    if (ByPlace) {
      Places.clear();
      for (const BasicBlock &Block : F) {
        Places.try_emplace(&Block, Places.size() + 1);
        for (const Instruction &I : Block)
          Places.try_emplace(&I, Places.size() + 1);
      }
    }
    if (!F.hasLazyArguments())
      for (const Argument &Each : F.args())
        if (Each.hasName())
          mix(Each.getName());
    for (const BasicBlock &Block : F) {
      define(Block);
      for (const Instruction &I : Block)
        add(I);
    }
  }

  bool ByPlace;
  DenseMap<const Value *, unsigned> Places;
  uint64_t Hash = 1;
};

} // namespace

uint64_t stateOf(const Module *M, ArrayRef<const Function *> Functions, bool ByPlace) {
  StateHasher All(ByPlace);
  for (const Function *F : Functions)
    All.add(*F);
  if (!M)
    return All.Hash;
  for (const GlobalValue &Global : M->global_values())
    All.add(Global);
  for (const NamedMDNode &Named : M->named_metadata()) {
    All.mix(Named.getName());
    for (const MDNode *Node : Named.operands())
      All.mix(Node);
  }
  return All.Hash;
}

std::string IRUnit::fault() const {
  std::string Report;
  raw_string_ostream OS(Report);
  if (M || (C && F))
    verifyModule(M ? *M : *F->getParent(), &OS);
  else if (F)
    verifyFunction(*F, &OS);
  return Report;
}

} // namespace graphpm
