// The part of the bridge that regions need; `_native.pyi` documents it.
#include "regions/bindings.h"

#include "casters.h"
#include "compat/numbering.h"
#include "position.h"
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
using SymbolFields = std::tuple<std::string, unsigned, unsigned, uint32_t, std::vector<uint64_t>>;
using InputFields = std::tuple<uint64_t, bool, Renames, Names>;

std::vector<RegionSymbol> symbolsFrom(const std::vector<SymbolFields> &Given) {
  std::vector<RegionSymbol> Symbols;
  for (auto &[Name, Roles, Found, Decided, Attributes] : Given)
    Symbols.push_back({Name, Roles, Found, Decided, Attributes});
  return Symbols;
}

auto assembled(BytesView Header, const std::string &Preamble, const std::vector<BytesView> &Bitcode,
               const std::vector<InputFields> &Inputs, const std::vector<SymbolFields> &Symbols,
               const Renames &Aliases, const OptionList &Options) {
  RegionPlan Plan{Header, Preamble, {}, symbolsFrom(Symbols), Aliases, Options};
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
      .def_ro("assembly", &Skeleton::Assembly)
      .def_ro("has_macros", &Skeleton::HasMacros);
  nb::class_<Program>(Py, "Program")
      .def_ro("symbols", &Program::Symbols)
      .def_ro("inputs", &Program::Inputs)
      .def_ro("input_names", &Program::InputNames)
      .def_ro("decided", &Program::Decided)
      .def_ro("attributes", &Program::Attributes);

  Py.def(
      "make_skeleton",
      [](BytesView Bitcode, unsigned Input, unsigned Function, unsigned Constant) {
        Skeleton Made;
        survive([&] { Made = makeSkeleton(Bitcode, Input, {Function, Constant}); });
        return Made;
      },
      NoGil);
  Py.def("describe_program", [](IRModule &Merged) { return Merged.with(describeProgram); }, NoGil);
  Py.def(
      "number_statics",
      [](IRModule &Merged, const std::vector<BytesView> &Lists) {
        Merged.with([&](llvm::Module &M) { numberStatics(M, Lists); });
      },
      NoGil);
  Py.def(
      "region_names",
      [](IRModule &Merged, const std::vector<uint64_t> &Ids, const std::vector<unsigned> &Kept) {
        return Merged.with([&](llvm::Module &M) { return regionNames(M, Ids, Kept); });
      },
      NoGil);
  Py.def(
      "region_header",
      [](IRModule &Merged, const Names &Given, bool Remainder) {
        return Merged.with([&](llvm::Module &M) { return writeHeader(M, Given, Remainder); });
      },
      NoGil);
  Py.def(
      "join_plan_of_regions",
      [](IRModule &Merged, const Names &Given) {
        JoinPlan Plan = Merged.with([&](llvm::Module &M) { return joinPlanOfRegions(M, Given); });
        return std::tuple(Plan.Renamed, Plan.Order, Plan.Droppable, Plan.Nodes);
      },
      NoGil);
  Py.def("assemble_region", assembled, NoGil);
  Py.def("drop_imported_functions", dropImportedFunctions, NoGil);
  Py.def(
      "seal_region",
      [](IRModule &Own, const std::vector<SymbolFields> &Symbols, bool Pic) {
        return Own.with([&](llvm::Module &M) { return sealRegion(M, symbolsFrom(Symbols), Pic); });
      },
      NoGil);
}

} // namespace graphpm
