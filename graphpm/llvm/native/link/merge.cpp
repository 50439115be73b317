#include "merge.h"

#include "compat/api.h"
#include "link/order.h"
#include "link/thin.h"
#include "position.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/ModuleSummaryAnalysis.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/LTO/LTO.h"
#include "llvm/Object/IRObjectFile.h"
#include "llvm/Transforms/Utils/NameAnonGlobals.h"

using namespace llvm;

namespace graphpm {
namespace {

std::vector<lto::SymbolResolution> resolve(const lto::InputFile &File,
                                           const std::vector<Resolution> &Given) {
  std::vector<lto::SymbolResolution> Resolutions;
  if (File.symbols().size() != Given.size())
    throw Failure("the linker saw other symbols; did the file change during the link?");
  for (auto [Symbol, Entry] : zip(File.symbols(), Given)) {
    if (Symbol.getName() != Entry.first)
      throw Failure("the linker saw '" + Entry.first + "' in place of '" + Symbol.getName() + "'");
    StringRef Letters = Entry.second;
    lto::SymbolResolution &R = Resolutions.emplace_back();
    R.Prevailing = Letters.contains('p');
    R.FinalDefinitionInLinkageUnit = Letters.contains('l');
    R.VisibleToRegularObj = Letters.contains('x');
    R.LinkerRedefined = Letters.contains('r');
    R.ExportDynamic = Letters.contains('d');
  }
  return Resolutions;
}

} // namespace

std::unique_ptr<IRModule> merge(const std::vector<MergeInput> &Inputs,
                                const MergeSettings &Settings, std::vector<std::string> &Warnings) {
  std::vector<std::string> Errors;
  Module *Merged = nullptr;
  lto::Config Config;
  Config.AlwaysEmitRegularLTOObj = true;
  Config.DiagHandler = [&](const DiagnosticInfo &Diagnostic) {
    collect(Diagnostic, Errors, Warnings);
  };
  // Stop before LLVM's optimizer. The module stays where it is, inside the LTO object.
  Config.PostInternalizeModuleHook = [&](unsigned, const Module &M) {
    Merged = const_cast<Module *>(&M);
    return false;
  };
  Config.OptLevel = Settings.Level;
  Config.HasWholeProgramVisibility = Settings.WholeProgramVisibility;
  Config.ValidateAllVtablesHaveTypeInfos = Settings.ValidateTypeInfos;
  Config.AllVtablesHaveTypeInfos = Settings.AllHaveTypeInfos;
  Config.ShouldDiscardValueNames = !Settings.KeepValueNames;
  if (!Settings.Temps.empty()) {
    auto Stop = std::exchange(Config.PostInternalizeModuleHook, nullptr);
    check(Config.addSaveTemps(Settings.TempsPrefix, /*UseInputModulePath=*/true,
                              {Settings.Temps.begin(), Settings.Temps.end()}));
    Config.PostInternalizeModuleHook =
        [Stop, Save = Config.PostInternalizeModuleHook](unsigned Task, const Module &M) {
          return (!Save || Save(Task, M)) && Stop(Task, M);
        };
  }
  auto Link = std::make_shared<lto::LTO>(std::move(Config));
  std::string Prefix;
  auto Merge = [&] {
    for (const MergeInput &Input : Inputs) {
      Prefix = Input.Name + ": ";
      auto File = check(lto::InputFile::create({Input.Bitcode.Data, Input.Name}));
      auto Resolutions = resolve(*File, Input.Resolutions);
      check(Link->add(std::move(File), Resolutions));
    }
    Prefix.clear();
    check(Link->run([](unsigned, const Twine &) -> Expected<std::unique_ptr<CachedFileStream>> {
      return createStringError("ThinLTO bitcode reached the merge unconverted");
    }));
  };
  try {
    survive(Merge);
  } catch (const FatalFailure &Fatal) {
    new auto(Link); // Leaked: see FatalFailure.
    throw Failure(Prefix + Fatal.what());
  } catch (const Failure &Problem) {
    throw Failure(Prefix + Problem.what());
  }
  if (!Errors.empty())
    throw Failure(join(Errors, "\n"));
  for (GlobalValue *Global : takeListedOrder(*Merged))
    if (Settings.HasThin)
      moveToEnd(*Global);
  hideSharedCopies(*Merged, Inputs);
  if (Inputs.size() > 1) // A module that is alone sees no more than it does under lld.
    distrustOwnLibraryFunctions(*Merged, Inputs);
  if (Settings.HasThin && Inputs.size() > 1) {
    renameNamesakes(*Merged, Inputs);
    holdConstructors(*Merged);
    // A declaration is the first module's. It may say `const` of what another module writes to.
    for (GlobalVariable &Variable : Merged->globals())
      if (Variable.isDeclaration())
        Variable.setConstant(false);
    if (!Settings.Relocatable) // The next link needs the keys, and lld -r loses the order anyway.
      dropStructorKeys(*Merged);
  }
  Merged->getContext().disableDebugTypeODRUniquing();
  return std::make_unique<IRModule>(Link, *Merged);
}

Bytes writeForMerge(ArrayRef<Module *> Modules) {
  SmallVector<char, 0> Buffer;
  {
    BitcodeWriter Writer(Buffer);
    for (Module *M : Modules) {
      M->setModuleFlag(Module::Error, "ThinLTO", uint32_t(0));
      M->setModuleFlag(Module::Error, "EnableSplitLTOUnit", uint32_t(1));
      if (M->getModuleFlag("UnifiedLTO"))
        M->setModuleFlag(Module::Error, "UnifiedLTO", uint32_t(0));
      ModuleAnalysisManager Unused;
      NameAnonGlobalPass().run(*M, Unused); // A summary needs names.
      compat::assignGUIDs(*M);
      ProfileSummaryInfo Profile(*M);
      ModuleSummaryIndex Index = buildModuleSummaryIndex(*M, nullptr, &Profile);
      Writer.writeModule(*M, /*ShouldPreserveUseListOrder=*/false, &Index);
    }
    Writer.writeSymtab();
    Writer.writeStrtab();
  }
  return {std::string(Buffer.begin(), Buffer.end())};
}

Bytes writeLike(const Module &Edited, BytesView Input) {
  bool HasSummary = check(getBitcodeLTOInfo({Input.Data, "input"})).HasSummary;
  ModuleSummaryIndex Empty(/*HaveGVs=*/true);
  Bytes Out;
  raw_string_ostream OS(Out.Data);
  WriteBitcodeToFile(Edited, OS, /*ShouldPreserveUseListOrder=*/false,
                     HasSummary ? &Empty : nullptr);
  return Out;
}

std::vector<std::string> symbolsToResolve(BytesView Bitcode) {
  std::vector<std::string> Names;
  auto File = check(lto::InputFile::create({Bitcode.Data, "input"}));
  for (const lto::InputFile::Symbol &Each : File->symbols())
    Names.push_back(Each.getName().str());
  return Names;
}

bool isThinBitcode(BytesView Bitcode) {
  return any_of(check(getBitcodeModuleList({Bitcode.Data, "input"})),
                [](BitcodeModule &Part) { return check(Part.getLTOInfo()).IsThinLTO; });
}

bool isUnifiedBitcode(BytesView Bitcode) {
  return all_of(check(getBitcodeModuleList({Bitcode.Data, "input"})),
                [](BitcodeModule &Part) { return check(Part.getLTOInfo()).UnifiedLTO; });
}

BitcodeInfo inspectBitcode(BytesView Bitcode) {
  MemoryBufferRef Buffer(Bitcode.Data, "input");
  BitcodeInfo Info;
  Info.Modules = check(getBitcodeModuleList(Buffer)).size();
  auto File = check(object::readIRSymtab(Buffer));
  Info.Triple = File.TheReader.getTargetTriple().str();
  Info.Source = File.TheReader.getSourceFileName().str();
  for (const irsymtab::Reader::SymbolRef &Symbol : File.TheReader.symbols())
    if (!Symbol.isGlobal())
      Info.Local.push_back(Symbol.getName().str());
    else if (!Symbol.isFormatSpecific())
      (Symbol.isUndefined() ? Info.Undefined : Info.Defined).push_back(Symbol.getName().str());
    else if (Symbol.isUndefined())
      Info.Intrinsics.push_back(Symbol.getIRName().str());
  return Info;
}

} // namespace graphpm
