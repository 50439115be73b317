"""Python's module and program analyses, which are computed between stages and kept as plain
data."""

from collections.abc import Callable, Iterable, Sequence

from graphpm.llvm.source import ModuleError
from graphpm.observe.log import Log
from graphpm.observe.watcher import this_task
from graphpm.passes.tree import Pass
from graphpm.python_passes import records
from graphpm.python_passes.catalog import Catalog
from graphpm.python_passes.program import unpack_result
from graphpm.serialization.trace import PassRun
from graphpm.tasks.python.host import Host, same


def compute(host: Host, catalog: Catalog, name: str, user: tuple[int, str], log: Log) -> bytes:
    analysis = catalog.analyses[name]
    value = host.values[name] = traced(catalog, name, user, log, lambda: host.analyze(analysis))
    host.report(log.spans[-1].passes)
    return value


def traced(
    catalog: Catalog, name: str, user: tuple[int, str], log: Log, work: Callable[[], bytes]
) -> bytes:
    """Enters the `work` in the trace as the analysis, and passes its result on to finalizers."""
    with log.span(name, "analysis") as span:
        this_task.watcher.analysis("computed", name, None)
        value = work()
    span.passes = [
        PassRun(*user, 0, 0, 0.0, {"": {name: 1}}, {}, analysis_seconds={name: span.seconds})
    ]
    analysis = catalog.analyses[name]
    if analysis.scope == "program" and catalog.is_reported(analysis):
        log.records.append(records.Record(records.RESULT, "", name, value))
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
                (run.claims or item.name == "invalidate") and not catalog.survives(analysis, item)
            ):
                host.forget(analysis, run.index)
                dropped.append(PassRun(run.index, run.name, 0, 0, 0.0, {}, {name: 1}))
                break
            if run.claims and catalog.find(item):
                claims.append(item.text)
        else:
            if (
                audit
                and claims
                and not _equal(analysis.scope, host.values[name], host.analyze(analysis))
            ):
                raise ModuleError(
                    f"pass '{claims[0]}': audit: it claims to preserve '{name}', "
                    f"but changed that analysis's result"
                )
    return dropped


def _equal(scope: str, old: bytes, new: bytes) -> bool:
    unpack = unpack_result if scope == "program" else records.unpack
    return old == new or same(unpack(old), unpack(new))
