#include "extension_points.h"

#include "compat/size_levels.h"

#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

namespace graphpm {

template <typename Manager>
void ExtensionPoints::add(const std::string &Point, const std::string &Text, Manager &To) {
  std::vector<const void *> Before = passesOf(To);
  cantFail(Builder.parsePassPipeline(To, compat::withKnownLevels(Text)));
  for (const void *Pass : passesOf(To))
    if (!is_contained(Before, Pass))
      Added[Pass] = Point;
}

ExtensionPoints::ExtensionPoints(PassBuilder &Builder, const Extensions &Given) : Builder(Builder) {
  for (const auto &Extension : Given) {
    const std::string &Point = Extension.first, &Text = Extension.second;
    auto Parsed = [&](auto Kind) {
      using Manager = decltype(Kind);
      Trials.push_back([this, Point, Text] {
        Manager Trial;
        if (Error Problem = this->Builder.parsePassPipeline(Trial, compat::withKnownLevels(Text)))
          throw Failure("at " + Point + ": " + toString(std::move(Problem)));
      });
      return [this, Point, Text](Manager &To, auto...) { add(Point, Text, To); };
    };
    if (Point == "pipeline-start")
      Builder.registerPipelineStartEPCallback(Parsed(ModulePassManager()));
    else if (Point == "pipeline-early-simplification")
      Builder.registerPipelineEarlySimplificationEPCallback(Parsed(ModulePassManager()));
    else if (Point == "peephole")
      Builder.registerPeepholeEPCallback(Parsed(FunctionPassManager()));
    else if (Point == "cgscc-optimizer-late")
      Builder.registerCGSCCOptimizerLateEPCallback(Parsed(CGSCCPassManager()));
    else if (Point == "late-loop-optimizations")
      Builder.registerLateLoopOptimizationsEPCallback(Parsed(LoopPassManager()));
    else if (Point == "loop-optimizer-end")
      Builder.registerLoopOptimizerEndEPCallback(Parsed(LoopPassManager()));
    else if (Point == "scalar-optimizer-late")
      Builder.registerScalarOptimizerLateEPCallback(Parsed(FunctionPassManager()));
    else if (Point == "optimizer-early")
      Builder.registerOptimizerEarlyEPCallback(Parsed(ModulePassManager()));
    else if (Point == "vectorizer-start")
      Builder.registerVectorizerStartEPCallback(Parsed(FunctionPassManager()));
    else if (Point == "vectorizer-end")
      Builder.registerVectorizerEndEPCallback(Parsed(FunctionPassManager()));
    else if (Point == "optimizer-last")
      Builder.registerOptimizerLastEPCallback(Parsed(ModulePassManager()));
    else if (Point == "full-link-time-optimization-early")
      Builder.registerFullLinkTimeOptimizationEarlyEPCallback(Parsed(ModulePassManager()));
    else if (Point == "full-link-time-optimization-last")
      Builder.registerFullLinkTimeOptimizationLastEPCallback(Parsed(ModulePassManager()));
    else
      Parsed(ModulePassManager()), Own.push_back(Extension);
  }
}

void ExtensionPoints::validate() {
  for (auto &Trial : Trials)
    Trial();
}

void ExtensionPoints::invoke(const std::string &Point, ModulePassManager &Passes) {
  for (auto &[Name, Text] : Own)
    if (Name == Point)
      add(Point, Text, Passes);
}

} // namespace graphpm
