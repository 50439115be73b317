#include "size_levels.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

namespace graphpm::compat {
namespace {

struct OptimizeForSize : PassInfoMixin<OptimizeForSize> {
  bool AtAnyCost;

  PreservedAnalyses run(Function &F, FunctionAnalysisManager &) {
    AttributeList Before = F.getAttributes();
    if (!F.hasOptNone() && !F.hasFnAttribute(Attribute::OptimizeForDebugging)) {
      F.addFnAttr(Attribute::OptimizeForSize);
      if (AtAnyCost)
        F.addFnAttr(Attribute::MinSize);
    }
    // The target's costs depend on these attributes, so no analysis is known to hold.
    return F.getAttributes() == Before ? PreservedAnalyses::all() : PreservedAnalyses::none();
  }

  void printPipeline(raw_ostream &OS, function_ref<StringRef(StringRef)>) {
    OS << name() << (AtAnyCost ? "<z>" : "<s>");
  }
  static StringRef name() { return "optimize-for-size"; }
};

} // namespace

void registerOptimizeForSize(PassBuilder &Builder) {
  Builder.registerPipelineParsingCallback(
      [](StringRef Name, FunctionPassManager &To, ArrayRef<PassBuilder::PipelineElement>) {
        bool IsOurs = Name == "optimize-for-size<s>" || Name == "optimize-for-size<z>";
        if (IsOurs)
          To.addPass(OptimizeForSize{{}, Name.ends_with("<z>")});
        return IsOurs;
      });
}

std::string withKnownLevels(StringRef Given) {
  std::string Text = Given.str();
  if (LLVM_VERSION_MAJOR < 23)
    return Text;
  auto ReplaceAll = [&](StringRef Passes, StringRef First) {
    Regex Sized(("(^|[,(])(" + Passes + ")<([^<>]*;)?O([sz])([;>])").str());
    while (Sized.match(Text))
      Text = Sized.sub(("\\1" + First + ",\\2<\\3O2\\5").str(), Text);
  };
  ReplaceAll("default|lto|thinlto|lto-pre-link|thinlto-pre-link|fatlto-pre-link",
             "function(optimize-for-size<\\4>)");
  ReplaceAll("function-simplification", "optimize-for-size<\\4>");
  return Text;
}

std::optional<OptimizationLevel> levelNamed(StringRef Name) {
  return StringSwitch<std::optional<OptimizationLevel>>(Name)
      .Case("O0", OptimizationLevel::O0)
      .Case("O1", OptimizationLevel::O1)
      .Case("O2", OptimizationLevel::O2)
      .Case("O3", OptimizationLevel::O3)
#if LLVM_VERSION_MAJOR < 23
      .Case("Os", OptimizationLevel::Os)
      .Case("Oz", OptimizationLevel::Oz)
#endif
      .Default(std::nullopt);
}

} // namespace graphpm::compat
