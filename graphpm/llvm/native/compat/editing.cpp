#include "editing.h"

#include "pass_models.h"
#include "passes/control_flow.h"

#include "llvm/Passes/PassBuilder.h"

using namespace llvm;

namespace graphpm {
namespace {

template <typename Manager, typename Pass> void append(Manager &To, Pass &Given) {
  To.Passes.push_back(std::move(Given));
}

template <typename Pass> void append(LoopPassManager &To, Pass &Given) {
  constexpr bool OfNest =
      std::is_same_v<Pass, std::unique_ptr<LoopPassManager::LoopNestPassConceptT>>;
  To.IsLoopNestPass.push_back(OfNest);
  if constexpr (OfNest)
    To.LoopNestPasses.push_back(std::move(Given));
  else
    To.LoopPasses.push_back(std::move(Given));
}

template <typename Manager, typename Action> void forEach(Manager &Passes, Action Act) {
  for (auto &Pass : Passes.Passes)
    Act(Pass);
}

template <typename Action> void forEach(LoopPassManager &Manager, Action Act) {
  unsigned Loops = 0, Nests = 0;
  for (unsigned I = 0; I != Manager.IsLoopNestPass.size(); ++I)
    Manager.IsLoopNestPass[I] ? Act(Manager.LoopNestPasses[Nests++])
                              : Act(Manager.LoopPasses[Loops++]);
}

/// Each `edit` returns whether anything is left.
struct Editor {
  template <typename Manager> bool editAll(Manager &Passes) {
    Manager Result;
    forEach(Passes, [&](auto &Pass) {
      std::string Text = printPass(*Pass, *Builder.getPassInstrumentationCallbacks());
      bool Named =
          StringRef(Text).take_front(Text.find_first_of("<(")) == Edit.Name || Text == Edit.Name;
      bool Matches = Named && (Seen++ == Edit.Occurrence || Edit.Occurrence < 0);
      std::string Guard = Guards.count(Pass.get()) ? Guards[Pass.get()] : "";
      Matched |= Matches;
      if (Matches && Edit.Action != "after")
        insert(Result, Guard);
      if (!(Matches && Edit.Action == "replace") && edit(*Pass))
        append(Result, Pass);
      else
        Dropped.emplace_back(std::move(Pass)); // So that no new pass gets its address.
      if (Matches && Edit.Action == "after")
        insert(Result, Guard);
    });
    Passes = std::move(Result);
    return !Passes.isEmpty();
  }

  template <typename Manager> void insert(Manager &To, const std::string &Guard) {
    Manager New;
    if (Error Problem =
            Edit.Text.empty() ? Error::success() : Builder.parsePassPipeline(New, Edit.Text))
      throw Failure("at " + Edit.Name + ": " + toString(std::move(Problem)));
    forEach(New, [&](auto &Pass) {
      if (!Guard.empty())
        Guards[Pass.get()] = Guard + (Guards[Pass.get()].empty() ? "" : "," + Guards[Pass.get()]);
      append(To, Pass);
    });
  }

  /// An adaptor holds either a manager or a single pass, which is then put in one.
  template <typename Manager, typename Unit, typename AM, typename... Args>
  bool editBody(Held<Unit, AM, Args...> &Body) {
    if (!as<Manager>(*Body)) {
      if (printPass(*Body, *Builder.getPassInstrumentationCallbacks()).find(Edit.Name) != 0)
        return edit(*Body);
      Manager Single;
      append(Single, Body);
      Body = std::make_unique<detail::PassModel<Unit, Manager, AM, Args...>>(std::move(Single));
    }
    return editAll(*as<Manager>(*Body));
  }

  bool edit(ModuleConcept &Pass) {
    if (auto *Adaptor = as<ModuleToFunctionPassAdaptor>(Pass))
      return editBody<FunctionPassManager>(Adaptor->Pass);
    if (auto *Adaptor = as<ModuleToPostOrderCGSCCPassAdaptor>(Pass))
      return editBody<CGSCCPassManager>(Adaptor->Pass);
    if (auto *Conditional = as<CoroConditionalWrapper>(Pass))
      return editAll(Conditional->PM);
    if (auto *Repeat = as<Fixpoint<Module>>(Pass))
      return editAll(Repeat->Passes);
    if (auto *Wrapper = as<ModuleInlinerWrapperPass>(Pass))
      editAll(Wrapper->MPM), editAll(Wrapper->PM), editAll(Wrapper->AfterCGMPM);
    return true;
  }

  bool edit(SCCConcept &Pass) {
    if (auto *Adaptor = as<CGSCCToFunctionPassAdaptor>(Pass))
      return editBody<FunctionPassManager>(Adaptor->Pass);
    auto *Repeat = as<DevirtSCCRepeatedPass>(Pass);
    return !Repeat || editBody<CGSCCPassManager>(Repeat->Pass);
  }

  bool edit(FunctionConcept &Pass) {
    if (auto *Repeat = as<Fixpoint<Function>>(Pass))
      return editAll(Repeat->Passes);
    auto *Adaptor = as<FunctionToLoopPassAdaptor>(Pass);
    if (!Adaptor)
      return true;
    bool Left = editBody<LoopPassManager>(Adaptor->Pass);
    if (auto *Body = as<LoopPassManager>(*Adaptor->Pass))
      const_cast<bool &>(Adaptor->LoopNestMode) &= !Body->getNumLoopPasses();
    return Left;
  }

  template <typename Unit>
  bool edit(Concept<Unit, LoopAnalysisManager, LoopStandardAnalysisResults &, LPMUpdater &> &) {
    return true;
  }

  const PipelineEdit &Edit;
  PassBuilder &Builder;
  Origins &Guards;
  std::vector<std::shared_ptr<void>> &Dropped;
  int Seen = 0;
  bool Matched = false;
};

} // namespace

void applyEdit(const PipelineEdit &Edit, ModulePassManager &Passes, PassBuilder &Builder,
               Origins &Guards, std::vector<std::shared_ptr<void>> &Dropped) {
  Editor Walk{Edit, Builder, Guards, Dropped};
  Walk.editAll(Passes);
  if (!Walk.Matched)
    throw Failure("it has " + (Walk.Seen ? "only " + std::to_string(Walk.Seen) + " of" : "no") +
                  " '" + Edit.Name + "' to edit");
}

} // namespace graphpm
