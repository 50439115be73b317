#include "visit.h"

#include "handles.h"
#include "passes/builtins.h"
#include "summary/skeleton.h"

#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/Dominators.h"
#include "llvm/Support/SaveAndRestore.h"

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
    Narrow.IsMap = false; // A function analysis is shared with passes.
    Narrow.Functions.clear();
    Narrow.Functions.insert(&**F);
  }
  SaveAndRestore Wide(Self.now().Reach, Narrow);
  return Action();
}

/// Calls `Action` as a program analysis's map, on one function or variable.
nb::object mapSymbol(VisitRef &Self, Text Reason, const GlobalRef &G, nb::callable Action) {
  Scope Narrow{"function", {}, Reason, /*IsMap=*/true};
  if (auto *F = dyn_cast<Function>(&*G))
    Narrow.Functions.insert(F);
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
      .def_prop_ro("question",
                   [](VisitRef &V) -> nb::object {
                     auto [Call, Cost, Threshold, Advised, Id] = V.now().Question;
                     if (!Call)
                       return nb::none();
                     return nb::make_tuple(wrap(V.S, Call), Cost, Threshold, Advised, Id);
                   })
      .def("read_only", readOnly, nb::arg(), nb::arg().none(), nb::arg())
      .def("map", mapSymbol)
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

  // In the middle of inlining, LLVM's own analyses of the caller are out of date.
  Py.def("loop_depth", [](const InstructionRef &I) {
    DominatorTree Tree(*I->getFunction());
    return LoopInfo(Tree).getLoopDepth(I->getParent());
  });
  Py.def("is_string_literal", [](const GlobalRef &G) { return isPlainString(*G); });
  Py.def("instruction_count", [](const FunctionRef &F) { return F->getInstructionCount(); });
  Py.def("link_builtins", [](const ModuleRef &M, BytesView Library, Text Name) {
    M.S->editModule("link a library");
    M.S->Now.FAM->clear(); // The linker replaces functions.
    linkBuiltins(*M, Library, Name);
  });
}

/// Calls `Own`, and has `graphpm/llvm/misuse.py` explain arguments of the wrong kind or number.
nb::object explaining(nb::handle Own, Text Name, const nb::tuple &Given, const nb::dict &Named) {
  if (PyObject *Result = PyObject_Call(Own.ptr(), Given.ptr(), Named.ptr()))
    return nb::steal(Result);
  nb::python_error Problem;
  if (Problem.matches(PyExc_TypeError))
    nb::module_::import_("graphpm.llvm.misuse")
        .attr("explain")(Problem.value(), Name, Given, Named);
  throw Problem;
}

/// Of a class or a module. Getters take no arguments, so reading costs nothing more.
void explainMisuse(nb::handle Home, Text Prefix) {
  auto Property = nb::module_::import_("builtins").attr("property");
  for (auto [Key, Member] : nb::cast<nb::dict>(Home.attr("__dict__").attr("copy")())) {
    std::string Short = nb::cast<std::string>(Key), Name = Prefix + Short;
    StringRef Kind = Py_TYPE(Member.ptr())->tp_name;
    auto Method = [&](nb::handle Own) {
      return nb::cpp_function(
          [Own = Own.inc_ref(), Name](nb::handle Self, nb::args Given, nb::kwargs Named) {
            return explaining(Own, Name, nb::tuple(nb::make_tuple(Self) + Given), Named);
          },
          nb::is_method(), nb::name(Short.c_str()));
    };
    if (nb::handle Own = Member; Kind.ends_with("nb_func"))
      Home.attr(Key) = nb::cpp_function(
          [Own = Own.inc_ref(), Name](nb::args Given, nb::kwargs Named) {
            return explaining(Own, Name, Given, Named);
          },
          nb::name(Short.c_str()));
    else if (Kind.ends_with("nb_method") && Name != "Operands.__getitem__" &&
             (Short[0] != '_' || StringRef(Short).ends_with("item__") || Short == "__contains__"))
      Home.attr(Key) = Method(Member);
    else if (Kind == "property" && !Member.attr("fset").is_none())
      Home.attr(Key) = Property(Member.attr("fget"), Method(Member.attr("fset")));
  }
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
  bindTypes(Classes);
  bindValues(Classes);
  bindConstants(Classes);
  bindAttributes(Classes);
  bindMetadata(Classes);
  bindCode(Classes);
  bindDetails();
  bindGlobals(Classes);
  bindSymbols();
  bindDebugInfo();
  bindUtilities();
  bindDemote();
  bindOutline();
  bindBuilder(Classes);
  bindOpened(Py);
  bindJIT(Py);
  for (auto [Name, Class] : nb::dict(Classes.attr("__dict__")))
    if (Class.is_type())
      explainMisuse(Class, nb::cast<std::string>(Name) + ".");
  nb::module_ Queries = nb::steal<nb::module_>(PyModule_New("graphpm.llvm._native"));
  bindAnalyses(Queries);
  bindEvolution(Queries);
  bindLoopCopy(Queries);
  explainMisuse(Queries, "");
  for (auto [Name, Query] : nb::dict(Queries.attr("__dict__")))
    if (PyCallable_Check(Query.ptr()))
      Py.attr(Name) = Query;
  bindVisit(Py);
}

} // namespace graphpm
