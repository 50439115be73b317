// The LLVM passes that stand for Python's, at each scope.
#pragma once

#include "ir/session.h"
#include "stamps.h"

namespace llvm {
class PassBuilder;
}

namespace graphpm {

struct PythonPass {
  std::string Name, Scope;
  bool Required;
  bool IsPolicy = false; // It does nothing where it stands: see inlining.h.
};

struct Outcome {
  bool Changed = false;
  bool KeepsControlFlow = false;
  std::vector<llvm::Function *> Edited;
};

class PythonPasses {
public:
  /// Runs the pass of that text, or throws FatalFailure.
  using Host = std::function<Outcome(const std::string &Text, Visit)>;

  explicit PythonPasses(Recorder &Watcher) : Stamps{Watcher}, Watcher(Watcher) {}

  void attach(std::vector<PythonPass> Declared, llvm::PassBuilder &Builder,
              llvm::ModuleAnalysisManager &MAM, llvm::FunctionAnalysisManager &FAM);

  bool isPolicy(llvm::StringRef Text) const;

  /// A visit to the whole module, unless the caller narrows it.
  Visit visit() const;
  /// For the end of each module pass or adaptor: see effects.h.
  void mendAttributes(llvm::Module &M);
  Outcome run(const std::string &Text, Visit Given, llvm::Module &M);

  Host Current;
  StampLog Stamps;

private:
  Recorder &Watcher;
  std::vector<PythonPass> Passes;
  llvm::ModuleAnalysisManager *MAM = nullptr;
  llvm::FunctionAnalysisManager *FAM = nullptr;
  std::unique_ptr<llvm::Module> Nothing;
  bool MayTrustPointers = true; // Whether a call through a pointer may say what its callee does.
  bool HaveEdited = false;      // Since the attributes were last mended.
};

} // namespace graphpm
