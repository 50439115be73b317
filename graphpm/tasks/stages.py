"""The one loop that runs stages, on a whole module, a shard or a region, and code generation."""

from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import NamedTuple

from graphpm.graph.stages import PipelineStage
from graphpm.llvm import _native
from graphpm.llvm.target import Target
from graphpm.observe.log import Log
from graphpm.observe.watcher import this_task
from graphpm.plan.scheduling.built_in import SMALLEST_SPLIT
from graphpm.plan.steps import Step
from graphpm.schedulers.workspace import this_worker
from graphpm.serialization.trace import PassRun, Span
from graphpm.tasks.python.host import Host

_MEASURED = [one.name for one in fields(PassRun)][2:]


class Portion(NamedTuple):
    """Some of a stage's work. By default it is all."""

    passes: tuple[int, int] = (0, 2**32 - 1)  # A range of their indices.
    only: set[int] | None = None  # The functions to run them on.


_ALL = Portion()


def run_stages(
    host: Host, steps: Sequence[Step], log: Log, portion: Portion = _ALL, **where: int
) -> Iterator[Span]:
    """Runs the steps on the host's module, and yields each one's span as it ends. `where` is for
    the trace."""
    module = host.module
    for step in steps:
        if step.if_small and not module.has_fewer_than(SMALLEST_SPLIT):
            return
        if step.drops_imports:
            drop_imports(module, log, **where)
        refresh(module, step.refresh, log)
        if step.refines_context:
            module.refine_context()
        details = {"whole": step.whole, "point": step.stage.point}
        given = {key: value for key, value in details.items() if value}
        with (
            log.keeping_warnings(module),
            log.span(step.stage.label, step.stage.scope, **where, **given) as span,
        ):
            _run(host, step.stage, portion, span)
        log.records += host.report(span.passes)
        yield span


def _run(host: Host, stage: PipelineStage, portion: Portion, span: Span) -> None:
    """Gives the span what each pass has done, even if a later one fails."""
    names, cancellation = dict(stage.passes), this_worker.workspace.cancellation
    passes, only = portion
    with (
        host.serving() as python,
        this_task.watcher.watching(host.module, span, names) as (watch, hook),
    ):
        ran = None
        try:
            ran = host.module.run(stage.slices, only, passes, cancellation, python, watch, hook)
        finally:
            span.passes = [
                PassRun(one.index, names[one.index], *(getattr(one, name) for name in _MEASURED))
                for one in ran or watch.before_failure
                if one.index in names
            ]


def drop_imports(region: _native.IRModule, log: Log, **where: int) -> None:
    """LLVM would take the imports that it has not inlined through all the later passes."""
    with log.span("drop imports", "split", **where):
        _native.drop_imported_functions(region)


def refresh(module: _native.IRModule, analyses: Sequence[str], log: Log) -> None:
    """Function passes use a module analysis only if it is cached, so it is computed for them."""
    if analyses:
        with log.span(", ".join(analyses), "analysis"):
            module.run_text(",".join(f"invalidate<{a}>,require<{a}>" for a in analyses))


def generate_code(
    module: _native.IRModule,
    target: Target,
    log: Log,
    *,
    assembly: bool = False,
    plugins: Sequence[str] = (),
    **details: object,
) -> tuple[bytes, dict[str, bytes]]:
    """The code, and the file of its split DWARF if the target asks for that."""
    with (
        log.keeping_warnings(module),
        log.span("codegen", "codegen", **details) as span,
        this_task.watcher.watching(module, span) as watch,
    ):
        code, dwo = module.emit(target, assembly, plugins, *watch)
    return code, {target.dwo: dwo} if dwo else {}
