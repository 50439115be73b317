"""Python's module analyses, which are computed between stages and kept as plain data."""

from collections.abc import Iterable, Sequence

from graphpm.llvm.source import ModuleError
from graphpm.observe.log import Log
from graphpm.observe.watcher import this_task
from graphpm.passes.tree import Pass
from graphpm.python_passes import records
from graphpm.python_passes.catalog import AnyAnalysis, Catalog
from graphpm.serialization.trace import PassRun
from graphpm.tasks.python.host import Host, same


def compute(host: Host, analysis: AnyAnalysis, user: tuple[int, str], log: Log) -> bytes:
    with log.span(analysis.name, "analysis") as span:
        this_task.watcher.analysis("computed", analysis.name, None)
        value = host.values[analysis.name] = host.analyze(analysis)
        span.passes = [PassRun(*user, 0, 0, 0.0, {"": {analysis.name: 1}}, {})]
        host.report(span.passes)
    span.passes[0].analysis_seconds[analysis.name] = span.seconds
    return value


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
