#include "opt_options.h"

#include "compat/api.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Analysis/AliasAnalysis.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Bitcode/BitcodeWriterPass.h"
#include "llvm/IR/Module.h"
#include "llvm/Target/TargetMachine.h"
#include "llvm/Transforms/IPO/ThinLTOBitcodeWriter.h"

using namespace llvm;

namespace graphpm {

void tuneAsOpt(PipelineTuningOptions &Tuning, const OptionList &Options) {
  Tuning.LoopUnrolling &= !valueOf(Options, "disable-loop-unrolling");
  Tuning.LoopFusion |= bool(valueOf(Options, "enable-loopfusion"));
  Tuning.UnifiedLTO |= bool(valueOf(Options, "unified-lto"));
}

std::optional<PGOOptions> profileAsOpt(const OptionList &Options) {
  auto Text = [&](StringRef Name) { return valueOf(Options, Name).value_or(""); };
  auto Action = StringSwitch<PGOOptions::PGOAction>(Text("pgo-kind"))
                    .Case("pgo-instr-gen-pipeline", PGOOptions::IRInstr)
                    .Case("pgo-instr-use-pipeline", PGOOptions::IRUse)
                    .Case("pgo-sample-use-pipeline", PGOOptions::SampleUse)
                    .Default(PGOOptions::NoAction);
  auto Second = StringSwitch<PGOOptions::CSPGOAction>(Text("cspgo-kind"))
                    .Case("cspgo-instr-gen-pipeline", PGOOptions::CSIRInstr)
                    .Case("cspgo-instr-use-pipeline", PGOOptions::CSIRUse)
                    .Default(PGOOptions::NoCSAction);
  auto Cold = StringSwitch<PGOOptions::ColdFuncOpt>(Text("pgo-cold-func-opt"))
                  .Case("optsize", PGOOptions::ColdFuncOpt::OptSize)
                  .Case("minsize", PGOOptions::ColdFuncOpt::MinSize)
                  .Case("optnone", PGOOptions::ColdFuncOpt::OptNone)
                  .Default(PGOOptions::ColdFuncOpt::Default);
  bool Lines = bool(valueOf(Options, "debug-info-for-profiling"));
  bool Probes = bool(valueOf(Options, "pseudo-probe-for-profiling"));
  std::string Memory = Text("memory-profile-file");
  if (!Action && !Second && !Lines && !Probes && Memory.empty())
    return std::nullopt;
  return PGOOptions(Text("profile-file"), Text("cs-profilegen-file"),
                    Text("profile-remapping-file"), Memory, Action, Second, Cold, Lines, Probes);
}

void registerAnalysesAsOpt(PassBuilder &Builder, FunctionAnalysisManager &FAM,
                           const TargetMachine *TM, const OptionList &Options) {
  if (auto Text = valueOf(Options, "aa-pipeline")) {
    AAManager Aliases;
    check(Builder.parseAAPipeline(Aliases, *Text));
    FAM.registerPass([&] { return std::move(Aliases); });
  }

  VectorLibrary Vectors = TM ? TM->Options.VecLib : VectorLibrary::NoLibrary;
  TargetLibraryInfoImpl Library(TM ? TM->getTargetTriple() : Triple(), Vectors);
  bool Usual = Vectors == VectorLibrary::NoLibrary;
  for (auto &[Name, Value] : Options) {
    if (Name != "disable-builtin" && Name != "enable-builtin")
      continue;
    LibFunc Function;
    if (!Library.getLibFunc(Value, Function))
      throw Failure("LLVM's option -" + Name + " knows no library function '" + Value + "'");
    Name == "enable-builtin" ? Library.setAvailable(Function) : Library.setUnavailable(Function);
    Usual = false;
  }
  if (valueOf(Options, "disable-simplify-libcalls"))
    Library.disableAllFunctions(), Usual = false;
  if (!Usual)
    FAM.registerPass([&] { return TargetLibraryAnalysis(Library); });
}

void DebugInfoChecks::attach(PassInstrumentationCallbacks &Callbacks, ModuleAnalysisManager &MAM) {
  bool Synthetic = bool(valueOf(Options, "debugify-each"));
  if (!Synthetic && !valueOf(Options, "verify-each-debuginfo-preserve"))
    return;
  Each.setDIStatsMap(Statistics);
  Each.setDebugInfoBeforePass(Before);
  Each.setDebugifyMode(Synthetic ? DebugifyMode::SyntheticDebugInfo
                                 : DebugifyMode::OriginalDebugInfo);
  Each.registerCallbacks(Callbacks, MAM);
}

void DebugInfoChecks::addFirst(ModulePassManager &Passes) {
  if (valueOf(Options, "enable-debugify"))
    Passes.addPass(NewPMDebugifyPass());
  if (valueOf(Options, "verify-debuginfo-preserve"))
    Passes.addPass(NewPMDebugifyPass(DebugifyMode::OriginalDebugInfo, "", &Before));
}

void DebugInfoChecks::addLast(ModulePassManager &Passes) {
  if (valueOf(Options, "enable-debugify"))
    Passes.addPass(NewPMCheckDebugifyPass(false, "", &Statistics));
  if (valueOf(Options, "verify-debuginfo-preserve"))
    Passes.addPass(
        NewPMCheckDebugifyPass(false, "", nullptr, DebugifyMode::OriginalDebugInfo, &Before));
}

Bytes writeForLTO(Module &M, const OptionList &Options) {
  auto Has = [&](StringRef Name) { return bool(valueOf(Options, Name)); };
  LoopAnalysisManager LAM;
  FunctionAnalysisManager FAM;
  CGSCCAnalysisManager CGAM;
  ModuleAnalysisManager MAM;
  PassBuilder Builder;
  Builder.registerModuleAnalyses(MAM);
  Builder.registerFunctionAnalyses(FAM);
  Builder.crossRegisterProxies(LAM, FAM, CGAM, MAM);
  Bytes Out;
  raw_string_ostream OS(Out.Data);
  if (Has("thinlto-bc") || Has("module-summary"))
    compat::assignGUIDs(M);
  if (Has("thinlto-bc"))
    ThinLTOBitcodeWriterPass(OS, nullptr, /*ShouldPreserveUseListOrder=*/true).run(M, MAM);
  else
    BitcodeWriterPass(OS, true, Has("module-summary"), Has("module-hash")).run(M, MAM);
  return Out;
}

} // namespace graphpm
