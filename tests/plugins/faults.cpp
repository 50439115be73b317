// Passes that go wrong on the function `gcd`, each in its own way.
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"

#include <unistd.h>

using namespace llvm;

namespace {
int recurse(volatile int Depth) { return Depth < 0 ? 0 : recurse(Depth + 1) + Depth; }

struct Fault : PassInfoMixin<Fault> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    if (!F.getName().starts_with("gcd"))
      return PreservedAnalyses::all();
    if (FILE *Tally = getenv("TALLY") ? fopen(getenv("TALLY"), "a") : nullptr)
      fputc('x', Tally), fclose(Tally);
    if (How == "segv")
      *static_cast<volatile int *>(nullptr) = 0;
    if (How == "overflow")
      recurse(0);
    if (How == "fatal")
      report_fatal_error("on purpose");
    while (How == "hang")
      pause();
    F.getEntryBlock().getTerminator()->eraseFromParent();
    return PreservedAnalyses::none();
  }
  void printPipeline(raw_ostream &OS, function_ref<StringRef(StringRef)>) { OS << "fault-" << How; }

  std::string How;
};
} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "faults", "1", [](PassBuilder &Builder) {
            Builder.registerPipelineParsingCallback(
                [](StringRef Name, FunctionPassManager &Passes, auto) {
                  if (!Name.consume_front("fault-"))
                    return false;
                  Passes.addPass(Fault{{}, Name.str()});
                  return true;
                });
          }};
}
