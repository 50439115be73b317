// The part of the bridge that regions need; `_native.pyi` documents it.
#include "parts/bindings.h"

#include "compat/numbering.h"
#include "parts/audit.h"
#include "parts/promotion.h"
#include "parts/region.h"
#include "parts/slice.h"
#include "position.h"
#include "structs.h"

#include "llvm/Transforms/IPO/GlobalDCE.h"

namespace nb = nanobind;

namespace graphpm {
namespace {

using Names = std::vector<std::string>;
using Indices = std::vector<unsigned>;

void bindPythonRounds(nb::module_ &Py) {
  nb::call_guard<nb::gil_scoped_release> NoGil;
  nb::class_<AsMerged>(Py, "AsMerged")
      .def(
          "__init__",
          [](AsMerged *Self, IRModule &Part, const ShownPlan &Plan, std::optional<BytesView> View) {
            Part.with([&](llvm::Module &M) { new (Self) AsMerged(Part, M, Plan, View); });
          },
          nb::arg(), nb::arg(), nb::arg().none(), nb::keep_alive<1, 2>(), NoGil)
      .def("functions", &AsMerged::functions)
      .def("variables", &AsMerged::variables)
      .def("unanswered", &AsMerged::unanswered)
      .def("restore", &AsMerged::restore, NoGil);
  Py.def(
      "take_edits",
      [](IRModule &Region, const PartEdits &Edits) {
        Region.with([&](llvm::Module &M) { takeEdits(M, Edits); });
      },
      NoGil);
  Py.def("kinds_of_symbols", [](IRModule &Merged) { return Merged.with(kindsOfSymbols); }, NoGil);
  Py.def("widest_mark", widestMark);
  Py.def(
      "write_like",
      [](IRModule &Edited, BytesView Input) {
        return Edited.with([&](llvm::Module &M) { return writeLike(M, Input); });
      },
      NoGil);
  Py.def("symbols_to_resolve", symbolsToResolve, NoGil);
}

} // namespace

void bindRegions(nb::module_ &Py) {
  nb::call_guard<nb::gil_scoped_release> NoGil;
  nb::class_<Skeleton>(Py, "Skeleton")
      .def(
          "__init__",
          [](Skeleton *Self, BytesView Bitcode, uint64_t Tag) {
            survive([&] { new (Self) Skeleton(Bitcode, Tag); });
          },
          NoGil)
      .def(
          "finish",
          [](Skeleton &Self, BytesView Bitcode, const Indices &NeverImported,
             const Indices &InExcerpt) {
            std::pair<Bytes, Bytes> Made;
            survive([&] { Made = Self.finish(Bitcode, NeverImported, InExcerpt); });
            return Made;
          },
          NoGil)
      .def_ro("table", &Skeleton::Table)
      .def_ro("names", &Skeleton::Names)
      .def_ro("outline", &Skeleton::Facts)
      .def_ro("source", &Skeleton::Source)
      .def_ro("has_macros", &Skeleton::HasMacros)
      .def_ro("is_sampled", &Skeleton::IsSampled)
      .def_ro("trusts_pointers", &Skeleton::TrustsPointers)
      .def_ro("includes_files", &Skeleton::IncludesFiles)
      .def_ro("has_partitions", &Skeleton::HasPartitions);
  nb::class_<Program>(Py, "Program")
      .def_ro("symbols", &Program::Symbols)
      .def_ro("inputs", &Program::Inputs)
      .def_ro("rows", &Program::Rows)
      .def_ro("static_names", &Program::StaticNames);
  // These two point into the module that they are made of, which must stay open.
  nb::class_<Views>(Py, "Views")
      .def(
          "__init__",
          [](Views *Self, IRModule &Merged, const RolesPlan &Roles,
             const std::map<unsigned, unsigned> &Findings, bool KeepsTypeNames) {
            Merged.with(
                [&](llvm::Module &M) { new (Self) Views(M, Roles, Findings, KeepsTypeNames); });
          },
          nb::keep_alive<1, 2>(), NoGil)
      .def("extract", &Views::extract, NoGil)
      .def("join_plan", [](Views &Self) { return Self.joinPlan(); }, NoGil);
  nb::class_<CutAudit>(Py, "CutAudit")
      .def(
          "__init__",
          [](CutAudit *Self, IRModule &Merged, const Names &Real, const Names &Given,
             const Indices &Aliases, Anticipated Pipeline) {
            Merged.with(
                [&](llvm::Module &M) { new (Self) CutAudit(M, Real, Given, Aliases, Pipeline); });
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
      "place_origins",
      [](IRModule &Merged, const std::vector<uint64_t> &Tags) {
        Merged.with([&](llvm::Module &M) { placeOrigins(M, Tags); });
      },
      NoGil);
  Py.def(
      "describe_program",
      [](IRModule &Merged, Anticipated Pipeline, const PartEdits &Edits) {
        return Merged.with([&](llvm::Module &M) {
          return describeProgram(M, Pipeline,
                                 [&] { spreadMarks(M, Edits.Marks, Edits.OtherArguments); });
        });
      },
      NoGil);
  Py.def(
      "functions_by_hash",
      [](IRModule &Merged, const std::vector<uint64_t> &Hashes) {
        return Merged.with([&](llvm::Module &M) { return functionsByHash(M, Hashes); });
      },
      NoGil);
  Py.def("count_thresholds", [](IRModule &Merged) { return Merged.with(countThresholds); }, NoGil);
  Py.def(
      "parameter_ranges",
      [](IRModule &Merged, const Indices &Open) {
        return Merged.with([&](llvm::Module &M) { return parameterRanges(M, Open); });
      },
      NoGil);
  Py.def(
      "false_ranges",
      [](IRModule &Merged, const RangesByName &Claims, bool DropsDeadCode) {
        return Merged.with([&](llvm::Module &M) {
          if (llvm::ModuleAnalysisManager Unused; DropsDeadCode)
            llvm::GlobalDCEPass().run(M, Unused);
          return falseRanges(M, Claims);
        });
      },
      NoGil);
  Py.def("is_plain_profile", isPlainProfile, NoGil);
  Py.def(
      "restore_static_names",
      [](IRModule &Merged, const std::map<std::pair<unsigned, std::string>, std::string> &Given) {
        Merged.with([&](llvm::Module &M) { restoreStaticNames(M, Given); });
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
      [](IRModule &Merged, const std::vector<uint64_t> &Ids, const std::vector<uint64_t> &Digests,
         const Indices &Kept, const Indices &Namesakes) {
        return Merged.with(
            [&](llvm::Module &M) { return regionNames(M, Ids, Digests, Kept, Namesakes); });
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
  Py.def(
      "slice_input",
      [](BytesView Bitcode, const std::vector<RegionInput> &Wanted) {
        std::vector<Bytes> Slices;
        survive([&] { Slices = sliceInput(Bitcode, Wanted); });
        return Slices;
      },
      NoGil);
  Py.def(
      "assemble_region",
      [](const RegionPlan &Plan, BytesView View, const std::vector<BytesView> &Bitcode,
         const OptionList &Options) {
        Region Made = assembleRegion(Plan, View, Bitcode, Options);
        return std::pair(std::move(Made.IR), Made.Nodes);
      },
      NoGil);
  Py.def("erase_unused_context", [](IRModule &Region) { Region.with(eraseUnusedContext); }, NoGil);
  Py.def(
      "drop_imported_functions",
      [](IRModule &Region) {
        Region.with([&](llvm::Module &M) {
          if (Region.Passes)
            Region.Passes->forgetBodies(M);
          dropPromotedCopies(M);
          dropImportedFunctions(M, [](llvm::Function &) { return true; });
        });
      },
      NoGil);
  bindPythonRounds(Py);
  Py.def(
      "unpin_region",
      [](IRModule &Region) {
        auto [Context, Added] = Region.with(unpinRegion);
        return std::pair(Context, Added);
      },
      NoGil);
  Py.def(
      "seal_region",
      [](IRModule &Own, bool Pic) {
        return Own.with([&](llvm::Module &M) { return sealRegion(M, Pic); });
      },
      NoGil);
}

} // namespace graphpm
