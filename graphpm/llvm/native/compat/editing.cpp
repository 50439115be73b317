#include "editing.h"

#include "pass_models.h"
#include "passes/control_flow.h"
#include "size_levels.h"

#include "llvm/Passes/PassBuilder.h"

#include <variant>

using namespace llvm;

namespace graphpm {
namespace {

using OfLoop = std::unique_ptr<LoopPassManager::LoopPassConceptT>;
using OfNest = std::unique_ptr<LoopPassManager::LoopNestPassConceptT>;

/// Where each pass is held, in the order of `PassTree`. The adaptors that the inliner's wrapper
/// makes only as it runs are described, and are held nowhere.
struct Holders {
  using Holder =
      std::variant<std::monostate, std::unique_ptr<ModuleConcept> *, std::unique_ptr<SCCConcept> *,
                   std::unique_ptr<FunctionConcept> *, OfLoop *, OfNest *>;

  explicit Holders(ModulePassManager &Passes) { addAll(Passes); }

  template <typename Erased> void add(std::unique_ptr<Erased> &Pass) {
    All.push_back(&Pass);
    Addresses.push_back(Pass.get());
    descend(*Pass);
  }

  void addUnheld() { All.emplace_back(), Addresses.push_back(nullptr); }

  template <typename Manager> void addAll(Manager &Passes) {
    for (auto &Pass : Passes.Passes)
      add(Pass);
  }

  void addAll(LoopPassManager &Manager) {
    unsigned Loops = 0, Nests = 0;
    for (unsigned I = 0; I != Manager.IsLoopNestPass.size(); ++I)
      Manager.IsLoopNestPass[I] ? add(Manager.LoopNestPasses[Nests++])
                                : add(Manager.LoopPasses[Loops++]);
  }

  /// An adaptor holds either a manager or a single pass.
  template <typename Manager, typename Erased> void addBody(std::unique_ptr<Erased> &Body) {
    auto *Passes = as<Manager>(*Body);
    Passes ? addAll(*Passes) : add(Body);
  }

  void descend(ModuleConcept &Pass) {
    if (auto *Adaptor = as<ModuleToFunctionPassAdaptor>(Pass))
      addBody<FunctionPassManager>(Adaptor->Pass);
    if (auto *Adaptor = as<ModuleToPostOrderCGSCCPassAdaptor>(Pass))
      addBody<CGSCCPassManager>(Adaptor->Pass);
    if (auto *Conditional = as<CoroConditionalWrapper>(Pass))
      addAll(Conditional->PM);
    if (auto *Repeat = as<Fixpoint<Module>>(Pass))
      addAll(Repeat->Passes);
    if (auto *Wrapper = as<ModuleInlinerWrapperPass>(Pass)) {
      Wrappers[All.size() - 1] = Wrapper;
      addAll(Wrapper->MPM);
      addUnheld();
      if (Wrapper->MaxDevirtIterations)
        addUnheld();
      addAll(Wrapper->PM), addAll(Wrapper->AfterCGMPM);
    }
  }

  void descend(SCCConcept &Pass) {
    if (auto *Adaptor = as<CGSCCToFunctionPassAdaptor>(Pass))
      addBody<FunctionPassManager>(Adaptor->Pass);
    if (auto *Repeat = as<DevirtSCCRepeatedPass>(Pass))
      addBody<CGSCCPassManager>(Repeat->Pass);
  }

  void descend(FunctionConcept &Pass) {
    if (auto *Adaptor = as<FunctionToLoopPassAdaptor>(Pass))
      addBody<LoopPassManager>(Adaptor->Pass);
    if (auto *Repeat = as<Fixpoint<Function>>(Pass))
      addAll(Repeat->Passes);
  }

  template <typename Unit>
  void descend(Concept<Unit, LoopAnalysisManager, LoopStandardAnalysisResults &, LPMUpdater &> &) {}

  std::vector<Holder> All;
  std::vector<const void *> Addresses;
  std::map<unsigned, ModuleInlinerWrapperPass *> Wrappers;
};

template <typename Manager> void moveInto(Manager &To, Holders::Holder From) {
  To.Passes.push_back(std::move(*std::get<typename decltype(To.Passes)::value_type *>(From)));
}

void moveInto(LoopPassManager &To, Holders::Holder From) {
  To.IsLoopNestPass.push_back(std::holds_alternative<OfNest *>(From));
  if (To.IsLoopNestPass.back())
    To.LoopNestPasses.push_back(std::move(*std::get<OfNest *>(From)));
  else
    To.LoopPasses.push_back(std::move(*std::get<OfLoop *>(From)));
}

/// Gives the two names their meaning, for as long as it has sources.
struct Store {
  using Elements = ArrayRef<PassBuilder::PipelineElement>;

  std::optional<std::pair<unsigned, unsigned>> numbers(StringRef Name, StringRef Start) const {
    std::pair<unsigned, unsigned> Found;
    if (Sources.empty() || !Name.consume_front(Start) || Name.consumeInteger(10, Found.first) ||
        !Name.consume_front(".") || Name.consumeInteger(10, Found.second))
      return {};
    return Found;
  }

  template <typename Manager> bool take(StringRef Name, Manager &To) {
    auto Found = numbers(Name, "built<");
    if (Found)
      moveInto(To, Sources.at(Found->first).All.at(Found->second));
    return bool(Found);
  }

  bool wrap(StringRef Name, ModulePassManager &To, Elements Inner, PassBuilder &Builder) {
    auto Found = numbers(Name, "inliner<");
    if (!Found)
      return false;
    ModuleInlinerWrapperPass &Old = *Sources.at(Found->first).Wrappers.at(Found->second);
    ModuleInlinerWrapperPass New(Old.Params, /*MandatoryFirst=*/false, Old.IC, Old.Mode,
                                 Old.MaxDevirtIterations);
    New.PM.Passes.clear(); // It has an inliner of its own.
    size_t Walk = find_if(Inner, [](auto &Each) { return Each.Name == "walk"; }) - Inner.begin();
    check(Builder.parseModulePassPipeline(New.MPM, Inner.take_front(Walk)));
    check(Builder.parseCGSCCPassPipeline(New.PM, Inner[Walk].InnerPipeline));
    check(Builder.parseModulePassPipeline(New.AfterCGMPM, Inner.drop_front(Walk + 1)));
    To.addPass(std::move(New));
    return true;
  }

  std::vector<Holders> Sources;
};

template <typename Manager> void offer(PassBuilder &Builder, std::shared_ptr<Store> Passes) {
  Builder.registerPipelineParsingCallback(
      [Passes](StringRef Name, Manager &To, Store::Elements) { return Passes->take(Name, To); });
}

} // namespace

ModulePassManager arrange(const Arrangement &Wanted, std::vector<ModulePassManager> Sources,
                          PassBuilder &Builder, Origins &Points, Origins &Guards) {
  ModulePassManager Result;
  if (!Wanted.Text) {
    for (ModulePassManager &Source : Sources)
      Result.addPass(std::move(Source));
    return Result;
  }
  auto Passes = std::make_shared<Store>();
  for (ModulePassManager &Source : Sources)
    Passes->Sources.emplace_back(Source);
  offer<ModulePassManager>(Builder, Passes);
  offer<CGSCCPassManager>(Builder, Passes);
  offer<FunctionPassManager>(Builder, Passes);
  offer<LoopPassManager>(Builder, Passes);
  Builder.registerPipelineParsingCallback(
      [Passes, &Builder](StringRef Name, ModulePassManager &To, Store::Elements Inner) {
        return Passes->wrap(Name, To, Inner, Builder);
      });
  // Inside an adaptor, as LLVM would build the first pass once more just to learn its scope.
  if (!Wanted.Text->empty())
    check(
        Builder.parsePassPipeline(Result, compat::withKnownLevels("module(" + *Wanted.Text + ")")));
  Passes->Sources.clear();

  Points.clear(), Guards.clear();
  Holders Made(Result);
  if (Made.Addresses.size() != Wanted.Labels.size())
    throw Failure("the edited pipeline has not come out as it was arranged");
  for (auto [Address, Labels] : zip(Made.Addresses, Wanted.Labels)) {
    if (!Labels.first.empty())
      Points[Address] = Labels.first;
    if (!Labels.second.empty())
      Guards[Address] = Labels.second;
  }
  return Result;
}

} // namespace graphpm
