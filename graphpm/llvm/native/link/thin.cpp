#include "thin.h"

#include "compat/api.h"
#include "compat/kept_symbols.h"
#include "summary/symbols.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Analysis/ModuleSummaryAnalysis.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/LTO/LTO.h"
#include "llvm/Transforms/IPO/FunctionImport.h"

using namespace llvm;

namespace graphpm {
namespace {

constexpr StringLiteral OrderList = "graphpm.order";

/// Prints by content, so that equal flags of two modules have equal text.
void printFlag(const Metadata *Value, raw_ostream &OS, unsigned Depth = 0) {
  if (auto *Text = dyn_cast_or_null<MDString>(Value)) {
    OS << Text->getString();
  } else if (auto *Wrapped = dyn_cast_or_null<ValueAsMetadata>(Value)) {
    if (auto *Number = dyn_cast<ConstantInt>(Wrapped->getValue()))
      OS << Number->getValue();
    else
      Wrapped->getValue()->printAsOperand(OS);
  } else if (auto *Node = dyn_cast_or_null<MDNode>(Value); Node && Depth < 8) { // It may be cyclic.
    OS << "{";
    for (const MDOperand &Each : Node->operands())
      printFlag(Each, OS, Depth + 1), OS << ",";
    OS << "}";
  }
}

void addStructorSections(const Module &M, StringRef List, StringRef Section, ObjectFacts &Facts) {
  const GlobalVariable *Entries = M.getNamedGlobal(List);
  if (!Entries || !Entries->hasInitializer())
    return;
  for (const Value *Entry : Entries->getInitializer()->operands())
    if (auto *Priority =
            dyn_cast_or_null<ConstantInt>(cast<Constant>(Entry)->getAggregateElement(0u))) {
      uint64_t Number = Priority->getZExtValue();
      Facts.Sections[Number == 65535 ? Section.str() : (Section + "." + Twine(Number)).str()]
          .insert("constructors");
    }
}

/// Follows TargetLoweringObjectFileELF, which makes one section for each set of flags.
std::string kindInSection(const GlobalObject &Object, bool IsRetained) {
  auto *Variable = dyn_cast<GlobalVariable>(&Object);
  if (!Variable)
    return "code";
  if (IsRetained || Variable->hasComdat() || Variable->hasMetadata(LLVMContext::MD_associated))
    return "data in sections of its own";
  if (Variable->isThreadLocal())
    return "thread-local data";
  if (!Variable->isConstant())
    return "data";
  if (Variable->getInitializer()->needsRelocation())
    return "constants with relocations";
  return Variable->hasGlobalUnnamedAddr() ? "mergeable constants" : "constants";
}

bool isLibraryName(StringRef Name, const TargetLibraryInfoImpl &Library) {
  LibFunc Known;
  return Library.getLibFunc(Name, Known) || isRuntimeName(Name);
}

/// Whether it is a local with a library function's name that cannot be meant for that function.
bool isUnrelatedNamesake(const GlobalValue &Global, const TargetLibraryInfoImpl &Library) {
  LibFunc Known;
  auto *F = dyn_cast<Function>(&Global);
  bool NamesComdat = Global.hasComdat() && Global.getComdat()->getName() == Global.getName();
  return Global.hasLocalLinkage() && !NamesComdat && isLibraryName(Global.getName(), Library) &&
         (!F || (Library.getLibFunc(F->getName(), Known) && !Library.getLibFunc(*F, Known)));
}

void addFacts(const Module &M, ObjectFacts &Facts) {
  const Triple &TT = M.getTargetTriple();
  Facts.Arch = Triple::getArchTypeName(TT.getArch());
  Facts.Target =
      (Facts.Arch + "." + Twine(unsigned(TT.getSubArch())) + "-" + TT.getOSAndEnvironmentName())
          .str();
  Facts.DataLayout = M.getDataLayoutStr();
  SmallVector<Module::ModuleFlagEntry> Flags;
  M.getModuleFlagsMetadata(Flags);
  for (const Module::ModuleFlagEntry &Flag : Flags) {
    Facts.Flags.push_back({Flag.Key->getString().str(), Flag.Behavior, ""});
    raw_string_ostream OS(Facts.Flags.back().Value);
    printFlag(Flag.Val, OS);
  }
  Facts.ModuleAsm += compat::assemblyOf(M);
  for (const Function &F : M)
    for (const Instruction &I : instructions(F))
      if (auto *Call = dyn_cast<CallBase>(&I); Call && Call->isInlineAsm())
        Facts.InlineAsm.emplace(cast<InlineAsm>(Call->getCalledOperand())->getAsmString());
  // lld rewrites the calls from an object file with split stacks to one without.
  if (any_of(M, [](const Function &F) {
        return !F.isDeclaration() && F.hasFnAttribute("split-stack");
      }))
    Facts.Flags.push_back({"split-stack", Module::Error, "1"});
  TargetLibraryInfoImpl Library(TT);
  for (const GlobalValue &Each : M.global_values()) {
    auto Mentions = [&](StringRef Text) { return Text.contains(Each.getName()); };
    if (Each.hasLocalLinkage() && isLibraryName(Each.getName(), Library) &&
        (!isUnrelatedNamesake(Each, Library) || Mentions(Facts.ModuleAsm) ||
         any_of(Facts.InlineAsm, Mentions)))
      Facts.LibraryStatics.emplace(Each.getName());
  }
  for (const GlobalAlias &Each : M.aliases())
    if (!Each.hasLocalLinkage() &&
        !(Each.hasGlobalUnnamedAddr() && Each.getValueType()->isFunctionTy()))
      Facts.Aliases.emplace(GlobalValue::dropLLVMManglingEscape(Each.getName()));
  SmallVector<GlobalValue *> Used;
  collectUsedGlobalVariables(M, Used, /*CompilerUsed=*/false);
  DenseSet<const GlobalValue *> Retained(from_range, Used);
  for (const GlobalObject &Each : M.global_objects()) {
    if (Each.isDeclaration() || Each.hasAppendingLinkage())
      continue;
    if (isa<GlobalVariable>(Each) && !Each.hasLocalLinkage() && hasNamedSection(Each))
      Facts.Placed.emplace(GlobalValue::dropLLVMManglingEscape(Each.getName()));
    auto Add = [&](StringRef Section) {
      Facts.Sections[Section.str()].insert(kindInSection(Each, Retained.contains(&Each)));
    };
    if (Each.hasSection())
      Add(Each.getSection());
    if (auto *Variable = dyn_cast<GlobalVariable>(&Each)) // From `#pragma clang section`.
      for (Attribute Given : Variable->getAttributes())
        if (Given.isStringAttribute() && Given.getKindAsString().ends_with("-section"))
          Add(Given.getValueAsString());
  }
  addStructorSections(M, "llvm.global_ctors", ".init_array", Facts);
  addStructorSections(M, "llvm.global_dtors", ".fini_array", Facts);
}

/// To split a module in two, ThinLTO renames static functions, and gives each its old name back in
/// assembly, in case other assembly uses it. In the merge that name may be another module's.
void dropUnusedOldNames(ArrayRef<Module *> Modules) {
  const StringRef Directive = ".lto_set_conditional ";
  if (none_of(Modules,
              [&](Module *M) { return StringRef(compat::assemblyOf(*M)).contains(Directive); }))
    return;
  ObjectFacts Facts;
  for (Module *M : Modules)
    addFacts(*M, Facts);
  StringSet<> Words;
  auto AddWords = [&](StringRef Text) {
    while (!Text.empty()) {
      StringRef Word = Text.take_while([](char C) { return isAlnum(C) || C == '_' || C == '.'; });
      Words.insert(Word);
      Text = Text.substr(Word.size() + 1);
    }
  };
  for_each(Facts.InlineAsm, AddWords);
  for (StringRef Line : split(Facts.ModuleAsm, '\n'))
    if (!Line.starts_with(Directive))
      AddWords(Line);
  for (Module *M : Modules)
    compat::editAssembly(*M, [&](StringRef Text) {
      std::string Kept;
      for (StringRef Line : split(Text, '\n'))
        if (StringRef Rest = Line;
            !Rest.consume_front(Directive) || Words.contains(Rest.split(',').first))
          (Kept += Line) += '\n';
      return StringRef(Kept).rtrim('\n').str();
    });
}

void resetAssemblerAround(Module &M) {
  const Triple &TT = M.getTargetTriple();
  if (M.getModuleInlineAsm().empty() || !TT.isOSBinFormatELF())
    return;
  std::string Reset = ".text\n";
  if (TT.isX86())
    Reset += TT.getArch() == Triple::x86_64          ? ".att_syntax\n.code64\n"
             : TT.getEnvironment() == Triple::CODE16 ? ".att_syntax\n.code16\n"
                                                     : ".att_syntax\n.code32\n";
  // Elsewhere instructions must be aligned, and the module before may have ended with data.
  std::string Align = TT.isX86() ? "" : ".balign 4, 0\n";
  compat::encloseAssembly(M, Reset + Align, Reset);
}

} // namespace

ObjectFacts readObjectFacts(BytesView Bitcode, bool Bodies) {
  LLVMContext Context;
  std::vector<std::string> Unsaid; // The merge reads the module again, and says it all.
  Context.setDiagnosticHandler(collector(Unsaid, Unsaid));
  Context.setDiscardValueNames(true);
  ObjectFacts Facts;
  for (BitcodeModule &Part : check(getBitcodeModuleList({Bitcode.Data, "input"}))) {
    // For an importer, the reader loads only the metadata that is asked for.
    auto M = check(Part.getLazyModule(Context, /*ShouldLazyLoadMetadata=*/true,
                                      /*IsImporting=*/true));
    check(M->materializeMetadata());
    TargetLibraryInfoImpl Library(M->getTargetTriple());
    if (Bodies ||
        any_of(M->global_values(), [&](auto &Each) { return isUnrelatedNamesake(Each, Library); }))
      for (Function &F : *M)
        check(F.materialize());
    addFacts(*M, Facts);
  }
  return Facts;
}

void prepareThinModule(Module &M) {
  resetAssemblerAround(M);
  SmallVector<Metadata *> Listed;
  for (GlobalObject &Each : M.global_objects())
    if (!Each.isDeclaration() && !Each.hasAppendingLinkage() && hasNamedSection(Each))
      Listed.push_back(ConstantAsMetadata::get(&Each));
  if (!Listed.empty())
    M.getOrInsertNamedMetadata(OrderList)->addOperand(MDTuple::get(M.getContext(), Listed));
}

std::vector<GlobalValue *> takeListedOrder(Module &Merged) {
  NamedMDNode *Lists = Merged.getNamedMetadata(OrderList);
  if (!Lists)
    return {};
  SetVector<GlobalValue *, std::vector<GlobalValue *>> InOrder;
  for (MDNode *List : Lists->operands())
    for (const MDOperand &Each : List->operands())
      if (auto *Global = mdconst::dyn_extract_or_null<GlobalValue>(Each))
        InOrder.insert(Global);
  Lists->eraseFromParent();
  return InOrder.takeVector();
}

void renameNamesakes(Module &Merged, const std::vector<MergeInput> &Inputs) {
  TargetLibraryInfoImpl Library(Merged.getTargetTriple());
  for (GlobalValue &Each : Merged.global_values()) {
    auto WasGlobalIn = [&](const MergeInput &Input) {
      return any_of(Input.Resolutions, [&](const Resolution &Given) {
        return Given.first == Each.getName() && StringRef(Given.second).contains('p');
      });
    };
    if (isUnrelatedNamesake(Each, Library) && none_of(Inputs, WasGlobalIn))
      Each.setName(Each.getName() + NamesakeSuffix);
  }
}

void distrustOwnLibraryFunctions(Module &Merged, const std::vector<MergeInput> &Inputs) {
  TargetLibraryInfoImpl Library(Merged.getTargetTriple());
  for (const MergeInput &Input : Inputs)
    for (auto &[Name, Letters] : Input.Resolutions) {
      Function *F = StringRef(Letters).contains('o') ? Merged.getFunction(Name) : nullptr;
      if (LibFunc Known; F && F->isDeclaration() && Library.getLibFunc(*F, Known))
        F->setAttributes({}), F->addFnAttr(Attribute::NoBuiltin);
    }
}

void hideSharedCopies(Module &Merged, const std::vector<MergeInput> &Inputs) {
  for (const MergeInput &Input : Inputs)
    for (auto &[Name, Letters] : Input.Resolutions)
      if (GlobalValue *Global =
              StringRef(Letters).contains('h') ? Merged.getNamedValue(Name) : nullptr;
          Global && Global->hasWeakODRLinkage())
        Global->setVisibility(GlobalValue::HiddenVisibility);
}

std::pair<Bytes, ObjectFacts> convertThinBitcode(BytesView Bitcode) {
  LLVMContext Context;
  std::vector<std::unique_ptr<Module>> Parsed;
  std::vector<Module *> Modules;
  for (BitcodeModule &Part : check(getBitcodeModuleList({Bitcode.Data, "input"})))
    Modules.push_back(Parsed.emplace_back(check(Part.parseModule(Context))).get());
  dropUnusedOldNames(Modules);
  ObjectFacts Facts;
  for (Module *M : Modules) {
    prepareThinModule(*M);
    addFacts(*M, Facts);
  }
  return {writeForMerge(Modules), Facts};
}

Bytes markAsThin(BytesView Bitcode) {
  LLVMContext Context;
  auto M = check(parseBitcodeFile({Bitcode.Data, "input"}, Context));
  M->setModuleFlag(Module::Error, "ThinLTO", uint32_t(1));
  compat::assignGUIDs(*M);
  ProfileSummaryInfo Profile(*M);
  ModuleSummaryIndex Index = buildModuleSummaryIndex(*M, nullptr, &Profile);
  Bytes Out;
  raw_string_ostream OS(Out.Data);
  WriteBitcodeToFile(*M, OS, /*ShouldPreserveUseListOrder=*/false, &Index, /*GenerateHash=*/true);
  return Out;
}

std::set<std::string> deadSymbols(const std::vector<MergeInput> &Inputs) {
  ModuleSummaryIndex Index(/*HaveGVs=*/false);
  DenseSet<GlobalValue::GUID> Roots;
  std::vector<std::pair<StringRef, GlobalValue::GUID>> Symbols;
  unsigned Modules = 0;
  for (const MergeInput &Input : Inputs) {
    MemoryBufferRef Buffer(Input.Bitcode.Data, Input.Name);
    bool Summarized = true;
    for (BitcodeModule &Part : check(getBitcodeModuleList(Buffer)))
      if (check(Part.getLTOInfo()).HasSummary)
        check(Part.readSummary(Index, std::to_string(Modules++)));
      else
        Summarized = false;
    auto File = check(lto::InputFile::create(Buffer));
    auto IsKept = compat::keptByLTO(*File);
    for (auto [Symbol, Given] : zip(File->symbols(), Input.Resolutions)) {
      auto &[Name, Letters] = Given;
      // As in LLVM's LTO, a symbol that IR knows by another name, or not at all, is a root.
      bool IsRoot = !Summarized || IsKept(Symbol) || Symbol.getIRName() != Name ||
                    Letters.find_first_of("xrd") != std::string::npos;
      auto Id = GlobalValue::getGUIDAssumingExternalLinkage(Name);
      if (IsRoot)
        Roots.insert(Id);
      Symbols.emplace_back(Name, Id);
    }
  }
  computeDeadSymbolsAndUpdateIndirectCalls(
      Index, Roots, [](GlobalValue::GUID) { return PrevailingType::Unknown; });
  std::set<std::string> Dead;
  for (auto [Name, Id] : Symbols)
    if (!Index.isGUIDLive(Id))
      Dead.emplace(Name);
  return Dead;
}

std::vector<std::string> libraryNames(const std::string &Target,
                                      const std::vector<std::string> &Names) {
  TargetLibraryInfoImpl Library((Triple(Target)));
  std::vector<std::string> Found;
  for (const std::string &Name : Names)
    if (isLibraryName(Name, Library))
      Found.push_back(Name);
  return Found;
}

} // namespace graphpm
