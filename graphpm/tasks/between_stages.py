"""The tasks through which a module's Python passes get what they wait for between stages: their
initializers' states, module analyses, and the answers to their conditions."""

from collections.abc import Sequence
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
from graphpm.tasks.loaded import LoadedModule
from graphpm.tasks.python.hooks import HookCall, ModuleHooks
from graphpm.tasks.python.host import Host
from graphpm.tasks.python.module_analyses import compute
from graphpm.tasks.whole import copy_of, summarized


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
        if one.scope == "module":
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
        compute(loaded.host, loaded.catalog.analyses[name], user, log)


def copy_for_analyses(context: TaskContext) -> TaskResult[Copy, None]:
    loaded, log = context.open()
    with log.span("copy", "split"):
        copy = Copy(copy_of(loaded), loaded.job.recipe, loaded.target, dict(loaded.host.values))
    return log.done(copy)


def analyze_copy(
    context: TaskContext, analysis: ModuleAnalysis, copy: Copy, given: list[Computed]
) -> TaskResult[bytes, None]:
    """`given` are the other analyses that it needs."""
    log = Log(context.module)
    with log.span("read", "split"):
        module = _native.read_own(copy.envelope.bitcode, copy.envelope.name)
        Recipe("").load(module, copy.target)
    host = Host(copy.recipe, module)
    host.values = copy.analyses | dict(given)
    value = compute(host, copy.recipe.catalog.analyses[analysis.name], analysis.user, log)
    module.close()
    return log.done(value)


def take_analyses(context: TaskContext, given: list[Computed]) -> TaskResult[None, ModuleSummary]:
    loaded, log = context.open()
    loaded.host.values |= dict(given)
    return summarized(loaded, log)
