// The part of the bridge that regions need; `_native.pyi` documents it.
#include "regions/bindings.h"

#include "casters.h"
#include "compat/numbering.h"
#include "position.h"
#include "regions/audit.h"
#include "regions/region.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

namespace nb = nanobind;

namespace graphpm {
namespace {

using Names = std::vector<std::string>;
using Indices = std::vector<unsigned>;
using PipelineFields = std::tuple<bool, bool, bool>;
using InputFields = std::tuple<uint64_t, bool, Renames, Names>;

Anticipated anticipated(const PipelineFields &Fields) {
  return std::apply([](auto... Field) { return Anticipated{Field...}; }, Fields);
}

auto assembled(BytesView View, const std::string &Preamble, const std::vector<BytesView> &Bitcode,
               const std::vector<InputFields> &Inputs, const Renames &Aliases, const Names &InOrder,
               const OptionList &Options) {
  RegionPlan Plan{View, Preamble, {}, Aliases, InOrder, Options};
  for (auto [Data, Fields] : llvm::zip_equal(Bitcode, Inputs)) {
    auto &[Id, Home, Locals, Taken] = Fields;
    Plan.Inputs.push_back({Data, Id, Home, Locals, Taken});
  }
  Region Made = assembleRegion(Plan);
  return std::tuple(std::move(Made.IR), Made.Nodes);
}

} // namespace

void bindRegions(nb::module_ &Py) {
  nb::call_guard<nb::gil_scoped_release> NoGil;
  nb::class_<Skeleton>(Py, "Skeleton")
      .def_ro("bitcode", &Skeleton::Bitcode)
      .def_ro("names", &Skeleton::Names)
      .def_ro("excerpt", &Skeleton::Excerpt)
      .def_ro("outline", &Skeleton::Facts)
      .def_ro("source", &Skeleton::Source)
      .def_ro("has_macros", &Skeleton::HasMacros);
  nb::class_<Program>(Py, "Program")
      .def_ro("symbols", &Program::Symbols)
      .def_ro("inputs", &Program::Inputs)
      .def_ro("input_names", &Program::InputNames);
  // These two point into the module that they are made of, which must stay open.
  nb::class_<Views>(Py, "Views")
      .def(
          "__init__",
          [](Views *Self, IRModule &Merged, Names Given, Indices Exported, Indices KeepName,
             Indices Loose, std::map<unsigned, unsigned> Found) {
            Merged.with([&](llvm::Module &M) {
              new (Self) Views(M, {std::move(Given), Exported, KeepName, Loose, Found});
            });
          },
          nb::keep_alive<1, 2>(), NoGil)
      .def(
          "extract",
          [](Views &Self, Indices Own, Indices Copies, Indices Others, bool Remainder) {
            return Self.extract({0, Own, Copies, Others, Remainder});
          },
          NoGil)
      .def(
          "join_plan",
          [](Views &Self) {
            JoinPlan Plan = Self.joinPlan();
            return std::tuple(Plan.Renamed, Plan.Order, Plan.Droppable, Plan.Nodes);
          },
          NoGil);
  nb::class_<CutAudit>(Py, "CutAudit")
      .def(
          "__init__",
          [](CutAudit *Self, IRModule &Merged, const Names &Real, const Names &Given,
             const Indices &Aliases, const PipelineFields &Pipeline) {
            Merged.with([&](llvm::Module &M) {
              new (Self) CutAudit(M, Real, Given, Aliases, anticipated(Pipeline));
            });
          },
          nb::keep_alive<1, 2>(), NoGil)
      .def_ro("definitions", &CutAudit::Definitions)
      .def_ro("declarations", &CutAudit::Declarations)
      .def(
          "print",
          [](CutAudit &Self, BytesView Region) {
            auto [Text, Defined, Declared, Faults] = Self.print(Region);
            return std::tuple(Text, Defined, Declared, Faults);
          },
          NoGil);

  Py.def(
      "make_skeleton",
      [](BytesView Bitcode, unsigned Input, unsigned Function, unsigned Constant) {
        Skeleton Made;
        survive([&] { Made = makeSkeleton(Bitcode, Input, {Function, Constant}); });
        return Made;
      },
      NoGil);
  Py.def(
      "describe_program",
      [](IRModule &Merged, const PipelineFields &Pipeline) {
        return Merged.with(
            [&](llvm::Module &M) { return describeProgram(M, anticipated(Pipeline)); });
      },
      NoGil);
  Py.def(
      "number_statics",
      [](IRModule &Merged, const std::vector<BytesView> &Lists) {
        Merged.with([&](llvm::Module &M) { numberStatics(M, Lists); });
      },
      NoGil);
  Py.def(
      "region_names",
      [](IRModule &Merged, const std::vector<uint64_t> &Ids, const Indices &Kept,
         const Indices &Namesakes) {
        return Merged.with([&](llvm::Module &M) { return regionNames(M, Ids, Kept, Namesakes); });
      },
      NoGil);
  Py.def(
      "tag_statics",
      [](BytesView Bitcode, unsigned Input) {
        Bytes Tagged;
        survive([&] { Tagged = tagStatics(Bitcode, Input); });
        return Tagged;
      },
      NoGil);
  Py.def(
      "renumber_statics",
      [](IRModule &Merged, const std::map<std::pair<unsigned, std::string>, std::string> &Given) {
        Merged.with([&](llvm::Module &M) { renumberStatics(M, Given); });
      },
      NoGil);
  Py.def("assemble_region", assembled, NoGil);
  Py.def("drop_imported_functions", dropImportedFunctions, NoGil);
  Py.def(
      "seal_region",
      [](IRModule &Own, bool Pic) {
        return Own.with([&](llvm::Module &M) { return sealRegion(M, Pic); });
      },
      NoGil);
}

} // namespace graphpm
