#include "control_flow.h"

#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

namespace graphpm {
namespace {

using Elements = ArrayRef<PassBuilder::PipelineElement>;

std::string textOf(Elements All) {
  std::string Text;
  for (auto &Element : All) {
    Text += (Text.empty() ? "" : ",") + Element.Name.str();
    if (!Element.InnerPipeline.empty())
      Text += "(" + textOf(Element.InnerPipeline) + ")";
  }
  return Text;
}

template <typename Unit>
bool parse(PassBuilder &Builder, Origins &Guards, StringRef Name, PassManager<Unit> &To,
           Elements Inner) {
  constexpr bool OfModule = std::is_same_v<Unit, Module>;
  StringRef Count = Name;
  Fixpoint<Unit> Repeat;
  bool Repeats = Count.consume_front("fixpoint<") && Count.consume_back(">") &&
                 !Count.getAsInteger(10, Repeat.Limit);
  bool Guarded = Name.starts_with("only<") || (OfModule && Name.starts_with("when<"));
  if (!Repeats && !Guarded)
    return false;
  if (Inner.empty()) // LLVM is asking at which scope a pipeline that starts so belongs.
    return true;
  if (Error Problem = Builder.parsePassPipeline(
          Repeat.Passes, (OfModule ? "module(" : "function(") + textOf(Inner) + ")"))
    throw Failure(toString(std::move(Problem)));
  if (Repeats) {
    To.addPass(std::move(Repeat));
    return true;
  }
  std::string Guard = Name.str();
  if (Name.starts_with("when<")) // Two alike must be told apart, as each is decided afresh.
    Guard.insert(Guard.size() - 1, ";" + std::to_string(Guards.size()));
  for (const void *Pass : passesOf(Repeat.Passes))
    Guards[Pass] = Guard + (Guards[Pass].empty() ? "" : "," + Guards[Pass]);
  To.addPass(std::move(Repeat.Passes));
  return true;
}

} // namespace

void registerControlFlow(PassBuilder &Builder, Origins &Guards) {
  Builder.registerPipelineParsingCallback(
      [&](StringRef Name, ModulePassManager &To, Elements Inner) {
        return parse(Builder, Guards, Name, To, Inner);
      });
  Builder.registerPipelineParsingCallback(
      [&](StringRef Name, FunctionPassManager &To, Elements Inner) {
        return parse(Builder, Guards, Name, To, Inner);
      });
}

} // namespace graphpm
