"""The tasks through which a module's Python passes get what they wait for between stages: their
initializers' states, module analyses, and the answers to their conditions."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from graphpm.graph.stages import ModuleAnalysis, PipelineStage
from graphpm.llvm import _native
from graphpm.llvm.target import Target
from graphpm.observe.log import Log, TaskResult
from graphpm.pipeline.recipe import Recipe
from graphpm.python_passes.records import Record, unpack
from graphpm.serialization.envelope import Envelope
from graphpm.summary.module import ModuleSummary
from graphpm.tasks.context import TaskContext
from graphpm.tasks.job import Job
from graphpm.tasks.loaded import LoadedModule
from graphpm.tasks.python.hooks import HookCall, ModuleHooks
from graphpm.tasks.python.host import Host, definitions, reduce
from graphpm.tasks.python.module_analyses import compute, traced
from graphpm.tasks.whole import Output, copy_of, summarized


class Copy(NamedTuple):
    """A module for an analysis to read on another worker."""

    envelope: Envelope
    recipe: Recipe
    target: Target
    analyses: dict[str, bytes]  # Those that are known.


class Computed(NamedTuple):
    name: str  # Of a module analysis.
    value: bytes


def copy_for_hooks(context: TaskContext, kind: str) -> TaskResult[HookCall, None]:
    loaded, log = context.open()
    passes, loaded.hooks[kind] = loaded.hooks[kind], []
    with log.span("copy", "hooks"):
        call = HookCall(kind, passes, copy_of(loaded))
    return log.done(call)


def call_hooks(
    context: TaskContext, hooks: ModuleHooks, records: Sequence[Record], call: HookCall
) -> TaskResult[dict[str, bytes], None]:
    log = Log(context.module)
    hooks.run(call, records, log)
    return log.done(hooks.states)


def take_states(context: TaskContext, states: dict[str, bytes]) -> TaskResult[None, ModuleSummary]:
    loaded, log = context.open()
    loaded.host.states |= states
    return summarized(loaded, log)


def decide(
    context: TaskContext, stage: PipelineStage, condition: str
) -> TaskResult[None, ModuleSummary]:
    """A `when` is decided once, as its first stage comes up."""
    loaded, log = context.open()
    analysis = loaded.catalog.analyses[condition.partition(";")[0]]
    for one in (*loaded.catalog.needs(analysis), analysis):
        if one.scope != "function":
            _ensure(loaded, one.name, stage.passes[0], log)
    loaded.conditions[condition] = bool(unpack(loaded.host.values[analysis.name]))
    return summarized(loaded, log)


def analyze(
    context: TaskContext, analyses: Sequence[ModuleAnalysis]
) -> TaskResult[None, ModuleSummary]:
    loaded, log = context.open()
    for one in analyses:
        _ensure(loaded, one.name, one.user, log)
    return summarized(loaded, log)


def _ensure(loaded: LoadedModule, name: str, user: tuple[int, str], log: Log) -> None:
    if name not in loaded.host.values:
        compute(loaded.host, loaded.catalog, name, user, log)


def copy_for_analyses(context: TaskContext) -> TaskResult[Copy, None]:
    loaded, log = context.open()
    with log.span("copy", "split"):
        copy = Copy(copy_of(loaded), loaded.job.recipe, loaded.target, dict(loaded.host.values))
    return log.done(copy)


def analyze_copy(
    context: TaskContext, analysis: ModuleAnalysis, copy: Copy, given: list[Computed]
) -> TaskResult[bytes, None]:
    """`given` are the other analyses that it needs."""
    host = _read(copy, log := Log(context.module))
    host.values |= dict(given)
    value = compute(host, copy.recipe.catalog, analysis.name, analysis.user, log)
    host.module.close()
    return log.done(value)


def map_copy(
    context: TaskContext, analysis: str, copy: Copy, share: int, shares: int
) -> TaskResult[bytes, None]:
    """The values of a program analysis's maps for one share of the module's definitions."""
    host = _read(copy, log := Log(context.module))
    with log.span(f"map {analysis}", "analysis", shard=share):
        declared = copy.recipe.catalog.analyses[analysis]
        values = host.map(declared, lambda module: definitions(module)[share::shares])
    host.module.close()
    return log.done(values)


def reduce_values(
    context: TaskContext,
    job: Job,
    analysis: ModuleAnalysis,
    mapped: list[bytes],
    results: Mapping[str, bytes],
) -> TaskResult[None, bytes]:
    """Replies with the result of a program analysis. `results` are those of the others."""
    log, catalog = Log(context.module), job.recipe.catalog
    work = partial(reduce, catalog, catalog.analyses[analysis.name], mapped, results)
    return log.replying(traced(catalog, analysis.name, analysis.user, log, work), None)


def reduce_on_module(
    context: TaskContext, analysis: ModuleAnalysis, mapped: list[bytes]
) -> TaskResult[None, ModuleSummary]:
    loaded, _ = context.open()
    done = reduce_values(context, loaded.job, analysis, mapped, loaded.host.values)
    loaded.host.values[analysis.name] = done.reply
    return summarized(loaded, Log(context.module, done.spans, records=done.records))


def report(
    context: TaskContext, hooks: ModuleHooks, job: Job, records: Sequence[Record], output: Output
) -> TaskResult[None, None]:
    """Calls the finalizers that take no module."""
    hooks.report(job.optimizer_target(output.triple), records, log := Log(context.module))
    return log.done(None)


def _read(copy: Copy, log: Log) -> Host:
    with log.span("read", "split"):
        module = _native.read_own(copy.envelope.bitcode, copy.envelope.name)
        Recipe("").load(module, copy.target)
    host = Host(copy.recipe, module)
    host.values = dict(copy.analyses)
    return host


def take_analyses(context: TaskContext, given: list[Computed]) -> TaskResult[None, ModuleSummary]:
    loaded, log = context.open()
    loaded.host.values |= dict(given)
    return summarized(loaded, log)
