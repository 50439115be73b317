#include "audit.h"

#include "compat/api.h"
#include "link/merge.h"
#include "link/order.h"
#include "parts/region.h"
#include "summary/inference.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/TypeFinder.h"
#include "llvm/Transforms/IPO/GlobalDCE.h"
#include "llvm/Transforms/Utils/GlobalStatus.h"
#include "llvm/Transforms/Utils/Local.h"

using namespace llvm;

namespace graphpm {
namespace {

/// Leaves what a declaration could say, and the linkage. The IR need only be fit to print.
void dropContents(GlobalValue &Global) {
  auto Linkage = Global.getLinkage();
  auto *Object = dyn_cast<GlobalObject>(&Global);
  SmallVector<std::pair<unsigned, MDNode *>> Attachments;
  if (Object)
    Object->getAllMetadata(Attachments), Object->clearMetadata(), Object->setComdat(nullptr);
  if (auto *F = dyn_cast<Function>(&Global))
    F->deleteBody();
  else if (auto *Variable = dyn_cast<GlobalVariable>(&Global))
    Variable->setInitializer(nullptr);
  else
    Global.setOperand(0, PoisonValue::get(Global.getType()));
  Global.setLinkage(Linkage);
  for (auto [Kind, Node] : Attachments)
    if (isInViews(Kind))
      Object->addMetadata(Kind, *Node);
}

/// Each listed symbol is called after its place. Each struct type has a name, so that `%0` is a
/// value.
Bytes printNumbered(Module &M, ArrayRef<std::pair<GlobalValue *, unsigned>> Listed) {
  for (GlobalValue &Global : M.global_values())
    if (!Global.getName().starts_with("llvm."))
      Global.setName("other");
  for (auto [Global, Place] : Listed)
    Global->setName("s" + Twine(Place));
  TypeFinder Types;
  Types.run(M, /*onlyNamed=*/false);
  for (StructType *Each : Types)
    if (!Each->isLiteral())
      Each->setName("type");
  return writeText(M);
}

} // namespace

Bytes tagStatics(BytesView Bitcode, unsigned Input) {
  LLVMContext Context;
  std::vector<std::string> Unsaid;
  Context.setDiagnosticHandler(collector(Unsaid, Unsaid));
  MemoryBufferRef Buffer(Bitcode.Data, "input");
  std::unique_ptr<Module> M = check(parseBitcodeFile(Buffer, Context));
  StripDebugInfo(*M);
  nameUnnamed(*M);
  for (GlobalValue &Global : M->global_values())
    if (Global.hasLocalLinkage())
      Origin::attach(Global, Input, /*Row=*/0, /*HasStub=*/false);
  bool HasSummary = check(getBitcodeLTOInfo(Buffer)).HasSummary; // The merge's order depends on it.
  return HasSummary ? writeForMerge({M.get()}) : writeBitcode(*M, false);
}

void renumberStatics(Module &Merged,
                     const std::map<std::pair<unsigned, std::string>, std::string> &Names) {
  for (GlobalValue &Global : Merged.global_values()) {
    auto Tag = Origin::of(Global);
    if (!Tag)
      continue;
    auto Found = Names.find({Tag->Input, Tag->Static.str()});
    Global.setPartition("");
    if (Found == Names.end() || Found->second == Global.getName() ||
        !StringRef(Found->second).contains('.'))
      continue;
    if (GlobalValue *Holder = Merged.getNamedValue(Found->second))
      Holder->setName(Found->second + ".displaced");
    Global.setName(Found->second);
  }
}

CutAudit::CutAudit(Module &Merged, const std::vector<std::string> &RealNames,
                   const std::vector<std::string> &Names, const std::vector<unsigned> &Aliases,
                   Anticipated Pipeline)
    : Merged(Merged), Symbols(Names.size()) {
  StripDebugInfo(Merged);
  holdConstructors(Merged);
  dropCalleeLists(Merged);
  compat::forgetGUIDsOfVariables(Merged);
  if (ModuleAnalysisManager Unused; Pipeline.DropsDeadCode)
    GlobalDCEPass().run(Merged, Unused);
  TargetLibraryInfoImpl Library(Merged.getTargetTriple());
  std::vector<std::pair<GlobalValue *, unsigned>> Listed;
  for (auto [Place, Real, Name, Own] : enumerate(RealNames, Names, Symbols)) {
    Places[Name] = Place, Own.Name = Real;
    GlobalValue *Global = Own.Global = Merged.getNamedValue(Real);
    if (!Global)
      continue;
    Listed.emplace_back(Global, Place);
    Global->removeDeadConstantUsers();
    Own.IsDefined = !Global->isDeclarationForLinker();
    Own.IsInterposable = Global->isInterposable();
    // A header's inline copy of `putchar` is the library's function.
    Own.TakesLibraryName =
        !Global->hasAvailableExternallyLinkage() && takesLibraryName(*Global, Library);
    Own.Group = Global->getComdat();
    Own.IsOnlyCalled = Global->hasLocalLinkage() && all_of(Global->uses(), isCall);
    if (GlobalStatus Uses; isa<GlobalVariable>(Global) && Global->hasLocalLinkage())
      Own.IsNeverStored =
          !GlobalStatus::analyzeGlobal(Global, Uses) && Uses.StoredType == GlobalStatus::NotStored;
  }
  for (unsigned Place : Aliases)
    if (auto *Alias = dyn_cast_or_null<GlobalAlias>(Symbols.at(Place).Global))
      Alias->replaceAllUsesWith(Alias->getAliasee());
  Definitions = printNumbered(Merged, Listed);
  for (auto [Global, Place] : Listed) // Inference knows library functions by name.
    Global->setName(Symbols[Place].Name);
  learnAttributes();
  for (GlobalValue &Global : Merged.global_values())
    dropContents(Global);
  Declarations = printNumbered(Merged, Listed);
}

/// Asks LLVM's function-attrs, and leaves the attributes as they were.
void CutAudit::learnAttributes() {
  DenseMap<Function *, AttributeList> Given;
  for (Function &F : Merged)
    Given[&F] = F.getAttributes();
  runFunctionAttrs(Merged);
  for (Truth &Each : Symbols)
    if (auto *F = dyn_cast_or_null<Function>(Each.Global))
      Each.Attributes = attributesOf(*F);
  // An exception is resumed only if a callee has thrown one, which the pass does not consider.
  for (Function &F : Merged)
    for (BasicBlock &Block : F)
      if (auto *Invoke = dyn_cast<InvokeInst>(Block.getTerminator()))
        changeToCall(Invoke);
      else if (isa<ResumeInst>(Block.getTerminator()))
        changeToUnreachable(Block.getTerminator());
  runFunctionAttrs(Merged);
  for (Truth &Each : Symbols)
    if (auto *F = dyn_cast_or_null<Function>(Each.Global))
      Each.NeverThrows = F->doesNotThrow();
  for (auto [F, Attributes] : Given)
    F->setAttributes(Attributes);
}

void CutAudit::undoFindings(GlobalValue &Global, const Truth &Real) {
  if (auto *Variable = dyn_cast<GlobalVariable>(&Global); Variable && Real.IsNeverStored)
    Variable->setConstant(cast<GlobalVariable>(Real.Global)->isConstant());
  auto *F = dyn_cast<Function>(&Global), *RealF = dyn_cast<Function>(Real.Global);
  if (!F || !RealF)
    return;
  if (Real.IsOnlyCalled)
    F->setUnnamedAddr(RealF->getUnnamedAddr());
  if (Real.NeverThrows && !RealF->doesNotThrow())
    F->removeFnAttr(Attribute::NoUnwind);
  std::vector<uint64_t> Claimed = attributesOf(*F), Given = attributesOf(*RealF);
  if (implies(Real.Attributes, Claimed) && implies(Claimed, Given))
    F->setAttributes(withInferredOf(*F, Given));
}

/// Returns what is wrong with the way in which the region has the symbol, if anything.
const char *CutAudit::undoRoles(GlobalValue &Global, RoleSet Roles, const Truth &Real) {
  auto *F = dyn_cast<Function>(&Global);
  auto *Variable = dyn_cast<GlobalVariable>(&Global);
  if (Real.IsDefined && !(Roles & Owned)) {
    if (Global.hasExactDefinition())
      return "passes may change it, or infer things from its stand-in";
    if (Global.isDeclaration() && (!F || Real.TakesLibraryName))
      return "it is only declared";
    if (Real.IsInterposable && !Global.isInterposable())
      return "it does not seem interposable";
    if (Variable && Variable->hasDefinitiveInitializer() && !Variable->hasSection())
      return "passes may merge other constants into its copy";
  }
  bool Promoted = Real.Global->hasLocalLinkage() && (Roles & (Exported | Foreign));
  if (Promoted && Global.hasHiddenVisibility())
    Global.setVisibility(GlobalValue::DefaultVisibility);
  if (auto *RealF = dyn_cast<Function>(Real.Global);
      Promoted && F && RealF && !RealF->hasFnAttribute(Attribute::NoBuiltin))
    F->removeFnAttr(Attribute::NoBuiltin);
  bool SharedIFunc = isa<GlobalIFunc>(Global) && (Roles & Exported);
  if (SharedIFunc && !Global.isInterposable())
    return "passes may replace it by a function with another address";
  if (Promoted || SharedIFunc || (Roles & Foreign) || Real.Global->hasAvailableExternallyLinkage())
    Global.setLinkage(Real.Global->getLinkage());

  if (auto *Object = dyn_cast<GlobalObject>(&Global); Object && (Roles & Readable) && Real.Group) {
    Object->setComdat(Global.getParent()->getOrInsertComdat(Real.Group->getName()));
    Object->getComdat()->setSelectionKind(Real.Group->getSelectionKind());
  }
  if (Variable && Variable->getSection() == FrozenSection)
    Variable->setSection("");
  if (auto *Like = dyn_cast<GlobalVariable>(Real.Global);
      Variable && Like && (Roles & Foreign) && !(Roles & Readable))
    Variable->setExternallyInitialized(Like->isExternallyInitialized());
  return nullptr;
}

CutAudit::Printed CutAudit::print(BytesView Bitcode) {
  std::unique_ptr<Module> Region =
      check(parseBitcodeFile({Bitcode.Data, "region"}, Merged.getContext()));
  StripDebugInfo(*Region);
  Printed Out;
  for (const Truth &Each : Symbols)
    if (Each.TakesLibraryName && !Region->getNamedValue(Each.Name))
      Out.Faults.emplace_back(Each.Name, "passes may add calls to a library function of its name");
  std::vector<std::pair<GlobalValue *, unsigned>> Listed;
  for (const auto &[Name, Roles, Linkage] : symbolsOfRegion(*Region)) {
    GlobalValue *Global = Region->getNamedValue(Name);
    unsigned Place = Places.at(Name);
    const Truth &Real = Symbols[Place];
    if (Global && !Real.Global)
      Out.Faults.emplace_back(Real.Name, "the merged module does not have it");
    if (!Global || !Real.Global)
      continue;
    Listed.emplace_back(Global, Place);
    undoFindings(*Global, Real);
    if (const char *Fault = undoRoles(*Global, Roles, Real))
      Out.Faults.emplace_back(Real.Name, Fault);
    else
      (Roles & (Owned | Readable) ? Out.Defined : Out.Declared).push_back(Place);
    if (!(Roles & (Owned | Readable)))
      dropContents(*Global);
  }
  Out.Text = printNumbered(*Region, Listed);
  return Out;
}

} // namespace graphpm
