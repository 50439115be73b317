// The structs that cross the bridge by the names of their fields. See `Fields` in casters.h.
#pragma once

#include "casters.h"
#include "ir/as_merged.h"
#include "join/dwarf/stand_ins.h"
#include "link/merge.h"
#include "parts/region.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

namespace graphpm {

template <>
inline constexpr auto Fields<TargetSpec> = std::make_tuple(
    std::pair("triple", &TargetSpec::Triple), std::pair("cpu", &TargetSpec::CPU),
    std::pair("features", &TargetSpec::Features), std::pair("relocation", &TargetSpec::Relocation),
    std::pair("level", &TargetSpec::Level), std::pair("sections", &TargetSpec::ForLinker),
    std::pair("dwo", &TargetSpec::DwoFile));

template <>
inline constexpr auto Fields<dwarf::Hidden> = std::make_tuple(
    std::pair("checksums", &dwarf::Hidden::Checksums), std::pair("lines", &dwarf::Hidden::Lines));

template <>
inline constexpr auto Fields<PythonPass> =
    std::make_tuple(std::pair("name", &PythonPass::Name), std::pair("scope", &PythonPass::Scope),
                    std::pair("required", &PythonPass::Required),
                    std::pair("is_policy", &PythonPass::IsPolicy));

template <>
inline constexpr auto Fields<Arrangement> =
    std::make_tuple(std::pair("spares", &Arrangement::Spares),
                    std::pair("text", &Arrangement::Text),
                    std::pair("labels", &Arrangement::Labels));

template <>
inline constexpr auto Fields<PipelineSpec> = std::make_tuple(
    std::pair("texts", &PipelineSpec::Texts), std::pair("extensions", &PipelineSpec::Extended),
    std::pair("python", &PipelineSpec::Python), std::pair("plugins", &PipelineSpec::Plugins),
    std::pair("link_time", &PipelineSpec::LinkTime), std::pair("edited", &PipelineSpec::Edited),
    std::pair("tuning", &PipelineSpec::Tuning), std::pair("profile", &PipelineSpec::Profile),
    std::pair("opt_options", &PipelineSpec::OptOptions));

template <>
inline constexpr auto Fields<MergeInput> =
    std::make_tuple(std::pair("name", &MergeInput::Name),
                    std::pair("bitcode", &MergeInput::Bitcode),
                    std::pair("resolutions", &MergeInput::Resolutions));

template <>
inline constexpr auto Fields<MergeSettings> =
    std::make_tuple(std::pair("level", &MergeSettings::Level),
                    std::pair("whole_program_visibility", &MergeSettings::WholeProgramVisibility),
                    std::pair("validate_type_infos", &MergeSettings::ValidateTypeInfos),
                    std::pair("all_have_type_infos", &MergeSettings::AllHaveTypeInfos),
                    std::pair("keep_value_names", &MergeSettings::KeepValueNames),
                    std::pair("temps_prefix", &MergeSettings::TempsPrefix),
                    std::pair("temps", &MergeSettings::Temps),
                    std::pair("has_thin", &MergeSettings::HasThin),
                    std::pair("relocatable", &MergeSettings::Relocatable));

template <>
inline constexpr auto Fields<SideTable> =
    std::make_tuple(std::pair("flags", &SideTable::Flags), std::pair("sizes", &SideTable::Sizes),
                    std::pair("digests", &SideTable::Digests),
                    std::pair("fragments", &SideTable::Fragments),
                    std::pair("entry_counts", &SideTable::EntryCounts),
                    std::pair("profiles", &SideTable::Profiles));

template <>
inline constexpr auto Fields<Anticipated> =
    std::make_tuple(std::pair("liveness", &Anticipated::DropsDeadCode),
                    std::pair("read_only_variables", &Anticipated::OptimizesGlobals),
                    std::pair("inferred_attributes", &Anticipated::InfersAttributes));

template <>
inline constexpr auto Fields<PartPlan> = std::make_tuple(
    std::pair("owned", &PartPlan::Owned), std::pair("imported", &PartPlan::Imported),
    std::pair("visible", &PartPlan::Visible), std::pair("call_targets", &PartPlan::CallTargets),
    std::pair("is_remainder", &PartPlan::Remainder));

template <>
inline constexpr auto Fields<RolesPlan> =
    std::make_tuple(std::pair("names", &RolesPlan::Names),
                    std::pair("exported", &RolesPlan::Exported),
                    std::pair("named_by_assembly", &RolesPlan::NamedByAssembly),
                    std::pair("in_spread_sections", &RolesPlan::InSpreadSections));

template <>
inline constexpr auto Fields<SplitPlan> =
    std::make_tuple(std::pair("makes_code", &SplitPlan::ForCode),
                    std::pair("self_contained", &SplitPlan::SelfContained),
                    std::pair("final_debug_info", &SplitPlan::FinalDebugInfo),
                    std::pair("has_python", &SplitPlan::ForPython),
                    std::pair("is_walk", &SplitPlan::ForWalk),
                    std::pair("preamble", &SplitPlan::Preamble));

template <>
inline constexpr auto Fields<RegionInput> = std::make_tuple(
    std::pair("id", &RegionInput::Id), std::pair("has_unit_lists", &RegionInput::HasUnitLists),
    std::pair("statics", &RegionInput::Statics), std::pair("taken", &RegionInput::Taken));

template <>
inline constexpr auto Fields<RegionPlan> = std::make_tuple(
    std::pair("preamble", &RegionPlan::Preamble), std::pair("inputs", &RegionPlan::Inputs),
    std::pair("aliases", &RegionPlan::Aliases), std::pair("in_order", &RegionPlan::InOrder),
    std::pair("pinned", &RegionPlan::Pinned), std::pair("for_python", &RegionPlan::ForPython),
    std::pair("is_edited", &RegionPlan::IsEdited), std::pair("copied", &RegionPlan::Copied),
    std::pair("ranges", &RegionPlan::Ranges), std::pair("to_promote", &RegionPlan::ToPromote));

template <>
inline constexpr auto Fields<ShownPlan> =
    std::make_tuple(std::pair("part", &ShownPlan::Part), std::pair("names", &ShownPlan::Names),
                    std::pair("aliases", &ShownPlan::Aliases),
                    std::pair("private", &ShownPlan::Private), std::pair("dead", &ShownPlan::Dead),
                    std::pair("adopted", &ShownPlan::Adopted));

template <>
inline constexpr auto Fields<PartEdits> =
    std::make_tuple(std::pair("marks", &PartEdits::Marks),
                    std::pair("attributes", &PartEdits::Attributes),
                    std::pair("other_arguments", &PartEdits::OtherArguments),
                    std::pair("declared", &PartEdits::Declared));

template <>
inline constexpr auto Fields<JoinPlan> =
    std::make_tuple(std::pair("renamed", &JoinPlan::Renamed), std::pair("order", &JoinPlan::Order),
                    std::pair("droppable", &JoinPlan::Droppable),
                    std::pair("nodes", &JoinPlan::Nodes));

} // namespace graphpm
