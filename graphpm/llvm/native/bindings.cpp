// The bridge as Python sees it; `_native.pyi` documents it. The GIL is released for all real work.
#include "parts/bindings.h"
#include "compat/api.h"
#include "compat/reads.h"
#include "ir/visit.h"
#include "join/dwarf/merge.h"
#include "link/bad_debug_info.h"
#include "link/bindings.h"
#include "link/files.h"
#include "link/merge.h"
#include "link/receipts.h"
#include "parts/excerpts.h"
#include "parts/import.h"
#include "parts/shard.h"
#include "passes/opt_options.h"
#include "position.h"
#include "structs.h"
#include "summary/fingerprint.h"
#include "summary/symbols.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/CodeGen/CommandFlags.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Operator.h"
#include "llvm/IR/ValueSymbolTable.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Target/TargetMachine.h"

namespace nb = nanobind;
using namespace nb::literals;
using namespace graphpm;
using llvm::Module;

namespace {

using NoGil = nb::call_guard<nb::gil_scoped_release>;
using Indices = std::vector<unsigned>;
using Text = const std::string &;
using SliceTuple = std::pair<unsigned, Indices>;

using Texts = std::vector<std::string>;

/// Binds a function of an llvm::Module as a method of IRModule.
template <typename Result, typename M, typename... Args> auto method(Result (*Action)(M, Args...)) {
  return [Action](IRModule &Self, Args... Given) {
    return Self.with([&](Module &IR) { return Action(IR, Given...); });
  };
}

template <typename T> T &require(std::unique_ptr<T> &Part, const char *Step) {
  if (!Part)
    throw Failure(llvm::Twine(Step) + " has not been called");
  return *Part;
}

/// Binds a method of a module's splitter or importer.
template <typename Part, typename Result, typename... Args>
auto ofPart(std::unique_ptr<Part> IRModule::*Field, Result (Part::*Action)(Args...)) {
  return [=](IRModule &Self, Args... Given) {
    return Self.with(
        [&](Module &) { return (require(Self.*Field, "its first step").*Action)(Given...); });
  };
}

void loadPipeline(IRModule &Self, const PipelineSpec &Pipeline, const TargetSpec &Target) {
  Self.with([&](Module &M) {
    Self.Passes =
        std::make_unique<Optimizer>(Pipeline, Self.machine(Target), M.getNamedMetadata(SymbolList));
  });
}

auto runPasses(IRModule &Self, const std::vector<SliceTuple> &Parts,
               std::optional<std::set<uint64_t>> Only, std::pair<unsigned, unsigned> Range,
               const Cancellation *Cancel, nb::handle Host, Watch *Asked, nb::handle Hook) {
  return Self.with([&](Module &M) {
    std::vector<Slice> Slices;
    for (auto &[Index, Children] : Parts)
      Slices.push_back({Index, Children});
    FunctionSet Chosen;
    bool IsShard = M.getNamedMetadata(SymbolList);
    for (auto [Index, F] : llvm::enumerate(M)) // Functions come first in a summary.
      if (Only && !IsShard && Only->count(Index))
        Chosen.insert(&F);
    for (auto [Global, Roles, Linkage, Id] : readMembers(M))
      if (auto *F = llvm::dyn_cast_or_null<llvm::Function>(Global); F && (Roles & Owned))
        if (!Only || Only->count(Id))
          Chosen.insert(F);
    require(Self.Passes, "load_pipeline").python().Current = callingPython(Self, M, Host);
    callPython(Asked, Self, M, Hook);
    return Self.Passes->run(M, Slices, Only || IsShard ? &Chosen : nullptr, Range,
                            Self.Imports ? &Self.Imports->Stop : nullptr, Cancel, Asked);
  });
}

/// `Preview` are passes that add only attributes and analyses. They are run, and undone.
void beginSplit(IRModule &Self, const RolesPlan &Roles, const SplitPlan &Plan, Text Preview,
                bool CarryGlobalsAA) {
  Self.with([&](Module &M) {
    Optimizer &Passes = require(Self.Passes, "load_pipeline");
    decltype(Splitter::Refined) Refined;
    for (llvm::Function &F : M)
      Refined[&F] = F.getAttributes();
    if (!Preview.empty())
      Passes.runText(M, Preview);
    GlobalsFacts Facts = CarryGlobalsAA ? Passes.globalsFacts(M) : GlobalsFacts();
    for (llvm::Function &F : M)
      if (llvm::AttributeList Before = std::exchange(Refined[&F], F.getAttributes());
          Before == F.getAttributes())
        Refined.erase(&F);
      else
        F.setAttributes(Before);
    Passes.forgetBodies(M);
    Self.Split = std::make_unique<Splitter>(M, Roles, Plan, std::move(Facts));
    Self.Split->Refined = std::move(Refined);
  });
}

auto emit(IRModule &Self, const TargetSpec &Target, bool Assembly, const Texts &Plugins,
          Watch *Asked, nb::handle Hook) {
  return Self.with([&](Module &M) {
    Self.Passes.reset();
    auto Machine = Self.machine(Target);
    if (!Machine)
      throw Failure("it has no target to generate code for");
    // llc is given the target's layout, and LTO takes the module's as it is.
    if (!Target.ForLinker && !M.getDataLayoutStr().empty() &&
        !Machine->isCompatibleDataLayout(M.getDataLayout()))
      throw Failure("its data layout is not that of " + Machine->getTargetTriple().str());
    callPython(Asked, Self, M, Hook);
    graphpm::dwarf::markNodes(M);
    return emitCode(M, *Machine, Assembly, Plugins, Asked);
  });
}

void bindData(nb::module_ &Py) {
  nb::class_<Cancellation>(Py, "Cancellation")
      .def(nb::init<>())
      .def("request", [](Cancellation &C) { C.Requested = true; });
  nb::class_<Importer::Missing>(Py, "MissingBody")
      .def_ro("function", &Importer::Missing::Function)
      .def_ro("called", &Importer::Missing::Called)
      .def_ro("must_be_inlined", &Importer::Missing::MustBeInlined)
      .def_ro("outdated", &Importer::Missing::Outdated);
  nb::class_<PassNode>(Py, "PassNode")
      .def_ro("text", &PassNode::Text)
      .def_ro("scope", &PassNode::Scope)
      .def_ro("point", &PassNode::Point)
      .def_ro("guard", &PassNode::Guard)
      .def_ro("children", &PassNode::Children, nb::rv_policy::copy);
  nb::class_<PassRecord>(Py, "PassRecord")
      .def_ro("index", &PassRecord::Pass)
      .def_ro("runs", &PassRecord::Runs)
      .def_ro("changes", &PassRecord::Changes)
      .def_ro("claims", &PassRecord::Claims)
      .def_ro("seconds", &PassRecord::Seconds)
      .def_ro("computed", &PassRecord::Computed)
      .def_ro("invalidated", &PassRecord::Invalidated)
      .def_ro("skipped", &PassRecord::Skipped)
      .def_ro("growth", &PassRecord::Growth)
      .def_ro("analysis_seconds", &PassRecord::AnalysisSeconds);
  nb::class_<SymbolTable>(Py, "SymbolTable")
      .def_ro("names", &SymbolTable::Names)
      .def_ro("flags", &SymbolTable::Flags)
      .def_ro("sizes", &SymbolTable::Sizes)
      .def_ro("digests", &SymbolTable::Digests)
      .def_ro("refs", &SymbolTable::Refs)
      .def_ro("calls", &SymbolTable::Calls)
      .def_ro("entry_counts", &SymbolTable::EntryCounts)
      .def_ro("ties", &SymbolTable::Ties)
      .def_ro("sections", &SymbolTable::Sections)
      .def_ro("arch", &SymbolTable::Arch)
      .def_ro("function_statics", &SymbolTable::FunctionStatics)
      .def_ro("units", &SymbolTable::Units)
      .def_ro("asm_texts", &SymbolTable::AsmTexts)
      .def_ro("asm_operands", &SymbolTable::AsmOperands)
      .def_ro("inline_asm", &SymbolTable::InlineAsm)
      .def_ro("module_asm", &SymbolTable::ModuleAsm);
  nb::class_<Outline>(Py, "Outline")
      .def_ro("identifier", &Outline::Identifier)
      .def_ro("triple", &Outline::Triple)
      .def_ro("functions", &Outline::Functions)
      .def_ro("position_independent", &Outline::PositionIndependent)
      .def_ro("has_value_names", &Outline::HasValueNames)
      .def_ro("debug_info", &Outline::DebugInfo)
      .def_ro("plain_dwarf", &Outline::PlainDwarf)
      .def_ro("intrinsics", &Outline::Intrinsics)
      .def_ro("named_metadata", &Outline::NamedMetadata)
      .def_ro("module_flags", &Outline::ModuleFlags)
      .def_ro("function_attributes", &Outline::FunctionAttributes);
  nb::class_<TripleParts>(Py, "Triple")
      .def_ro("normalized", &TripleParts::Normalized)
      .def_ro("arch", &TripleParts::Arch)
      .def_ro("os", &TripleParts::OS)
      .def_ro("format", &TripleParts::Format);
}

void bindModule(nb::module_ &Py) {
  nb::class_<IRModule>(Py, "IRModule")
      .def("close", &IRModule::close, NoGil())
      .def("take_warnings", &IRModule::takeWarnings)
      .def("verify_input", method(+[](Module &M) { survive([&] { verifyInput(M); }); }), NoGil())
      .def("drop_bad_debug_info", method(+[](Module &M) { survive([&] { dropBadDebugInfo(M); }); }),
           NoGil())
      .def("hide_checksums", method(graphpm::dwarf::hideChecksums), NoGil())
      .def("hide_lines", method(graphpm::dwarf::hideLines), NoGil())
      .def("verify_output", method(verifyOutput), NoGil())
      .def("outline", method(outline), NoGil())
      .def("instructions", method(+[](Module &M) { return M.getInstructionCount(); }), NoGil())
      .def("has_fewer_than", method(hasFewerThan), NoGil())
      .def("summarize", method(summarize), NoGil())
      .def("fingerprints", method(fingerprints), NoGil())
      .def("function_names", method(+[](Module &M) {
             Texts Names;
             for (llvm::Function &F : M)
               if (!F.isDeclaration())
                 Names.push_back(F.getName().str());
             return Names;
           }),
           NoGil())
      .def("forbidden_calls", method(forbiddenCalls), NoGil())
      .def("set_cpu", method(+[](Module &M, Text CPU, Text Features) {
             compat::setProcessor(M, CPU, Features);
           }),
           NoGil())
      .def("allow_fusion", method(+[](Module &M) {
             for (llvm::Function &F : M)
               for (llvm::Instruction &I : llvm::instructions(F))
                 if (llvm::isa<llvm::FPMathOperator>(I))
                   I.setHasAllowContract(true);
           }),
           NoGil())
      .def("discard_value_names", method(+[](Module &M) {
             for (llvm::Function &F : M)
               if (auto *Names = F.getValueSymbolTable())
                 for (llvm::Value *Each :
                      llvm::map_to_vector(*Names, [](auto &Entry) { return Entry.getValue(); }))
                   Each->setName("");
             M.getContext().setDiscardValueNames(true);
           }),
           NoGil())
      .def("record_passes", method(recordPasses), NoGil())
      .def("load_pipeline", loadPipeline, NoGil())
      .def("run", runPasses, "slices"_a, "only"_a.none(), "range"_a, "cancel"_a.none(),
           "host"_a.none(), "watch"_a = nb::none(), "hook"_a = nb::none(), NoGil())
      .def(
          "visit",
          [](IRModule &Self, nb::handle Host) {
            Self.with([&](Module &M) {
              Optimizer &Passes = require(Self.Passes, "load_pipeline");
              Visit Given = Passes.python().visit();
              Given.MAM->getResult<llvm::FunctionAnalysisManagerModuleProxy>(M);
              callingPython(Self, M, Host)("", std::move(Given));
            });
          },
          NoGil())
      .def("ended_stamps",
           [](IRModule &Self) {
             return std::exchange(require(Self.Passes, "load_pipeline").python().Stamps.Ended, {});
           })
      .def("use_options",
           [](IRModule &Self, OptionList Options) { Self.Options = std::move(Options); })
      .def(
          "run_text",
          [](IRModule &Self, Text Passes) {
            Self.with([&](Module &M) { require(Self.Passes, "load_pipeline").runText(M, Passes); });
          },
          NoGil())
      .def("bitcode", method(writeBitcode), "use_list_order"_a = true, NoGil())
      .def("lto_bitcode", method(writeForLTO), NoGil())
      .def("shard_bitcode", method(+[](Module &M) { return writeShard(M, false); }), NoGil())
      .def("merge_bitcode", method(+[](Module &M) { return writeForMerge(&M); }), NoGil())
      .def("text", method(writeText), NoGil())
      .def("emit", emit, "target"_a, "assembly"_a, "plugins"_a = Texts(), "watch"_a = nb::none(),
           "hook"_a = nb::none(), NoGil())
      .def("begin_split", beginSplit, "roles"_a, "plan"_a, "preview"_a, "carry_globals_aa"_a,
           NoGil())
      .def("extract", ofPart(&IRModule::Split, &Splitter::extract), NoGil())
      .def(
          "join_plan", [](IRModule &Self) { return require(Self.Split, "begin_split").joinPlan(); },
          NoGil())
      .def("splice", ofPart(&IRModule::Split, &Splitter::splice), NoGil())
      .def("finish_split", ofPart(&IRModule::Split, &Splitter::finish), NoGil())
      .def(
          "begin_imports",
          [](IRModule &Self) {
            Self.with([&](Module &M) { Self.Imports = std::make_unique<Importer>(M); });
          },
          NoGil())
      .def("missing_bodies", ofPart(&IRModule::Imports, &Importer::missing), NoGil())
      .def("import_bodies", ofPart(&IRModule::Imports, &Importer::import), NoGil())
      .def("take_over", ofPart(&IRModule::Imports, &Importer::takeOver), NoGil())
      .def("begin_walk", ofPart(&IRModule::Imports, &Importer::begin), NoGil())
      .def("stop_walk_at", ofPart(&IRModule::Imports, &Importer::stopAt), NoGil())
      .def("walk_progress", ofPart(&IRModule::Imports, &Importer::progress), NoGil())
      .def("importable_bodies", method(importableBodies), NoGil())
      .def("write_excerpts", method(writeExcerpts), NoGil())
      .def("end_walk", ofPart(&IRModule::Imports, &Importer::end), NoGil())
      .def(
          "unload_pipeline", [](IRModule &Self) { Self.Passes.reset(); }, NoGil())
      .def("pin", method(pinShard), NoGil())
      .def("refine_context", method(refineContext), NoGil())
      .def("unpin", method(unpinShard), NoGil())
      .def(
          "seal",
          [](IRModule &Self, bool PositionIndependent) {
            Self.Passes.reset(); // Its analyses point at what sealing erases.
            return Self.with([&](Module &M) { return sealShard(M, PositionIndependent); });
          },
          NoGil());
}

} // namespace

NB_MODULE(_native, Py) {
  initializeLLVM();
  nb::set_leak_warnings(false); // A module that LLVM failed on is leaked on purpose.
  nb::exception<Failure> LLVMError(Py, "LLVMError");
  translate<Failure>(LLVMError);
  translate<FatalFailure>(nb::exception<FatalFailure>(Py, "FatalError", LLVMError));
  Py.attr("LLVM_VERSION") = LLVM_VERSION_STRING;
  Py.attr("DIRECT_MARK") = DirectMark.str();
  bindData(Py);
  bindModule(Py);
  bindIR(Py);
  bindEvents(Py);

  Py.attr("FIRST_STAND_IN") = graphpm::dwarf::FirstStandIn;
  Py.def("read_input", IRModule::readInput, NoGil());
  Py.def("read_own", IRModule::readOwn, NoGil());
  Py.def(
      "describe",
      [](const PipelineSpec &Pipeline, const TargetSpec &Target, const OptionList &Options) {
        Turn Ours(llvm::Triple(Target.Triple).getArch(), Options);
        return Optimizer(Pipeline, createTargetMachine(Target, nullptr)).passes();
      },
      NoGil());
  Py.def(
      "load_plugin", [](Text Path) { return bool(loadPlugin(Path).PreCodeGenCallback); }, NoGil());
  Py.def("share_plugin_symbols", sharePluginSymbols);
  Py.def("expand_response_files", expandResponseFiles, NoGil());
  Py.def("redirect_reads", [](nb::callable Find) {
    redirectReads([Find = Find.release()](const std::string &Path) -> std::optional<std::string> {
      nb::gil_scoped_acquire Gil;
      try {
        return nb::cast<std::string>(Find(Path));
      } catch (const nb::python_error &) {
        return std::nullopt;
      }
    });
  });
  Py.def("known_options", knownOptions, NoGil());
  Py.def("pass_classes", passClasses);
  Py.def("pass_registry", passRegistry);
  Py.def("parse_triple", parseTriple);
  Py.def("host_triple", hostTriple);
  Py.def("target_triples", targetTriples);
  bindLink(Py);
  bindRegions(Py);
  Py.def("release_free_memory", releaseFreeMemory, NoGil());
}
