#include "visit.h"

#include "handles.h"
#include "passes/builtins.h"

#include "llvm/Support/SaveAndRestore.h"

#include <nanobind/stl/pair.h>

using namespace llvm;

namespace graphpm {
namespace {

/// What graphpm's own Python, and never a user's, can do during a visit.
struct VisitRef {
  Visit &now() const { return S->requireOpen(), S->Now; }

  SessionPtr S;
  unsigned Pass;
  Outcome Result;
};

/// Calls `Action` with edits forbidden, and with only `F` in reach if that is given.
nb::object readOnly(VisitRef &Self, Text Reason, const FunctionRef *F, nb::callable Action) {
  Scope Narrow = Self.now().Reach;
  Narrow.ReadOnly = Reason;
  if (F) {
    Self.S->read(**F);
    Narrow.Kind = "function";
    Narrow.Functions.clear();
    Narrow.Functions.insert(&**F);
  }
  SaveAndRestore Wide(Self.now().Reach, Narrow);
  return Action();
}

void bindVisit(nb::module_ &Py) {
  nb::class_<VisitRef>(Py, "Visit")
      .def_ro("index", &VisitRef::Pass)
      .def_prop_ro("module", [](VisitRef &V) { return ModuleRef{V.S}; })
      .def_prop_ro("functions", [](VisitRef &V) { return wrapAll(V.S, V.now().Reach.Functions); })
      .def_prop_ro("loop", [](VisitRef &V) { return describeLoop(V.S, *V.now().CurrentLoop); })
      .def_prop_ro("edited", [](VisitRef &V) { return V.S->edited(); })
      .def("read_only", readOnly, nb::arg(), nb::arg().none(), nb::arg())
      .def("stamps",
           [](VisitRef &V, const FunctionRef &F) {
             toValue(V.S, nb::find(F), nullptr);
             V.S->read(*F);
             V.S->refresh(*F);
             FunctionAnalysisManager &FAM = *V.now().FAM;
             return std::pair(FAM.getResult<ControlFlowStamp>(*F).Number,
                              FAM.getResult<BodyStamp>(*F).Number);
           })
      .def("finish", [](VisitRef &V, bool KeepsControlFlow) {
        V.now();
        V.Result.KeepsControlFlow = KeepsControlFlow;
        V.Result.Edited = V.S->finish(KeepsControlFlow);
        return wrapAll(V.S, V.Result.Edited);
      });

  Py.def("link_builtins", [](const ModuleRef &M, BytesView Library, Text Name) {
    M.S->editModule("link a library");
    M.S->Now.FAM->clear(); // The linker replaces functions.
    linkBuiltins(*M, Library, Name);
  });
}

} // namespace

PythonPasses::Host callingPython(IRModule &Owner, Module &M, nb::handle Host) {
  return [&Owner, &M, Host](const std::string &Text, Visit Given) {
    if (!Owner.Handles)
      Owner.Handles = std::make_shared<Session>(M);
    std::string Problem = "a Python pass failed";
    {
      nb::gil_scoped_acquire Gil;
      Owner.Handles->open(std::move(Given));
      try {
        nb::object Handle = nb::cast(VisitRef{Owner.Handles, Owner.Passes->currentPass(), {}});
        nb::object Changed = Host(Text, Handle);
        if (!Changed.is_none()) {
          Outcome Result = nb::cast<VisitRef &>(Handle).Result;
          Result.Changed = Changed.is(Py_True);
          Owner.Handles->close();
          return Result;
        }
      } catch (const nb::python_error &Escaped) {
        Problem = Escaped.what();
      }
      Owner.Handles->close();
    }
    throw FatalFailure(Problem); // The IR may be half edited, so LLVM must not go on.
  };
}

void bindIR(nb::module_ &Py) {
  translate<Misuse>(nb::module_::import_("graphpm.errors").attr("Error"));
  nb::module_ Classes = nb::steal<nb::module_>(PyModule_New("graphpm.ir"));
  Py.attr("ir") = Classes;
  bindValues(Classes);
  bindAttributes(Classes);
  bindCode(Classes);
  bindGlobals(Classes);
  bindBuilder(Classes);
  bindAnalyses(Py);
  bindVisit(Py);
}

} // namespace graphpm
