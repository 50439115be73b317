"""Asks the schedule about a module's next stage, and prepares the split that it answers with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from graphpm.errors import Error
from graphpm.graph.stages import Stage
from graphpm.llvm._native import FUNCTION
from graphpm.llvm.source import ModuleError, Source
from graphpm.passes import facts
from graphpm.plan import answers, cgscc, limits, partition, summary, units
from graphpm.plan.limits import ModuleView
from graphpm.plan.partition import Layout, Walk
from graphpm.plan.schedule import CHEAP, grain_for, serial
from graphpm.plan.summary import Shard, Summary, Whole
from graphpm.python_passes.user_code import explain
from graphpm.tasks.caching import reads_files
from graphpm.tasks.job import Job
from graphpm.tasks.loaded import LoadedModule, Split
from graphpm.tasks.log import Log
from graphpm.tasks.shards import ShardWork

_ONE_OBJECT = {
    "crel": "objects with compact relocations cannot be joined",
    "enable-ipra": "registers are allocated across functions",
    "enable-machine-outliner": "the machine outliner works across functions",
}
# With these of LLVM's options, debug info has a form that the join does not merge.
_UNUSUAL_DWARF = (
    *("accel-tables", "dwarf64", "dwarf-inlined-strings", "dwarf-sections-as-references"),
    *("dwarf-version", "emit-func-debug-line-table-offsets", "generate-type-units"),
    *("minimize-addr-in-v5", "no-dwarf-ranges-section"),
)
# These look a function up by its name, or make other names from it.
_NEED_NAMES = (
    "basic-block-sections",
    "fs-profile-file",
    "split-machine-functions",
    "enable-split-machine-functions",
)


@dataclass(frozen=True)
class Fork:
    """The module waits for its shards to be extracted and run."""

    work: ShardWork
    shards: list[Shard]
    walks: list[Walk | None]
    checkpoint: "Checkpoint | None" = None


class Checkpoint(NamedTuple):
    """A module as it was before a split, where the work that led to it cannot be done over."""

    name: str
    identifier: str
    bitcode: bytes
    stages: tuple[Stage, ...]


def split(loaded: LoadedModule, view: ModuleView, log: Log) -> Fork | Whole:
    job = loaded.job
    stages = _candidates(loaded)
    if job.schedule.value is serial:
        return Whole("the schedule is serial")
    if job.unsplit:
        return Whole(job.unsplit)
    if option := job.recipe.reporting_option:
        return Whole(f"-{option} reports on the whole module")
    if not stages:
        return Whole(_one_object(job))
    count = limits.extent(stages, view, loaded.walked)
    if isinstance(count, Whole):
        return count
    stages = stages[:count]
    if not job.repeatable and stages[0].scope != "codegen" and (calls := loaded.forbidden_calls()):
        return Whole(f"the calls to '{calls[0]}' must be optimized away")
    public = _public(stages)
    find = units.of_calls if public.scope == "cgscc" else units.of_functions
    if public.makes_code:
        find = partial(units.of_objects, whole_units=_needs_whole_units(job, view))
    module = Summary(view, job.grain, lambda: find(view.symbols))
    with log.span("schedule", "plan"):
        groups = _ask(job.schedule.value, public, module)
    if isinstance(groups, Whole):
        return groups

    checkpoint = _checkpoint(loaded, stages, view, log) if public.makes_code else None
    loaded.stages = loaded.stages[count:]
    with log.span("partition", "split", grain=grain_for(public, module)) as span:
        layout = _layout(public, stages[0], module, groups)
        work = _begin(loaded, stages, view, layout)
        span.details.update(shards=len(layout.shards), sent=(*work.needs, *work.values))
    shards = _described(layout, view, loaded.name, public.scope)
    return Fork(work, shards, [part.walk for part in layout.shards], checkpoint)


def _checkpoint(
    loaded: LoadedModule, stages: Sequence[Stage], view: ModuleView, log: Log
) -> Checkpoint | None:
    """Shards can fail where the whole module would not, because of assembly or debug info."""
    job = loaded.job
    if job.repeatable:
        return None
    risky = view.symbols.assembly or view.outline.debug_info or loaded.forbidden_calls()
    if not (risky or job.compares):
        return None
    with log.span("copy", "split"):
        settled = tuple(replace(stage, conditions=(), analyses=()) for stage in stages)
        return Checkpoint(loaded.name, view.outline.identifier, loaded.module.bitcode(), settled)


def _is_given(job: Job, options: Sequence[str]) -> bool:
    return any(name in options for name, _ in job.recipe.llvm_options)


def _needs_whole_units(job: Job, view: ModuleView) -> bool:
    unusual = bool(job.target.dwo) or _is_given(job, _UNUSUAL_DWARF)
    return view.outline.debug_info and (unusual or not view.outline.plain_dwarf)


def _one_object(job: Job) -> str:
    """Why code cannot be generated in shards, whatever the module. Empty if it can."""
    if job.emit == "asm":
        return "assembly is written as one file"
    given = (
        name for name, value in job.recipe.llvm_options if value not in ("0", "false", "never")
    )
    return next((_ONE_OBJECT[name] for name in given if name in _ONE_OBJECT), "")


def _candidates(loaded: LoadedModule) -> Sequence[Stage]:
    job, stages = loaded.job, loaded.stages
    # Finalizers see the module whole, after its last pass.
    if stages[-1].scope == "codegen" and (_one_object(job) or loaded.hooks["finalizer"]):
        stages = stages[:-1]
    if job.audit:  # What the audit cut apart must not share a split.
        claimants = job.recipe.catalog.module_claimants
        stages = stages[: next((n for n, s in enumerate(stages, 1) if s.python & claimants), None)]
    return stages


def _public(stages: Sequence[Stage]) -> summary.Stage:
    costs = facts.FUNCTION_PASSES | facts.CGSCC_PASSES
    return summary.Stage(
        stages[0].scope,
        tuple(name for stage in stages for _, name in stage.passes),
        makes_code=stages[-1].scope == "codegen",
        has_python=any(stage.python for stage in stages),
        cost=sum(costs.get(n, CHEAP) for s in stages if s.scope != "module" for _, n in s.passes),
    )


def _ask(
    schedule: summary.Schedule, stage: summary.Stage, module: Summary
) -> list[list[int]] | Whole:
    culprit = f"schedule '{getattr(schedule, '__name__', schedule)}', on a {stage.scope} stage"
    try:
        answer = schedule(stage, module)
        if answer is None or isinstance(answer, Whole):
            return answer or Whole("the schedule left it whole")
        groups = answers.checked(answer, module._units, by_calls=stage.scope == "cgscc")
    except Exception as problem:
        cause = None if isinstance(problem, Error) else problem
        raise ModuleError(f"{culprit}: {explain(problem)}") from cause
    return groups or Whole("there is no function to spread")


def _layout(
    public: summary.Stage, first: Stage, module: Summary, groups: list[list[int]]
) -> Layout:
    found, grain = module._units, grain_for(public, module)
    if public.makes_code:
        return partition.for_code(found, groups, grain)
    if public.scope == "cgscc":
        spread = grain if first.simplifiers else None
        return cgscc.for_walking(found, groups, spread, all_data=public.has_python)
    return partition.for_splicing(found.symbols, groups, all_data=public.has_python)


def _begin(
    loaded: LoadedModule, stages: Sequence[Stage], view: ModuleView, layout: Layout
) -> ShardWork:
    module, job, symbols = loaded.module, loaded.job, view.symbols
    for_code, walking = stages[-1].scope == "codegen", stages[0].scope == "cgscc"
    python = any(stage.python for stage in stages)
    forbidden = loaded.forbidden_calls() if for_code and len(stages) > 1 else []
    wanted = {a for stage in stages for a in stage.needs} & (facts.CARRIED | facts.RECOMPUTED)
    # A shard cannot wait to hear what function-attrs finds in the others, so it is told what that
    # finds now. The passes in between keep all of that true, and seldom add to it.
    refining = {name for stage in stages[1:] if stage.scope == "cgscc" for name in stage.names}
    preview = [f"cgscc({name})" for name in sorted(refining & facts.REFINING)]
    # These stages ask for them themselves, and later ones count on that.
    if walking or any(map(limits.asks_for_globals_aa, stages)):
        preview += (f"require<{analysis}>" for analysis in sorted(wanted))
    # A Python pass on another shard could make GlobalsAA's facts false.
    needs = tuple(sorted(wanted - {"globals-aa"} if python else wanted))
    left = not for_code and bool(units.left_whole(symbols))
    alone = not (python or walking)
    names = symbols.stable_names if alone and not _is_given(job, _NEED_NAMES) else symbols.names
    loaded.split = Split(stages, layout, names, left)
    preamble = symbols.assembly.preamble if for_code else ""
    own = (for_code, alone, names, layout.exported, sorted(symbols.assembly.named), layout.loose)
    plan = (*own, preamble, _needs_whole_units(job, view))
    module.begin_split(plan, ",".join(preview), "globals-aa" in needs)
    work = ShardWork(
        replace(job.recipe, libraries=tuple(Source(x.name, b"") for x in job.recipe.libraries)),
        tuple(stages),
        needs,
        job.optimizer_target(loaded.triple),
        job.code_target(view.outline) if for_code else None,
        view.outline.identifier,
        job.audit,
        loaded.host.states,
        {name: loaded.host.values[name] for name, _ in stages[0].analyses},
        keep_ir=for_code and job.keep_ir,
        missing=tuple(forbidden),
    )
    if not job.cache_keys or (for_code and reads_files(symbols)):
        return work
    settings = (
        needs,
        work.optimizer_target,
        work.code_target,
        work.identifier,
        work.keep_ir,
        work.missing,
    )
    return replace(
        work, cache=job.cache_keys.for_shards(stages, settings, work.states, work.values)
    )


def _described(layout: Layout, view: ModuleView, module: str, scope: str) -> list[Shard]:
    paths = [part.size for part in layout.shards]
    for number, part in reversed(list(enumerate(layout.shards))):
        for earlier in part.walk.inputs if part.walk else ():
            paths[earlier] = max(paths[earlier], layout.shards[earlier].size + paths[number])
    names, flags = view.symbols.labels, view.symbols.flags
    return [
        Shard(
            module,
            scope,
            n,
            tuple(names[s] for s in part.owned if flags[s] & FUNCTION),
            part.size,
            path,
        )
        for n, (part, path) in enumerate(zip(layout.shards, paths, strict=True))
    ]
