#include "summary/symbols.h"

#include "assembly.h"
#include "compat/api.h"
#include "passes/codegen.h"

#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/RuntimeLibcalls.h"
#include "llvm/Support/xxhash.h"

#include <set>

using namespace llvm;

namespace graphpm {
namespace {

constexpr unsigned BytesPerElement = 16; // Plain data is cheap to copy and to emit.

class Summarizer {
public:
  explicit Summarizer(Module &M) : M(M), Library(M.getTargetTriple()) {
    for (GlobalValue &Global : M.global_values())
      Index.try_emplace(&Global, Index.size());
    Out.Flags.resize(Index.size());
    Out.Sizes.resize(Index.size());
    Out.Digests.resize(Index.size());
  }

  SymbolTable run() {
    for (GlobalValue &Global : M.global_values()) {
      Self = Index[&Global];
      Seen.clear();
      Out.Names.push_back(Global.getName().str());
      Out.Refs.emplace_back();
      Out.Calls.emplace_back();
      Out.Flags[Self] |= flagsOf(Global);
      if (auto *F = dyn_cast<Function>(&Global))
        scanBody(*F);
      else if (auto *Variable = dyn_cast<GlobalVariable>(&Global))
        scanVariable(*Variable);
      for (Value *Operand : Global.operands())
        scan(Operand);
      if (auto *Object = dyn_cast<GlobalObject>(&Global); Object && !Object->isDeclaration())
        findTies(*Object);
      if (isa<GlobalAlias, GlobalIFunc>(Global))
        for (unsigned Target : Out.Refs.back())
          Out.Ties["alias"].push_back({Self, Target});
    }
    flush("comdat", Comdats);
    for (auto &[Name, Members] : Sections)
      Out.Sections[Name.str()] = Members;
    flush("section", Sections);
    flush("debug-fragment", Fragments);
    for (auto &[Unit, Members] : membersOfUnits(M)) {
      std::vector<unsigned> &Own = Out.Units.emplace_back();
      for (GlobalObject *Member : Members)
        Own.push_back(Index[Member]);
    }
    Out.ModuleAsm = expandedAssembly(M);
    Out.Arch = Triple::getArchTypeName(M.getTargetTriple().getArch());
    return std::move(Out);
  }

private:
  unsigned flagsOf(GlobalValue &Global) {
    auto *F = dyn_cast<Function>(&Global);
    auto *Variable = dyn_cast<GlobalVariable>(&Global);
    auto *Object = dyn_cast<GlobalObject>(&Global);
    auto Has = [&](Attribute::AttrKind Kind) { return F && F->hasFnAttribute(Kind); };
    auto If = [](bool Condition, unsigned Flag) { return Condition ? Flag : 0u; };
    return If(F, flag::FUNCTION) | If(Variable, flag::VARIABLE) |
           If(!Global.isDeclaration(), flag::DEFINED) | If(Global.hasLocalLinkage(), flag::LOCAL) |
           If(Global.isDiscardableIfUnused(), flag::DISCARDABLE) |
           If(Variable && Variable->isConstant() && Variable->hasDefinitiveInitializer(),
              flag::READABLE) |
           If(takesLibraryName(Global, Library), flag::LIBRARY_NAME) |
           If(isRuntimeName(Global.getName()), flag::RUNTIME_NAME) |
           If(Global.hasAvailableExternallyLinkage(), flag::IMPORT_ONLY) |
           If(Global.hasPrivateLinkage(), flag::PRIVATE) |
           If(Global.hasComdat() && Global.getComdat()->getName() == Global.getName(),
              flag::NAMES_COMDAT) |
           If(F && F->isPresplitCoroutine(), flag::COROUTINE) |
           If(Global.isInterposable(), flag::INTERPOSABLE) |
           If(Object && hasNamedSection(*Object), flag::NAMED_SECTION) |
           If(Has(Attribute::Naked), flag::NAKED) | If(Has(Attribute::NoInline), flag::NO_INLINE) |
           If(Has(Attribute::AlwaysInline), flag::ALWAYS_INLINE) |
           If(isa<GlobalIFunc>(Global), flag::IFUNC);
  }

  void scanBody(Function &F) {
    if (auto Count = compat::entryCount(F))
      Out.EntryCounts[Self] = *Count;
    SmallPtrSet<Function *, 16> Called;
    for (BasicBlock &Block : F) {
      if (Block.hasAddressTaken())
        Out.Flags[Self] |= flag::BLOCK_ADDRESS;
      for (Instruction &I : Block) {
        ++Out.Sizes[Self];
        auto *Call = dyn_cast<CallBase>(&I);
        auto *Callee = Call ? dyn_cast<Function>(Call->getCalledOperand()) : nullptr;
        if (Callee && !Callee->isDeclaration() && Called.insert(Callee).second)
          Out.Calls.back().push_back(Index[Callee]);
        if (Callee && Call->getAttributes().hasFnAttr(Attribute::AlwaysInline))
          Out.Flags[Index[Callee]] |= flag::ALWAYS_INLINE;
        if (Call && Call->isInlineAsm())
          scanAsm(*Call);
        // The code generator must see that all of a branch funnel's vtables are parts of one.
        if (Call && Call->getIntrinsicID() == Intrinsic::icall_branch_funnel)
          for (unsigned Place = 1; Place < Call->arg_size(); Place += 2)
            tie("funnel", dyn_cast<Constant>(withoutOffset(Call->getArgOperand(Place))));
        for (Value *Operand : I.operands())
          scan(Operand);
      }
    }
  }

  void scanAsm(CallBase &Call) {
    StringRef Text = cast<InlineAsm>(Call.getCalledOperand())->getAsmString();
    if (Text.empty())
      return;
    auto [Piece, Added] = Pieces.try_emplace(Text, Pieces.size());
    if (Added)
      Out.AsmTexts.push_back(Text.str());
    if (std::vector<unsigned> &Own = Out.InlineAsm[Self]; !is_contained(Own, Piece->second))
      Own.push_back(Piece->second);
    for (Value *Operand : Call.args())
      if (auto *Global = dyn_cast<GlobalValue>(withoutOffset(Operand)))
        Out.AsmOperands[Piece->second].push_back(Index[Global]);
  }

  void scanVariable(GlobalVariable &Variable) {
    if (!Variable.hasInitializer())
      return;
    Constant *Initializer = Variable.getInitializer();
    Out.Sizes[Self] = elements(Initializer);
    if (auto *Data = dyn_cast<ConstantDataSequential>(Initializer))
      Out.Digests[Self] = xxh3_64bits(Data->getRawDataValues());
    SmallVector<DIGlobalVariableExpression *> Described;
    Variable.getDebugInfo(Described);
    for (auto *Description : Described) {
      std::vector<unsigned> &Together = Fragments[Description->getVariable()];
      Together.push_back(Self);
      if (isa_and_nonnull<DILocalScope>(Description->getVariable()->getScope()))
        Out.FunctionStatics.push_back(Self);
      if (Function *F = compat::describingFunction(Variable, *Description->getVariable()))
        Together.push_back(Index[F]);
    }
    // The code generator drops a constructor whose key is not defined beside it.
    if (Variable.getName() == "llvm.global_ctors" || Variable.getName() == "llvm.global_dtors")
      for (Value *Entry : Initializer->operands())
        tie("constructor-key", cast<Constant>(Entry)->getAggregateElement(2));
  }

  static unsigned elements(Constant *C) {
    if (auto *Data = dyn_cast<ConstantDataSequential>(C))
      return 1 + Data->getRawDataValues().size() / BytesPerElement;
    if (!isa<ConstantAggregate>(C))
      return 1;
    unsigned Total = 0;
    for (Value *Element : C->operands())
      Total += elements(cast<Constant>(Element));
    return Total;
  }

  void scan(Value *V) {
    auto *C = dyn_cast_or_null<Constant>(V);
    if (!C || isa<ConstantData>(C) || !Seen.insert(C).second)
      return;
    if (auto *Global = dyn_cast<GlobalValue>(C))
      return Out.Refs.back().push_back(Index[Global]);
    if (auto *Address = dyn_cast<BlockAddress>(C)) {
      Out.Flags[Self] |= flag::BLOCK_ADDRESS;
      tie("block-address", Address->getFunction());
      return scan(Address->getFunction());
    }
    for (Value *Operand : C->operands())
      scan(Operand);
  }

  void findTies(GlobalObject &Object) {
    if (const Comdat *Group = Object.getComdat())
      Comdats[Group].push_back(Self);
    if (hasNamedSection(Object))
      Sections[Object.getSection()].push_back(Self);
    // Constructors that are listed by hand run in order with the others.
    if (Object.getSection().starts_with(".init_array"))
      tie("section", M.getNamedGlobal("llvm.global_ctors"));
    if (Object.getSection().starts_with(".fini_array"))
      tie("section", M.getNamedGlobal("llvm.global_dtors"));
    if (MDNode *Associated = Object.getMetadata(LLVMContext::MD_associated))
      tie("associated", mdconst::dyn_extract_or_null<Constant>(Associated->getOperand(0)));
  }

  void tie(const char *Reason, Constant *Other) {
    if (auto *Global = Other ? dyn_cast<GlobalValue>(Other->stripPointerCasts()) : nullptr)
      Out.Ties[Reason].push_back({Self, Index[Global]});
  }

  template <typename Groups> void flush(const char *Reason, Groups &Found) {
    for (auto &[Key, Members] : Found)
      if (Members.size() > 1)
        Out.Ties[Reason].push_back(std::move(Members));
  }

  Module &M;
  TargetLibraryInfoImpl Library;
  StringMap<unsigned> Pieces;
  DenseMap<const GlobalValue *, unsigned> Index;
  MapVector<const Comdat *, std::vector<unsigned>> Comdats;
  MapVector<StringRef, std::vector<unsigned>> Sections;
  MapVector<const DIGlobalVariable *, std::vector<unsigned>> Fragments;
  SmallPtrSet<const Constant *, 32> Seen;
  unsigned Self = 0;
  SymbolTable Out;
};

} // namespace

SymbolTable summarize(Module &M) { return Summarizer(M).run(); }

Value *withoutOffset(Value *Address) {
  while (auto *Expression = dyn_cast<ConstantExpr>(Address))
    Address = Expression->getOperand(0);
  return Address;
}

bool takesLibraryName(const GlobalValue &Global, const TargetLibraryInfoImpl &Library) {
  LibFunc Known;
  auto *F = dyn_cast<Function>(&Global);
  return Library.getLibFunc(Global.getName(), Known) &&
         !(F && F->isDeclaration() && Library.getLibFunc(*F, Known));
}

bool isRuntimeName(StringRef Name) {
  return Name == "mcount" || !RTLIB::RuntimeLibcallsInfo::lookupLibcallImplName(Name).empty();
}

bool hasNamedSection(const GlobalObject &Object) {
  auto *Variable = dyn_cast<GlobalVariable>(&Object);
  return Object.hasSection() || (Variable && Variable->hasImplicitSection());
}

bool hasFewerThan(Module &M, size_t Instructions) {
  // As getInstructionCount counts, which is too slow to call before every stage.
  size_t Counted = 0;
  for (Function &F : M)
    for (BasicBlock &Block : F)
      for (Instruction &I : Block)
        if (!isa<DbgInfoIntrinsic, PseudoProbeInst>(I) && ++Counted >= Instructions)
          return false;
  return true;
}

MapVector<const DICompileUnit *, std::vector<GlobalObject *>> membersOfUnits(Module &M) {
  MapVector<const DICompileUnit *, std::vector<GlobalObject *>> Members;
  DenseMap<const DIGlobalVariable *, const DICompileUnit *> Homes;
  for (DICompileUnit *Unit : M.debug_compile_units())
    for (DIGlobalVariableExpression *Description : Unit->getGlobalVariables())
      Homes[Description->getVariable()] = Unit;
  for (Function &F : M)
    if (!F.isDeclaration() && F.getSubprogram())
      Members[F.getSubprogram()->getUnit()].push_back(&F);
  for (GlobalVariable &Variable : M.globals()) {
    SmallVector<DIGlobalVariableExpression *> Described;
    Variable.getDebugInfo(Described);
    // Of a constant that several units have had, such as a string, any one description will do.
    if (!Variable.isDeclaration() && !Described.empty())
      if (const DICompileUnit *Home = Homes.lookup(Described[0]->getVariable()))
        Members[Home].push_back(&Variable);
  }
  return Members;
}

std::vector<std::string> forbiddenCalls(Module &M, const std::vector<std::string> &Missing) {
  std::vector<std::string> Found;
  auto Check = [&](Function &F) {
    if (any_of(F.users(), IsaPred<CallBase>))
      Found.push_back(F.getName().str());
  };
  for (Function &F : M)
    if (F.hasFnAttribute("dontcall-error") || F.hasFnAttribute("dontcall-warn"))
      Check(F);
  for (const std::string &Name : Missing)
    if (Function *F = M.getFunction(Name); F && F->isDeclaration())
      Check(*F);
  return Found;
}

Outline outline(Module &M) {
  Outline Out;
  Out.Identifier = M.getModuleIdentifier();
  Out.Triple = M.getTargetTriple().str();
  Out.PositionIndependent = M.getPICLevel() != PICLevel::NotPIC;
  Out.HasValueNames = !M.getContext().shouldDiscardValueNames();
  Out.DebugInfo = !M.debug_compile_units().empty();
  for (DICompileUnit *Unit : M.debug_compile_units())
    Out.PlainDwarf &= is_contained({0u, 4u, 5u}, M.getDwarfVersion()) && !M.isDwarf64() &&
                      !M.getCodeViewFlag() && !Unit->isDebugDirectivesOnly() && !Unit->getDWOId() &&
                      Unit->getNameTableKind() == DICompileUnit::DebugNameTableKind::None;
  std::set<std::string> Attributes;
  DenseSet<AttributeSet> SeenAttributes;
  for (Function &F : M) {
    if (F.isIntrinsic() && !F.use_empty())
      Out.Intrinsics.push_back(F.getName().str());
    if (F.isDeclaration())
      continue;
    ++Out.Functions;
    if (F.hasGC())
      Attributes.insert("gc");
    if (AttributeSet Own = F.getAttributes().getFnAttrs(); SeenAttributes.insert(Own).second)
      for (Attribute A : Own)
        Attributes.insert((A.isStringAttribute()
                               ? A.getKindAsString()
                               : Attribute::getNameFromAttrKind(A.getKindAsEnum()))
                              .str());
  }
  Out.FunctionAttributes.assign(Attributes.begin(), Attributes.end());
  for (NamedMDNode &Named : M.named_metadata())
    Out.NamedMetadata.push_back(Named.getName().str());
  SmallVector<Module::ModuleFlagEntry> Flags;
  M.getModuleFlagsMetadata(Flags);
  for (auto &Flag : Flags)
    Out.ModuleFlags.push_back(Flag.Key->getString().str());
  return Out;
}

} // namespace graphpm
