// Watches, their events and crashes, as Python sees them.
#include "handles.h"
#include "parts/context.h"
#include "position.h"
#include "visit.h"

#include "llvm/Demangle/Demangle.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/set.h>

using namespace llvm;

namespace graphpm {
namespace {

/// Good only until the hook that was given it returns, so no user's code ever gets one.
struct EventRef : Event {
  IRModule *Owner;
  Module *M;
};

/// Lets `Host` read the unit through handles, as a pass of its scope could.
void visitUnit(const EventRef &Self, nb::handle Host, Text Reason) {
  Visit Given = Self.Owner->Passes->python().visit();
  Given.Reach.Kind = Self.Where.scope();
  Given.Reach.ReadOnly = Reason;
  Given.HasDebugTypes = false;
  Given.Reach.Functions.insert_range(Self.Where.functions());
  Given.CurrentLoop = const_cast<Loop *>(Self.Where.L);
  callingPython(*Self.Owner, *Self.M, Host)("", std::move(Given));
}

/// A stand-in is no definition.
Function *definedFunction(const EventRef &Self, Text Name) {
  Function *F = Self.M->getFunction(Name);
  return F && !F->isDeclaration() && !isStandIn(*F) ? F : nullptr;
}

std::string definition(const EventRef &Self, Text Name) {
  std::string Printed;
  raw_string_ostream OS(Printed);
  if (Function *F = definedFunction(Self, Name))
    F->print(OS);
  return Printed;
}

} // namespace

void callPython(Watch *Asked, IRModule &Owner, Module &M, nb::handle Hook) {
  if (Asked)
    Asked->Hook = [&Owner, &M, Hook](const Event &What) -> std::optional<std::string> {
      nb::gil_scoped_acquire Gil;
      try {
        return nb::cast<std::optional<std::string>>(Hook(EventRef{What, &Owner, &M}));
      } catch (const nb::python_error &) {
        return std::nullopt;
      }
    };
}

void bindEvents(nb::module_ &Py) {
  using Self = const EventRef &;
  using NoGil = nb::call_guard<nb::gil_scoped_release>;
  nb::class_<EventRef>(Py, "Event")
      .def_prop_ro("kind", [](Self E) { return E.Kind; })
      .def_prop_ro("text", [](Self E) { return E.Text.str(); })
      .def_prop_ro("name", [](Self E) { return E.Name.str(); })
      .def_prop_ro("index", [](Self E) { return E.Index; })
      .def_prop_ro("adaptor", [](Self E) { return E.Adaptor; })
      .def_prop_ro("flag", [](Self E) { return E.Flag; })
      .def_prop_ro("scope", [](Self E) { return E.Where.scope(); })
      .def_prop_ro("unit", [](Self E) { return E.Where.name(); })
      .def_prop_ro("size", [](Self E) { return E.Where.size(); })
      .def_prop_ro("functions",
                   [](Self E) {
                     std::vector<std::string> Names;
                     for (Function *F : E.Where.functions())
                       Names.push_back(F->getName().str());
                     return Names;
                   })
      .def("has_any", [](Self E, const NameSet &Names) { return E.Where.hasAny(Names); })
      .def(
          "print", [](Self E, const NameSet &Names) { return E.Where.text(Names); }, NoGil())
      .def(
          "print_module", [](Self E, const NameSet &Names) { return IRUnit(*E.M).text(Names); },
          NoGil())
      .def("print_definition", definition, NoGil())
      .def("defines", [](Self E, Text Name) { return definedFunction(E, Name) != nullptr; })
      .def(
          "fault", [](Self E) { return E.Where.fault(); }, NoGil())
      .def("visit", visitUnit);

  nb::class_<Watch>(Py, "Watch")
      .def(nb::init<>())
      .def_rw("passes", &Watch::Passes)
      .def_rw("analyses", &Watch::Analyses)
      .def_rw("functions", &Watch::Functions)
      .def_rw("everywhere", &Watch::Everywhere)
      .def_rw("inlined", &Watch::Inlined)
      .def_ro("before_failure", &Watch::BeforeFailure, nb::rv_policy::copy)
      .def_ro("hook_seconds", &Watch::HookSeconds)
      .def_ro("hook_cpu_seconds", &Watch::HookCpuSeconds)
      .def_rw("detail", &Watch::Detail)
      .def_rw("remarks", &Watch::Remarks)
      .def_rw("record_remarks", &Watch::RecordRemarks, nb::arg().none())
      .def_rw("hotness", &Watch::Hotness, nb::arg().none())
      .def_ro("recorded", &Watch::Recorded)
      .def_prop_ro("seconds", [](const Watch &Asked) {
        nb::dict Seconds;
        for (auto &Entry : Asked.Seconds)
          Seconds[nb::cast(Entry.first().str())] = Entry.second;
        return Seconds;
      });

  Py.attr("POSITION_BYTES") = PositionBytes;
  Py.def("share_position", sharePosition);
  Py.def("position", position);
  Py.def("demangle", [](Text Name) { return demangle(Name); });
  Py.def("guarded", [](nb::callable Action, nb::handle Handler) {
    struct Restore {
      ~Restore() { catchCrashes(std::move(Outer)); }
      CrashHandler Outer;
    } Guard{catchCrashes([Handler](int Signal) {
      nb::gil_scoped_acquire Gil;
      try {
        Handler(Signal);
      } catch (nb::python_error &Problem) {
        Problem.discard_as_unraisable("reporting a crash");
      }
    })};
    return Action();
  });
}

} // namespace graphpm
