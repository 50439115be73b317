// Tells Python of each pass and analysis as it comes, and lets Python veto the optional passes.
#pragma once

#include "support.h"
#include "unit.h"

#include "llvm/ADT/StringMap.h"
#include "llvm/IR/DiagnosticHandler.h"
#include "llvm/IR/OptBisect.h"

#include <chrono>
#include <map>
#include <optional>

namespace llvm {
class PassInstrumentationCallbacks;
}

namespace graphpm {

class Recorder;

using Counts = std::map<std::string, unsigned>;

struct PassRecord {
  unsigned Pass = 0;
  unsigned Runs = 0;
  unsigned Changes = 0, Claims = 0; // See `PassRun` in serialization/trace.py.
  double Seconds = 0;
  /// By what asked for them: the empty string for the pass itself, or another analysis.
  std::map<std::string, Counts> Computed;
  Counts Invalidated;
  Counts Skipped; // By the reason.
  int64_t Growth = 0;
  std::map<std::string, double> AnalysisSeconds; // Less that of the analyses which each asked for.
};

struct Event {
  /// Of a pass: "ask" whether an optional one may run, then "before" and "after" it.
  /// Of an analysis: "computed", "invalidated", or all of a unit's "cleared".
  /// Otherwise "ask-codegen", "remark", or that the function `Text` has been "inlined" into `Name`.
  const char *Kind;
  llvm::StringRef Text; // LLVM's class. Or the unit that is cleared or compiled, or the remark.
  llvm::StringRef Name; // In a pipeline, if it has one there.
  IRUnit Where = {};
  int Index = -1;       // Among the leaves of the pipeline, if it is one.
  bool Adaptor = false; // It holds such leaves.
  bool Flag = false;    // To ask: the unit is `optnone`. After: the pass has changed it.
};

/// What is asked of one run of passes, or of code generation, and what that has found.
struct Watch {
  /// The answer to "ask" is a reason to skip the pass, or empty. If the hook fails, this throws
  /// FatalFailure as soon as that is safe, which is between passes.
  std::string tell(const Event &What);
  void stopIfFailed() const;

  std::function<std::optional<std::string>(const Event &)> Hook;
  bool Passes = false, Analyses = false; // The events that are wanted.
  NameSet Functions;                     // If any: only units that have one of these.
  NameSet Everywhere;                    // The passes that are wanted on other units too.
  NameSet Inlined;                       // The functions whose inlining is wanted.
  bool Detail = false;                   // Measure growth, functions and analyses.
  /// The passes whose remarks are events, as regular expressions: passed, missed and analysis.
  std::array<std::string, 3> Remarks;
  std::optional<std::string> RecordRemarks; // Those to add to `Recorded`. Empty for all.
  std::optional<uint64_t> Hotness;          // The threshold, if remarks are to have theirs.

  llvm::StringMap<double> Seconds;            // By function.
  std::string Recorded;                       // As YAML.
  double HookSeconds = 0, HookCpuSeconds = 0; // The cost of watching.
  std::vector<PassRecord> BeforeFailure;      // What the passes had done, if one has thrown.
  bool Failed = false;
};

/// Turns LLVM's callbacks into events. It also keeps optional passes from `optnone` functions.
class Announcer {
public:
  explicit Announcer(Recorder &Records) : Records(Records) {}
  void attach(llvm::PassInstrumentationCallbacks &Callbacks);

private:
  /// Nothing if graphpm leaves the pass out, so that it is as if it were not there.
  std::optional<Event> describe(const char *Kind, llvm::StringRef Class, IRUnit Where);
  bool ask(llvm::StringRef Class, IRUnit Where);
  void finish(IRUnit Where, bool Changed);
  void analysis(const char *Kind, llvm::StringRef Class, const llvm::Any &IR);
  bool listening() const;

  Recorder &Records;
  llvm::PassInstrumentationCallbacks *Callbacks = nullptr;
  std::vector<std::optional<Event>> Running;
};

/// Watches code generation while it lives. That announces only its optional passes.
class CodeGate : public llvm::OptPassGate {
public:
  CodeGate(llvm::LLVMContext &Context, Watch *Asked);
  ~CodeGate() override;
  bool isEnabled() const override { return true; }
  bool shouldRunPass(llvm::StringRef Pass, llvm::StringRef Unit) const override;

private:
  llvm::LLVMContext &Context;
  Watch *Asked;
  mutable std::string Function;
  mutable std::chrono::steady_clock::time_point Since;
};

/// Has a context's remarks go where they are asked for, while it lives.
class RemarkScope {
public:
  RemarkScope(llvm::LLVMContext &Context, Watch *Asked);
  ~RemarkScope();

private:
  llvm::LLVMContext &Context;
  std::unique_ptr<llvm::DiagnosticHandler> Usual;
  std::optional<llvm::raw_string_ostream> Yaml;
};

} // namespace graphpm
