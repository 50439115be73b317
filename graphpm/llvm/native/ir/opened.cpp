// A module that Python has opened outside of any pass. Its handles own it.
#include "handles.h"
#include "module.h"

using namespace llvm;

namespace graphpm {

struct Opened {
  nb::object Owner;  // An IRModule.
  nb::object Keeper; // See graphpm/api/opened.py.
};

void bindOpened(nb::module_ &Py) {
  Py.def("open_module", [](IRModule &Owner, nb::object Keeper) {
    return Owner.with([&](Module &M) {
      auto S = std::make_shared<Session>(M);
      S->Outside = std::make_shared<Opened>(Opened{nb::find(Owner), Keeper});
      Visit Whole = Owner.Passes->python().visit();
      Whole.MAM->getResult<FunctionAnalysisManagerModuleProxy>(M);
      S->open(std::move(Whole));
      return ModuleRef{S};
    });
  });
  Py.def("keeper_of", [](const ModuleRef &M) -> nb::object {
    M.S->requireOpen();
    return M.S->Outside ? M.S->Outside->Keeper : nb::none();
  });

  auto Close = [](const ModuleRef &M, bool Keep) {
    Session &S = *M.S;
    S.requireOpen();
    require(bool(S.Outside), "only what Module.open() gives can be closed");
    std::string Problem;
    try {
      if ((Keep = Keep && S.edited())) {
        S.finish(/*KeepsControlFlow=*/false);
        mendAllCallers(S.M, nullptr);
      }
    } catch (const Misuse &Invalid) {
      Problem = Invalid.what();
    }
    S.close();
    std::exchange(S.Outside, nullptr)->Keeper.attr("close")(Keep, Problem);
  };
  classOf<ModuleRef>()
      .def("close", [=](const ModuleRef &M) { Close(M, true); })
      .def("__enter__",
           [](const ModuleRef &M) {
             require(M.S->isOpenHere() && M.S->Outside,
                     "only what Module.open() gives can be entered");
             return M;
           })
      .def("__exit__", [=](const ModuleRef &M, nb::args Raised) {
        if (M.S->isOpenHere())
          Close(M, Raised.size() && Raised[0].is_none());
      });
}

} // namespace graphpm
