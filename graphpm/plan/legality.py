"""The one table of what may not be split, in which way, and why.

    refusal(Way.CODE, Case(goal, module=module))    # Whole("the machine outliner works across ...")

The first rule that applies gives the reason that the user sees. A schedule is asked only about what
no rule refuses. No pass is known here by name: a stage has what the graph says of its passes.
What goes wrong only in the attempt, such as a failed join, is for `strategies/fallback.py`.
`make reference` writes the manual's tables of limits from this one.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from enum import Flag, auto
from functools import cache
from itertools import accumulate
from re import fullmatch
from typing import NamedTuple

from graphpm.errors import Error
from graphpm.graph.stages import CODEGEN, PipelineStage
from graphpm.plan.goal import Goal, Merge
from graphpm.plan.scheduling.built_in import parallel, serial
from graphpm.plan.scheduling.interface import Whole
from graphpm.summary import flags as bits
from graphpm.summary.module import ModuleSummary, Outline, SymbolsNeeded


class Way(Flag):
    """A way to split, which a rule may forbid."""

    CUT = auto()  # Cut the module into shards for a stage.
    SPLICE = auto()  # Splice those shards back.
    EVERY_FUNCTION = auto()  # Send every function along. Otherwise some stay in the module.
    ON_TO_SPLICE = auto()  # Take the same shards through a later stage, and then splice them.
    ON_TO_CODE = auto()  # Take them through a later stage on their way to code generation.
    DEFER = auto()  # Run a function stage in the shards of the CGSCC stage that follows it.
    CODE = auto()  # Generate code for each shard by itself.
    COMPILE_UNITS = auto()  # Spread one compile unit of the debug info over several shards.
    ONE_DEBUG_INFO = auto()  # Have the join merge the shards' debug info.
    RENAMING = auto()  # Give locals other names while they are in a shard.
    REGIONS = auto()  # Link by regions.
    DEFAULT_REGIONS = auto()  # Link by regions without being asked to.


UNKNOWN = ModuleSummary(Outline())


class Case(NamedTuple):
    """What is to be split."""

    goal: Goal
    stage: PipelineStage = CODEGEN
    module: ModuleSummary = UNKNOWN  # While it is, no rule that reads the module applies.
    earlier: Sequence[PipelineStage] = ()  # What the same shards have been through.
    past: Sequence[PipelineStage] = ()  # What the module has been through before they were cut.


class Rule(NamedTuple):
    feature: str  # This and `why` are for the manual.
    forbids: Way
    why: str
    test: Callable[[Case], object]
    """Gives something false if the rule does not apply. Otherwise its answer fills the `{}` in
    `reason`, if there is one."""
    reason: str = "{}"  # For the trace and for messages.
    reads_module: bool = False
    is_limit: bool = True  # A user can know of it beforehand, so `--merge regions` is an error.


def refusal(way: Way, case: Case) -> Whole | None:
    """Why the case may not be split in this way. It may raise `SymbolsNeeded`."""
    found = _first_to_apply(way, [case])
    return found[1] if found else None


def against_regions(
    goal: Goal, stages: Sequence[PipelineStage], program: ModuleSummary = UNKNOWN
) -> Whole | None:
    """Why a link takes the whole merge, as far as is known with or without its `program`."""
    way = Way.REGIONS | Way.DEFAULT_REGIONS if goal.merge.choice == "auto" else Way.REGIONS
    found = _first_to_apply(way, [Case(goal, stage, program) for stage in (CODEGEN, *stages)])
    if found and found[0].is_limit:
        require_whole_merge_allowed(goal, found[1])
    return found[1] if found else None


def require_whole_merge_allowed(goal: Goal, refused: Whole) -> None:
    if goal.merge.choice == "regions":
        raise Error(f"--merge regions cannot work, because {refused.reason}")


def merge_for(
    goal: Goal, stages: Callable[[], Sequence[PipelineStage]], glimpse: Outline | None = None
) -> Merge:
    """How a link begins, with the reason. Its summaries may yet turn it to the whole merge.
    `glimpse` has the target and the intrinsics, which may save making them in vain."""
    merge = goal.merge
    refused = against_regions(goal, stages()) if merge.choice != "whole" else None
    if glimpse and merge.choice == "auto" and not refused:
        with suppress(SymbolsNeeded):
            refused = against_regions(goal, (), ModuleSummary(glimpse))
    if refused:
        return merge._replace(choice="whole", why=refused.reason)
    why = "the program is large" if merge.choice == "auto" else "it was asked for"
    return merge._replace(why=merge.rejected or why)


def code_to_weigh(sizes: Iterable[int]) -> int:
    """For `Merge.code`: adds up only as many of the inputs' sizes as could change a rule's mind."""
    total = 0
    for total in accumulate(sizes):
        if total >= _WORTH_SUMMARIES:
            break
    return total


def _first_to_apply(way: Way, cases: Sequence[Case]) -> tuple[Rule, Whole] | None:
    for rule in rules_against(way):
        # A rule for regions that reads the module reads no stage, so one look is enough.
        for case in cases[: 1 if rule.reads_module else None]:
            if not (rule.reads_module and case.module is UNKNOWN) and (found := rule.test(case)):
                return rule, Whole(rule.reason.format(found))
    return None


@cache
def rules_against(way: Way) -> list[Rule]:
    return [rule for rule in RULES if rule.forbids & way]


def _first(found: Iterable[object]) -> object:
    return next(filter(None, found), None)


def _option(names: str) -> Callable[[Case], object]:
    return lambda c: _first(name for name in c.goal.options if name in names.split())


def _option_on(name: str) -> Callable[[Case], object]:
    return lambda c: c.goal.options.get(name, "0") not in ("0", "false", "never")


def _having(*features: str) -> Callable[[Case], object]:
    return lambda c: c.module.outline.having(features)


def _unfit(place: str, case: Case) -> object:
    """The first of the stage's passes that the graph does not allow on a shard, or on a region."""
    return _first(one.name for one in case.stage.facts if place not in one.runs_on)


def _is_unfit_cgscc(case: Case) -> bool:
    """A second function-attrs can make do with a shard, and with a preview of the others."""
    past = (stage for stage in case.past if stage.scope == "cgscc" and not stage.conditions)
    walked = {one.name for stage in past for one in stage.facts}
    local = (one.idle or (one.refines and one.name in walked) for one in case.stage.facts)
    return case.stage.scope == "cgscc" and not all(local)


def _has_unusual_dwarf(case: Case) -> bool:
    """With split DWARF, LLVM makes one compile unit of a module, so there are none to keep."""
    outline = case.module.outline
    unusual = _option(_UNUSUAL_DWARF)(case) or not outline.plain_dwarf
    return outline.debug_info and bool(unusual) and not case.goal.split_dwarf


def _is_cheap(case: Case) -> bool:
    if case.module is UNKNOWN:
        return case.goal.merge.code < _WORTH_SUMMARIES
    weight = _DEBUG_INFO_COSTS if case.module.outline.debug_info else 1
    return case.module.instructions * weight < _WORTH_REGIONS


def _named(case: Case, wanted: int, without: int = 0) -> list[str]:
    symbols = case.module.symbols
    return [symbols.names[symbol] for symbol in symbols.having(wanted, without)]


def _with_block_addresses(case: Case) -> list[str]:
    return _named(case, bits.FUNCTION | bits.DEFINED | bits.BLOCK_ADDRESS)


def _inline_only_and_named(case: Case) -> object:
    """A function that no object file may define, and that is named where passes can see it.
    `always-inline` has by then taken its direct calls, in LLVM's own pipelines."""
    symbols = case.module.symbols
    inline_only = symbols.having(bits.IMPORT_ONLY | bits.ALWAYS_INLINE, without=bits.LIBRARY_NAME)
    users = (*symbols.having(bits.FUNCTION), *symbols.having(bits.READABLE)) if inline_only else ()
    return _first(symbols.names[f] for f in sorted(symbols.named_by(users) & {*inline_only}))


# ELF targets whose code generators treat each function alone. AMDGPU, for one, does not.
_SPLIT_ARCHES = frozenset({"x86_64", "i386", "aarch64", "riscv32", "riscv64"})
_OUTLINING_ARCHES = frozenset({"aarch64", "riscv32", "riscv64"})
_UNUSUAL_DWARF = """accel-tables dwarf64 dwarf-inlined-strings dwarf-sections-as-references
    dwarf-version emit-func-debug-line-table-offsets generate-type-units minimize-addr-in-v5
    no-dwarf-ranges-section"""
_NEED_NAMES = (
    "basic-block-sections fs-profile-file split-machine-functions enable-split-machine-functions"
)
_SWIFT_COROUTINES = "llvm.coro.id.async", "llvm.coro.id.retcon", "llvm.coro.prepare."
# A link takes about a CPU second for each 10,000 instructions. Below four of those, the whole merge
# is about as quick as regions. An instruction takes at least five bytes of bitcode, on average.
_WORTH_REGIONS = 40_000
_WORTH_SUMMARIES = 5 * _WORTH_REGIONS
_DEBUG_INFO_COSTS = 1.5  # Times as much.

_ONWARD = Way.ON_TO_SPLICE | Way.ON_TO_CODE
_ON_SHARDS = Way.CUT | _ONWARD
_OBJECTS = Way.CODE | Way.REGIONS

RULES = (
    # What the job is.
    Rule(
        "a build whose first try [has failed in parts](shards.md#when-shards-fail)",
        Way.CUT | Way.REGIONS,
        "It is made again, unsplit. That is no error under `--merge regions`.",
        lambda c: c.goal.unsplit or c.goal.merge.rejected,
        is_limit=False,
    ),
    Rule(
        "`--emit bc`, `ll` or `asm`",
        Way.REGIONS,
        "The output is one module or one text.",
        lambda c: c.goal.emit != "obj" and ("assembly" if c.goal.emit == "asm" else "IR"),
        "the output is {}",
    ),
    Rule(
        "`--schedule serial`",
        Way.REGIONS,
        "It splits nothing.",
        lambda c: c.goal.schedule is serial,
        "the schedule is serial",
    ),
    Rule(
        "a C++ plugin",
        Way.REGIONS,
        "Its passes are promised to see the whole program, once.",
        lambda c: _first(c.goal.native_plugins),
        "the pass '{}' needs the whole program",
    ),
    Rule(
        "a `when` whose condition is a module or program analysis",
        Way.REGIONS,
        "It is decided once, on the whole program.",
        lambda c: c.stage.conditions,
        "the pass 'when' needs the whole program",
    ),
    Rule(
        "a sample profile",
        Way.REGIONS,
        "Its loader inlines from callers down to callees, across the whole program.",
        lambda c: c.goal.profile == "sample" or _having("a sample profile")(c),
        "the link has a sample profile",
    ),
    Rule(
        "a context-sensitive profile, or `-fcs-profile-generate`",
        Way.REGIONS,
        "Its counts fit only the very functions that the whole merge's inliner leaves.",
        lambda c: c.goal.profile.startswith("cs-") or _having("CSProfileSummary")(c),
        "the link has a context-sensitive profile",
    ),
    Rule(
        "a check such as `-debugify-each`, `-debug-counter`, or a `-print-` option that LLVM "
        "itself handles",
        Way.CUT | Way.REGIONS,
        "It covers the whole module. The options in [Debugging](debugging.md) do not.",
        lambda c: c.goal.whole_module_option,
        "-{} covers the whole module",
    ),
    Rule(
        "`-basic-block-sections`, `-split-machine-functions` or `-fs-profile-file`",
        Way.RENAMING | Way.REGIONS,
        "They use functions' names, and locals have other names inside a region.",
        _option(_NEED_NAMES),
        "-{} works on the whole module",
    ),
    Rule(
        "`--emit asm`",
        Way.CODE,
        "The output is one text.",
        lambda c: c.goal.emit == "asm",
        "assembly is written as one file",
    ),
    Rule(
        "a C++ plugin that has a callback before code generation, in `graphpm opt`",
        Way.CODE,
        "The callback expects the whole module. As in lld, a link does not call it.",
        lambda c: c.goal.codegen_hooks,
        "a C++ plugin has a callback before code generation",
    ),
    Rule(
        "compact relocations (`-crel`)",
        _OBJECTS,
        "The join cannot combine such objects.",
        _option_on("crel"),
        "objects with compact relocations cannot be joined",
    ),
    Rule(
        "`-enable-ipra`",
        _OBJECTS,
        "It allocates registers across functions.",
        _option_on("enable-ipra"),
        "registers are allocated across functions",
    ),
    Rule(
        "`-enable-machine-outliner`",
        _OBJECTS,
        "The outliner works across functions.",
        _option_on("enable-machine-outliner"),
        "the machine outliner works across functions",
    ),
    # What the stage is.
    Rule(
        "the inliner, under an [inlining policy](passes.md) in Python",
        Way.CUT,
        "The policy sees the whole module.",
        lambda c: c.stage.inlines and c.goal.inlining_policy,
        "the inlining policy '{}' sees the whole module",
    ),
    Rule(
        "module passes",
        Way.CUT,
        "They work across functions. A few, such as `globaldce` and `constmerge`, do run on shards "
        "that an earlier stage has cut.",
        lambda c: c.stage.scope == "module",
        "module passes work across functions",
    ),
    Rule(
        "any other module pass, or one inside a wrapper",
        _ONWARD,
        "It needs the whole module.",
        lambda c: (
            c.stage.scope == "module"
            and (c.stage.nested or (not c.stage.only_computes_carried and _unfit("shard", c)))
        ),
    ),
    Rule(
        "function and CGSCC passes that print, that read other functions, or that come from a C++ "
        "plugin",
        _ON_SHARDS,
        "graphpm splits only the passes that it knows to keep to their own function or SCC.",
        lambda c: (
            c.stage.scope != "module"
            and (name := _unfit("shard", c))
            and f"'{name}' is not known to keep to its own {c.stage.scope}"
        ),
    ),
    Rule(
        "a Python module or CGSCC pass, an inlining policy, or a pass that has a module analysis "
        "or a hook that takes the module; `internalize`, or one of LLVM's passes that graphpm "
        "does not know to only edit IR, such as one that prints",
        Way.REGIONS,
        "It may need the whole program.",
        lambda c: _unfit("region", c),
        "the pass '{}' needs the whole program",
    ),
    Rule(
        "a Python pass inside a CGSCC pipeline, or in one loop pipeline or repeat with LLVM's "
        "passes",
        Way.REGIONS,
        "Regions wait for one another after each Python pass, and a nest cannot be interrupted.",
        lambda c: (
            (
                c.stage.scope == "cgscc"
                or c.stage.nested
                or (c.stage.scope == "function" and c.stage.mixes_languages)
            )
            and _first(
                sorted(
                    c.stage.python
                    - ({"require", "invalidate"} if c.stage.scope == "module" else set())
                )
            )
        ),
        "the pass '{}' is nested among LLVM's",
    ),
    Rule(
        "function passes that use a module analysis other than GlobalsAA and the profile's summary",
        _ON_SHARDS,
        "A shard can neither be sent it, nor compute it.",
        lambda c: c.stage.scope == "function" and _first(c.stage.unavailable),
        "'{}' cannot be sent to shards",
    ),
    Rule(
        "a stage that waits for a module analysis or a `when` condition",
        _ONWARD,
        "That is worked out on the whole module, just before the stage.",
        lambda c: c.stage.refresh or c.stage.analyses or c.stage.conditions,
    ),
    Rule(
        "any stage after a CGSCC stage",
        _ONWARD,
        "Those shards wait for one another, and have imported one another's functions.",
        lambda c: c.earlier[0].scope == "cgscc",
    ),
    Rule(
        "any stage after a Python pass that says it preserves a module analysis, under `--audit`",
        _ONWARD,
        "The claim is checked on the whole module.",
        lambda c: c.earlier[-1].python & c.goal.checked_after,
    ),
    Rule(
        "a CGSCC stage, other than a second `function-attrs`",
        Way.ON_TO_CODE,
        "It needs shards that follow the call graph.",
        _is_unfit_cgscc,
    ),
    Rule(
        "GlobalsAA, after passes that may let an address escape",
        Way.ON_TO_CODE,
        "Shards are sent its results as they were at the cut.",
        lambda c: (
            c.stage.only_computes_carried
            and not all(one.keeps_carried for stage in c.earlier for one in stage.facts)
        ),
    ),
    Rule(
        "a Python pass",
        Way.ON_TO_CODE,
        "It may call any symbol by name, which only the whole module can resolve.",
        lambda c: any(stage.python for stage in c.earlier),
    ),
    Rule(
        "LLVM's passes after a Python pass",
        Way.ON_TO_SPLICE,
        "They must not see attributes that an edit in another shard has made false.",
        lambda c: (
            any(stage.python for stage in c.earlier)
            and any(name not in c.stage.python for _, name in c.stage.passes)
        ),
    ),
    Rule(
        "anything but function passes, and module passes that do nothing",
        Way.ON_TO_SPLICE,
        "Only functions' bodies are spliced back.",
        lambda c: (
            c.stage.scope != "function"
            and not (c.stage.scope == "module" and all(one.idle for one in c.stage.facts))
        ),
    ),
    Rule(
        "a pipeline with Python passes or `when` conditions",
        Way.DEFER,
        "They may look at the module between the two stages.",
        lambda c: c.goal.has_python or any(one.conditions for one in (c.stage, *c.earlier)),
    ),
    Rule(
        "function passes that use a module analysis, or that may let an address escape",
        Way.DEFER,
        "The CGSCC stage's module analyses are computed before those passes have run.",
        lambda c: c.stage.needs or not all(one.keeps_carried for one in c.stage.facts),
    ),
    # What the module has. The rules that need its symbols come last, as those take time to list.
    Rule(
        "split DWARF",
        Way.ONE_DEBUG_INFO | Way.REGIONS,
        "Each object file has a .dwo file of its own, which must describe its types in full.",
        lambda c: c.goal.split_dwarf and c.module.outline.debug_info,
        "its debug info is split into .dwo files",
        reads_module=True,
    ),
    Rule(
        "other debug info that [the join does not merge](shards.md#debug-info), such as type units",
        Way.COMPILE_UNITS | Way.ONE_DEBUG_INFO | Way.REGIONS,
        "Each compile unit must stay in one object file.",
        _has_unusual_dwarf,
        "its debug info is of a kind whose compile units cannot be joined",
        reads_module=True,
    ),
    Rule(
        "`llvm.localescape`",
        Way.CUT | Way.REGIONS,
        "It ties functions to one another.",
        _having("llvm.localescape", "llvm.localrecover"),
        reads_module=True,
    ),
    Rule(
        "the CGSCC stages of a module that uses OpenMP",
        _ON_SHARDS,
        "OpenMP's pass works across SCCs.",
        lambda c: c.stage.scope == "cgscc" and c.module.outline.having(("openmp",)),
        reads_module=True,
    ),
    Rule(
        "the CGSCC stages of a module that has coroutines of Swift's kinds, async or retcon",
        _ON_SHARDS,
        "To split one may edit a variable or another SCC, and inline a `noinline` function.",
        lambda c: c.stage.scope == "cgscc" and _having(*_SWIFT_COROUTINES)(c),
        reads_module=True,
    ),
    Rule(
        "an async or retcon coroutine that has yet to be split",
        Way.REGIONS,
        "That may edit a variable or a function of another region.",
        _having(*_SWIFT_COROUTINES),
        reads_module=True,
    ),
    Rule(
        "a module pass that has work to do in this module, as `lowertypetests` has with CFI",
        _ONWARD,
        "It then needs the whole module.",
        lambda c: _first(
            c.module.outline.having(one.unless) for one in c.stage.facts if one.unless
        ),
        reads_module=True,
    ),
    Rule(
        "CFI, whole-program devirtualization, allocation tokens or OpenMP",
        Way.REGIONS,
        "Their passes look at the whole program.",
        _having(
            *("llvm.type.", "llvm.public.type.test", "Virtual Function Elim", "Cross-DSO CFI"),
            "llvm.icall.branch.funnel",
            *("cfi.functions", "openmp", "llvm.alloc.token", "sanitize_alloc_token"),
        ),
        reads_module=True,
    ),
    Rule(
        "an input that has a call-graph profile already, as `clang -O2 -emit-llvm` may give it",
        Way.REGIONS,
        "It is one list for all of the input's functions.",
        _having("CG Profile"),
        reads_module=True,
    ),
    Rule(
        "loadable partitions",
        Way.REGIONS,
        "A summary has no room for a symbol's partition.",
        _having("a loadable partition"),
        reads_module=True,
    ),
    Rule(
        "a [call that must be optimized away](shards.md#when-shards-fail), with a pass of your own",
        Way.CUT,
        "Shards might leave the call, and your pass could not be run again.",
        lambda c: (
            not c.goal.repeatable and c.stage is not CODEGEN and _first(c.module.forbidden_calls)
        ),
        "the calls to '{}' must be optimized away",
        reads_module=True,
    ),
    Rule(
        "a [call that must be optimized away](#when-a-region-fails), with a Python pass",
        Way.REGIONS,
        "Regions might leave the call, and the pass would then run a second time. That is no error "
        "under `--merge regions`.",
        lambda c: c.goal.has_python and _first(c.module.forbidden_calls),
        "the calls to '{}' must be optimized away",
        reads_module=True,
        is_limit=False,
    ),
    Rule(
        "a call through a pointer to a `const` or `pure` function, with a Python pass",
        Way.REGIONS,
        "An edit in any region might make that attribute false.",
        lambda c: c.goal.has_python and c.module.outline.having(("a call through a pointer",)),
        reads_module=True,
    ),
    Rule(
        "a finalizer that has yet to run",
        Way.ON_TO_CODE,
        "It sees the whole module, after the last pass.",
        lambda c: "finalizer" in c.module.hooks,
        reads_module=True,
    ),
    Rule(
        "any target other than x86, AArch64 or RISC-V on ELF",
        _OBJECTS,
        "Some back ends, such as AMDGPU's, lower across functions.",
        lambda c: (
            (c.module.outline.format != "elf" or c.module.outline.arch not in _SPLIT_ARCHES)
            and c.module.outline.target
        ),
        "code for {} is not known to be safe to generate in parts",
        reads_module=True,
    ),
    Rule(
        "`-Oz` for AArch64 or RISC-V",
        _OBJECTS,
        "It turns on the machine outliner, which works across functions.",
        lambda c: (
            "minsize" in c.module.outline.attributes and c.module.outline.arch in _OUTLINING_ARCHES
        ),
        "the machine outliner works across functions",
        reads_module=True,
    ),
    Rule(
        "a garbage collector",
        _OBJECTS,
        "Its tables cover the whole object file.",
        lambda c: "gc" in c.module.outline.attributes,
        "a garbage collector's tables cover the whole object file",
        reads_module=True,
    ),
    Rule(
        "stack maps, split stacks or pseudo probes",
        _OBJECTS,
        "Their tables cover the whole object file.",
        _having(
            *("llvm.experimental.stackmap", "llvm.experimental.patchpoint", "llvm.gcroot"),
            *("llvm.experimental.gc.", "llvm.pseudo_probe_desc", "split-stack"),
        ),
        reads_module=True,
    ),
    Rule(
        "a module with one function",
        Way.SPLICE,
        "There is nothing to spread.",
        lambda c: c.module.outline.functions < 2,
        "there are no two functions to spread",
        reads_module=True,
    ),
    Rule(
        "a global symbol that has no name",
        _OBJECTS,
        "Another object file could not refer to it.",
        lambda c: not all(_named(c, 0, without=bits.LOCAL)),
        "a global symbol has no name",
        reads_module=True,
    ),
    Rule(
        "inline assembly that has `.include`, makes up a symbol's name, or gives a version to "
        "another file's symbol; any assembly that has `.cfi_sections`, makes up a macro's name, or "
        "has a word such as `round` that is also the name of a static of its file",
        _OBJECTS,
        "graphpm cannot tell that it means the same in several object files. That is no error "
        "under `--merge regions`.",
        lambda c: c.module.symbols.assembly.obstacle,
        reads_module=True,
        is_limit=False,
    ),
    Rule(
        "the CGSCC stages of a module that has a static function called `round`, `fmod` or the "
        "like",
        Way.SPLICE,
        "LLVM binds the calls that code generation adds to that static, unless the inliner has "
        "deleted it.",
        lambda c: (
            c.stage.scope == "cgscc"
            and _first(_named(c, bits.FUNCTION | bits.LOCAL | bits.RUNTIME_NAME))
        ),
        "the static '{}' could take calls that are for the library",
        reads_module=True,
    ),
    Rule(
        "the inliner, if the module takes the address of an `extern inline` function with "
        "`always_inline`",
        Way.SPLICE,
        "The program may link only if passes follow the pointer to each of its calls.",
        lambda c: c.stage.inlines and _inline_only_and_named(c),
        "every call to '{}' must be found and inlined",
        reads_module=True,
    ),
    Rule(
        "a CGSCC stage with a Python pass, if a function's blocks have their address taken",
        Way.SPLICE,
        "That function cannot go into a shard, and its callers must wait for the pass's edits.",
        lambda c: c.stage.scope == "cgscc" and c.stage.python and _first(_with_block_addresses(c)),
        "'{}' takes the address of a block, and its callers must wait for it",
        reads_module=True,
    ),
    Rule(
        "a function whose blocks have their address taken, if shards are to be spliced back",
        Way.EVERY_FUNCTION,
        "A block's address cannot follow the function into a shard and back. The other functions "
        "are still split.",
        _with_block_addresses,
        "these functions take the address of a block",
        reads_module=True,
    ),
    # Where regions are right, and not known to be better.
    Rule(
        "`-O0`, or a pipeline of your own",
        Way.DEFAULT_REGIONS,
        "Regions are measured only against lld's optimizing pipelines.",
        lambda c: not fullmatch("lto<O[^0]>", c.goal.pipeline),
        "the pipeline is not the usual one that optimizes",
    ),
    Rule(
        "a schedule of your own",
        Way.DEFAULT_REGIONS,
        "It may expect to be asked about the stages of one module.",
        lambda c: c.goal.schedule is not parallel,
        "the schedule is a script",
    ),
    Rule(
        f"under {_WORTH_REGIONS:,} instructions, or functions of under {_WORTH_SUMMARIES // 1000} "
        f"kB of bitcode. With debug info, an instruction counts {_DEBUG_INFO_COSTS} times",
        Way.DEFAULT_REGIONS,
        "The whole merge then takes a few seconds at most, and gives lld's very code.",
        _is_cheap,
        "the program is small",
    ),
)
