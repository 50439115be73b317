#include "codegen.h"

#include "parts/context.h"
#include "position.h"
#include "turn.h"
#include "watch.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Analysis/RuntimeLibcallInfo.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/TargetParser/Host.h"

using namespace llvm;

namespace graphpm {
namespace {

/// Runs after the code of the last function, and before variables and aliases are written.
struct UndefineOpaqueAliases final : ModulePass {
  static inline char ID;
  UndefineOpaqueAliases() : ModulePass(ID) {}
  StringRef getPassName() const override { return "Undefine other shards' aliases"; }
  void getAnalysisUsage(AnalysisUsage &Usage) const override { Usage.setPreservesAll(); }
  bool runOnModule(Module &M) override { return undefineOpaqueAliases(M), false; }
};

} // namespace

std::shared_ptr<TargetMachine> createTargetMachine(const TargetSpec &Spec, const Module *M) {
  Triple TT(Spec.Triple);
  if (TT.getArchName().empty() || TT.getArchName() == "unknown")
    return nullptr;
  std::string Problem;
  const Target *T = TargetRegistry::lookupTarget(TT, Problem);
  if (!T)
    throw Failure("this LLVM has no target for '" + Spec.Triple + "'");
  // LLVM itself only prints a warning, from every thread, and carries on.
  if (!Spec.CPU.empty()) {
    std::unique_ptr<MCSubtargetInfo> Subtarget(T->createMCSubtargetInfo(TT, "", ""));
    if (!Subtarget->isCPUStringValid(Spec.CPU))
      throw Failure("'" + Spec.CPU + "' is not a processor of " + Spec.Triple);
  }

  // lld knows no triple when it does this, so clang passes it -emulated-tls and the like.
  TargetOptions Options =
      codegen::InitTargetOptionsFromCodeGenFlags(Spec.ForLinker ? Triple() : TT);
  Options.MCOptions.SplitDwarfFile = Spec.DwoFile;
  Options.MCOptions.AsmVerbose = true;
  Options.MCOptions.MCUseDwarfDirectory = MCTargetOptions::EnableDwarfDirectory;
  if (Spec.ForLinker)
    Options.FunctionSections = Options.DataSections = Options.EmitAddrsig = true;
  auto Relocation = StringSwitch<std::optional<Reloc::Model>>(Spec.Relocation)
                        .Case("static", Reloc::Static)
                        .Case("pic", Reloc::PIC_)
                        .Case("dynamic-no-pic", Reloc::DynamicNoPIC)
                        .Case("ropi", Reloc::ROPI)
                        .Case("rwpi", Reloc::RWPI)
                        .Case("ropi-rwpi", Reloc::ROPI_RWPI)
                        .Default(std::nullopt);
  std::optional<CodeModel::Model> Model = codegen::getExplicitCodeModel();
  std::optional<uint64_t> Threshold = codegen::getExplicitLargeDataThreshold();
  if (M) {
    if (Options.MCOptions.ABIName.empty())
      Options.MCOptions.ABIName = const_cast<Module *>(M)->getTargetABIFromMD();
    Model = Model ? Model : M->getCodeModel();
    Threshold = Threshold && !Spec.ForLinker ? Threshold : M->getLargeDataThreshold();
  }

  std::shared_ptr<TargetMachine> TM(T->createTargetMachine(
      TT, Spec.CPU, Spec.Features, Options, Relocation, Model, *CodeGenOpt::getLevel(Spec.Level)));
  if (!TM)
    throw Failure("this LLVM cannot generate code for '" + Spec.Triple + "'");
  if (Threshold)
    TM->setLargeDataThreshold(*Threshold);
  return TM;
}

std::pair<Bytes, Bytes> emitCode(Module &M, TargetMachine &TM, bool Assembly,
                                 ArrayRef<std::string> Plugins, Watch *Asked) {
  if (M.getTargetTriple().empty())
    M.setTargetTriple(TM.getTargetTriple());
  if (M.getDataLayoutStr().empty())
    M.setDataLayout(TM.createDataLayout());

  SmallString<0> Code, Dwo;
  {
    raw_svector_ostream Out(Code), DwoOut(Dwo);
    const TargetOptions &Options = TM.Options;
    legacy::PassManager Passes;
    Passes.add(new TargetLibraryInfoWrapperPass(
        TargetLibraryInfoImpl(M.getTargetTriple(), Options.VecLib)));
    Passes.add(new RuntimeLibraryInfoWrapper(M.getTargetTriple(), Options.ExceptionModel,
                                             Options.FloatABIType, Options.EABIVersion,
                                             Options.MCOptions.ABIName, Options.VecLib));
    auto Kind = Assembly ? CodeGenFileType::AssemblyFile : CodeGenFileType::ObjectFile;
    for (const std::string &Path : Plugins)
      if (auto Hook = loadPlugin(Path).PreCodeGenCallback; Hook && Hook(M, TM, Kind, Out))
        return {{std::string(Code)}, {}};
    bool Split = !Options.MCOptions.SplitDwarfFile.empty();
    if (TM.addPassesToEmitFile(Passes, Out, Split ? &DwoOut : nullptr, Kind))
      throw Failure(TM.getTargetTriple().str() + " has no " +
                    (Assembly ? "assembly" : "object file") + " output");
    if (any_of(M.globals(), isPlaceholder))
      Passes.add(new UndefineOpaqueAliases);
    CodeGate Gate(M.getContext(), Asked);
    RemarkScope Remarks(M.getContext(), Asked);
    inPasses(/*CodeGeneration=*/true, [&] { Passes.run(M); });
  }
  return {{std::string(Code)}, {std::string(Dwo)}};
}

std::vector<std::string> targetTriples() {
  std::vector<std::string> Triples;
  for (int Arch = Triple::UnknownArch + 1; Arch <= Triple::LastArchType; ++Arch) {
    Triple TT;
    TT.setArch(Triple::ArchType(Arch));
    std::string Problem;
    const Target *T = TargetRegistry::lookupTarget(TT, Problem);
    if (T && T->hasTargetMachine())
      Triples.push_back(TT.normalize());
  }
  return Triples;
}

TripleParts parseTriple(const std::string &Text) {
  Triple TT(Triple::normalize(Text));
  return {TT.str(), Triple::getArchTypeName(TT.getArch()).str(),
          Triple::getOSTypeName(TT.getOS()).str(),
          Triple::getObjectFormatTypeName(TT.getObjectFormat()).str()};
}

std::string hostTriple() { return sys::getDefaultTargetTriple(); }

} // namespace graphpm
