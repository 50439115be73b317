// The options that belong to the `opt` program, and not to libLLVM. graphpm/llvm/options.py lists
// them. Each function here looks for those that concern it.
#pragma once

#include "support.h"
#include "turn.h"

#include "llvm/Passes/PassBuilder.h"
#include "llvm/Transforms/Utils/Debugify.h"

namespace graphpm {

void tuneAsOpt(llvm::PipelineTuningOptions &Tuning, const OptionList &Options);
std::optional<llvm::PGOOptions> profileAsOpt(const OptionList &Options);

/// Alias analysis and the library's functions. This must come before LLVM registers its defaults.
void registerAnalysesAsOpt(llvm::PassBuilder &Builder, llvm::FunctionAnalysisManager &FAM,
                           const llvm::TargetMachine *TM, const OptionList &Options);

/// -debugify-each and its kin, which check that passes keep debug info.
class DebugInfoChecks {
public:
  explicit DebugInfoChecks(const OptionList &Options) : Options(Options) {}
  void attach(llvm::PassInstrumentationCallbacks &Callbacks, llvm::ModuleAnalysisManager &MAM);
  void addFirst(llvm::ModulePassManager &Passes);
  void addLast(llvm::ModulePassManager &Passes);

private:
  OptionList Options;
  llvm::DebugifyEachInstrumentation Each;
  DebugifyStatsMap Statistics;
  DebugInfoPerPass Before;
};

/// Bitcode with a summary or a hash: -module-summary, -module-hash and -thinlto-bc.
Bytes writeForLTO(llvm::Module &M, const OptionList &Options);

} // namespace graphpm
