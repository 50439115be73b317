#include "merge.h"

#include "position.h"
#include "shard.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/ModuleSummaryAnalysis.h"
#include "llvm/Analysis/ProfileSummaryInfo.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/LTO/LTO.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"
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
  }
  return Resolutions;
}

} // namespace

std::unique_ptr<IRModule> merge(const std::vector<MergeInput> &Inputs,
                                std::vector<std::string> &Warnings) {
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
      ProfileSummaryInfo Profile(*M);
      ModuleSummaryIndex Index = buildModuleSummaryIndex(*M, nullptr, &Profile);
      Writer.writeModule(*M, /*ShouldPreserveUseListOrder=*/false, &Index);
    }
    Writer.writeSymtab();
    Writer.writeStrtab();
  }
  return {std::string(Buffer.begin(), Buffer.end())};
}

Bytes convertThinBitcode(BytesView Bitcode) {
  LLVMContext Context;
  std::vector<std::unique_ptr<Module>> Parsed;
  std::vector<Module *> Modules;
  for (BitcodeModule &Part : check(getBitcodeModuleList({Bitcode.Data, "input"})))
    Modules.push_back(Parsed.emplace_back(check(Part.parseModule(Context))).get());
  return writeForMerge(Modules);
}

Bytes writeFlags(Module &M) {
  Module Bare("flags", M.getContext());
  Bare.setTargetTriple(M.getTargetTriple());
  Bare.setDataLayout(M.getDataLayout());
  SmallVector<Module::ModuleFlagEntry> Flags;
  M.getModuleFlagsMetadata(Flags);
  for (auto &Flag : Flags)
    if (!isa<MDNode>(Flag.Val))
      Bare.addModuleFlag(Flag.Behavior, Flag.Key->getString(), Flag.Val);
  return writeShard(Bare);
}

std::set<std::string> weakDefinitions(Module &M) {
  std::set<std::string> Weak;
  for (GlobalValue &Global : M.global_values())
    if (!Global.isDeclarationForLinker() && Global.isWeakForLinker() && !Global.hasCommonLinkage())
      Weak.insert(Global.getName().str());
  return Weak;
}

std::set<std::string> dissolveComdats(Module &M) {
  std::set<std::string> Comdats;
  for (GlobalValue &Global : M.global_values()) {
    const Comdat *Group = Global.getComdat();
    bool Visible = !Global.isDeclarationForLinker() && !Global.hasLocalLinkage();
    if (Visible && Group && Group->getSelectionKind() != Comdat::NoDeduplicate)
      Comdats.insert(Group->getName().str());
  }
  for (GlobalObject &Object : M.global_objects())
    if (Object.hasComdat() && Object.getComdat()->getSelectionKind() != Comdat::NoDeduplicate)
      Object.setComdat(nullptr);
  // A constructor's key would put it in a comdat of that name.
  auto Unkeyed = [](Constant *Entry) -> Constant * {
    Constant *Key = Entry->getAggregateElement(2);
    auto *Global = dyn_cast<GlobalValue>(Key->stripPointerCasts());
    if (Global && Global->isDeclarationForLinker())
      return nullptr; // The key lost to another object's definition, and that object runs it.
    return ConstantStruct::get(cast<StructType>(Entry->getType()),
                               {Entry->getAggregateElement(0u), Entry->getAggregateElement(1),
                                Constant::getNullValue(Key->getType())});
  };
  transformGlobalCtors(M, Unkeyed);
  transformGlobalDtors(M, Unkeyed);
  return Comdats;
}

BitcodeInfo inspectBitcode(BytesView Bitcode) {
  MemoryBufferRef Buffer(Bitcode.Data, "input");
  BitcodeInfo Info;
  for (BitcodeModule &Part : check(getBitcodeModuleList(Buffer))) {
    BitcodeLTOInfo Kind = check(Part.getLTOInfo());
    Info.Thin |= Kind.IsThinLTO;
    ++Info.Modules;
  }
  auto File = check(lto::InputFile::create(Buffer));
  Info.Triple = File->getTargetTriple().str();
  for (const lto::InputFile::Symbol &Symbol : File->symbols()) {
    std::string Name = Symbol.getName().str();
    (Symbol.isUndefined() ? Info.Undefined : Info.Defined).push_back(Name);
    if (auto Kind = Symbol.getVisibility(); Kind != GlobalValue::DefaultVisibility)
      Info.Visibility[Name] = Kind == GlobalValue::HiddenVisibility ? "hidden" : "protected";
  }
  return Info;
}

} // namespace graphpm
