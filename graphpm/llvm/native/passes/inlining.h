// Lets a Python function decide for LLVM's own inliners.
#pragma once

#include "call_sites.h"
#include "python_passes.h"

namespace llvm {
class PassInstrumentationCallbacks;
}

namespace graphpm {

class InliningPolicy {
public:
  /// From now on, every inliner that runs with `MAM` asks the pass of that text.
  InliningPolicy(PythonPasses &Python, std::string Text, llvm::ModuleAnalysisManager &MAM,
                 llvm::PassInstrumentationCallbacks &Callbacks);

  bool ask(InlineQuestion Question);

  CallSiteIds Sites;

  /// That of the passes which this thread is running. LLVM makes advisors with a plain function.
  static inline thread_local InliningPolicy *Running = nullptr;

private:
  PythonPasses &Python;
  std::string Text;
};

} // namespace graphpm
