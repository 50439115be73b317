// A C++ pass plugin with a pass, an option and an extension point.
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"

using namespace llvm;

static cl::opt<std::string> Greeting("greeting", cl::init("hello"));

namespace {
struct Greet : PassInfoMixin<Greet> {
  PreservedAnalyses run(Function &F, FunctionAnalysisManager &FAM) {
    F.addFnAttr(Greeting, std::to_string(FAM.getResult<LoopAnalysis>(F).getLoopsInPreorder().size()));
    outs() << Greeting << " " << F.getName() << "\n";
    return PreservedAnalyses::all();
  }
};
} // namespace

extern "C" PassPluginLibraryInfo llvmGetPassPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "greet", "1", [](PassBuilder &Builder) {
            Builder.registerPipelineParsingCallback(
                [](StringRef Name, FunctionPassManager &Passes, auto) {
                  if (Name == "greet")
                    Passes.addPass(Greet());
                  return Name == "greet";
                });
            Builder.registerVectorizerStartEPCallback(
                [](FunctionPassManager &Passes, auto) { Passes.addPass(Greet()); });
            Builder.registerFullLinkTimeOptimizationLastEPCallback([](auto &Passes, auto) {
              Passes.addPass(createModuleToFunctionPassAdaptor(Greet()));
            });
          }};
}
