"""Python's module analyses, which are computed between stages and kept as plain data.

One alone runs where the module is. Independent ones each become a task with a copy of it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

from graphpm.graph.stages import Stage
from graphpm.llvm import _native
from graphpm.llvm.source import ModuleError
from graphpm.llvm.target import Target
from graphpm.observe.watcher import this_task
from graphpm.passes.tree import Pass
from graphpm.pipeline.recipe import Recipe
from graphpm.python_passes import records
from graphpm.python_passes.catalog import AnyAnalysis, Catalog
from graphpm.schedulers.scheduler import Task
from graphpm.serialization.envelope import Envelope
from graphpm.serialization.trace import PassRun
from graphpm.tasks.log import Log, TaskResult
from graphpm.tasks.python.host import Host, same


@dataclass(frozen=True)
class Analyze:
    """The module waits for these analyses, each given with the pass that first needs it."""

    users: dict[str, tuple[int, str]]
    known: dict[str, bytes]
    envelope: bytes
    target: Target
    large: bool


def missing(stage: Stage, catalog: Catalog, host: Host) -> dict[str, tuple[int, str]]:
    users: dict[str, tuple[int, str]] = {}
    for name, index in stage.analyses:
        wanted = catalog.analyses[name]
        for analysis in (*_module_needs(catalog, wanted), wanted):
            if analysis.name not in host.values:
                users.setdefault(analysis.name, (index, dict(stage.passes)[index]))
    return users


def any_independent(names: Iterable[str], catalog: Catalog) -> bool:
    """`names` has each analysis after those that it needs."""
    analyses = [catalog.analyses[name] for name in names]
    return any(first not in catalog.needs(later) for first, later in combinations(analyses, 2))


def compute(host: Host, analysis: AnyAnalysis, user: tuple[int, str], log: Log) -> bytes:
    with log.span(analysis.name, "analysis") as span:
        this_task.watcher.analysis("computed", analysis.name, None)
        value = host.values[analysis.name] = host.analyze(analysis)
        span.passes = [PassRun(*user, 0, 0, 0.0, {"": {analysis.name: 1}}, {})]
        host.report(span.passes)
    span.passes[0].analysis_seconds[analysis.name] = span.seconds
    return value


def tasks(step: Analyze, recipe: Recipe, module: str) -> list[Task]:
    catalog = recipe.catalog

    def computing(name: str) -> Task:
        needs = _module_needs(catalog, catalog.analyses[name])
        inputs = tuple(one.name for one in needs if one.name in step.users)
        return Task(name, _on_copy, (step, recipe, module, name, inputs), inputs, python=step.large)

    return list(map(computing, step.users))


def _on_copy(
    step: Analyze,
    recipe: Recipe,
    module: str,
    name: str,
    inputs: Sequence[str],
    *given: TaskResult[bytes],
) -> TaskResult[bytes]:
    log = Log(module)
    with log.span("read", "split"):
        envelope = Envelope.unpack(step.envelope)
        copy = _native.read_own(envelope.bitcode, envelope.name)
        Recipe("").load(copy, step.target)
    host = Host(recipe, copy)
    host.values = step.known | {key: done.value for key, done in zip(inputs, given, strict=True)}
    value = compute(host, recipe.catalog.analyses[name], step.users[name], log)
    copy.close()
    return log.done(value)


def invalidate(
    host: Host, catalog: Catalog, passes: Sequence[Pass], runs: Iterable[PassRun], audit: bool
) -> list[PassRun]:
    """Drops what the passes that really changed something do not preserve."""
    ran, dropped = sorted(runs, key=lambda run: run.index), []
    for name in list(host.values):
        analysis = catalog.analyses[name]
        claims = []
        for run in ran:
            item = passes[run.index]
            # An adaptor puts loops into a standard form, whatever its passes then do.
            if item.scope == "loop" or (
                (run.changes or item.name == "invalidate") and not catalog.survives(analysis, item)
            ):
                host.forget(analysis, run.index)
                dropped.append(PassRun(run.index, run.name, 0, 0, 0.0, {}, {name: 1}))
                break
            if run.changes and catalog.find(item):
                claims.append(item.text)
        else:
            if audit and claims and not _equal(host.values[name], host.analyze(analysis)):
                raise ModuleError(
                    f"pass '{claims[0]}': audit: it claims to preserve '{name}', "
                    f"but changed that analysis's result"
                )
    return dropped


def _equal(old: bytes, new: bytes) -> bool:
    return old == new or same(records.unpack(old), records.unpack(new))


def _module_needs(catalog: Catalog, analysis: AnyAnalysis) -> list[AnyAnalysis]:
    return [needed for needed in catalog.needs(analysis) if needed.scope == "module"]
