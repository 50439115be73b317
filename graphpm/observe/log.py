"""What all tasks share: running a stage, and reporting what they did."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from graphpm.errors import Error
from graphpm.frozen import frozen
from graphpm.graph.stages import PipelineStage
from graphpm.llvm import _native
from graphpm.llvm.source import blame
from graphpm.llvm.target import Target
from graphpm.observe.observation import Observed
from graphpm.observe.watcher import this_task
from graphpm.python_passes.records import Record
from graphpm.schedulers.workspace import this_worker
from graphpm.serialization.trace import PassRun, Span

if TYPE_CHECKING:
    from graphpm.tasks.python.host import Host

Value = TypeVar("Value")
ALL_PASSES = (0, 2**32 - 1)
_MEASURED = [one.name for one in fields(PassRun)][2:]


@frozen
class TaskResult(Generic[Value]):
    """The result of every task."""

    value: Value
    spans: list[Span]
    warnings: list[str]
    records: list[Record]
    seen: Observed = field(default_factory=Observed)
    summary: Any = None  # What the planner is told. It is small, and `value` may be IR.
    nbytes: int = 0  # Of the IR or the code in `value`.


@dataclass
class Log:
    """Collects one task's spans, and blames its failures on its module."""

    module: str
    spans: list[Span] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    seen: list[Observed] = field(default_factory=list)
    last: list[int] | None = None
    """In the engine: the trace's tasks that this module's next ones wait for."""

    @contextmanager
    def span(self, name: str, category: str, **details: Any) -> Iterator[Span]:
        span = Span(
            name, category, self.module, this_worker.name, time.monotonic(), details=details
        )
        cpu = time.thread_time()
        with blame(f"{self.module}: code generation" if category == "codegen" else self.module):
            yield span
        span.seconds += time.monotonic() - span.start
        span.cpu_seconds = time.thread_time() - cpu + (span.cpu_seconds or 0)
        self.spans.append(span)

    @contextmanager
    def _keeping_warnings(self, module: _native.IRModule) -> Iterator[None]:
        """An error takes along what the task has been warned of, as there will be no result."""
        try:
            yield
        except Error as problem:
            vars(problem)["warnings"] = self.done(None, module).warnings
            raise

    def done(
        self, value: Value, module: _native.IRModule | None = None, summary: object = None
    ) -> TaskResult[Value]:
        warnings = [*self.warnings, *(module.take_warnings() if module else ())]
        named = [f"{self.module}: {text}" for text in warnings]
        return TaskResult(value, self.spans, named, self.records, summary=summary)

    def run(
        self,
        host: "Host",
        stage: PipelineStage,
        only: set[int] | None = None,
        passes: tuple[int, int] = ALL_PASSES,
        **details: Any,
    ) -> Span:
        """Runs a stage's passes on the host's module, or on `only` some of its functions."""
        names = dict(stage.passes)
        if stage.point:
            details["point"] = stage.point
        with (
            self._keeping_warnings(host.module),
            self.span(stage.label, stage.scope, **details) as span,
        ):
            cancellation = this_worker.workspace.cancellation
            with (
                host.serving() as python,
                this_task.watcher.watching(host.module, span, names) as watch,
            ):
                ran = host.module.run(stage.slices, only, passes, cancellation, python, *watch)
            span.passes = [
                PassRun(r.index, names[r.index], *(getattr(r, name) for name in _MEASURED))
                for r in ran
                if r.index in names
            ]
        self.records += host.report(span.passes)
        return span

    def emit(
        self,
        module: _native.IRModule,
        target: Target,
        *,
        assembly: bool = False,
        plugins: Sequence[str] = (),
        **details: Any,
    ) -> tuple[bytes, bytes]:
        """The code, and its split DWARF if the target asks for that."""
        with (
            self._keeping_warnings(module),
            self.span("codegen", "codegen", **details) as span,
            this_task.watcher.watching(module, span) as watch,
        ):
            return module.emit(target, assembly, plugins, *watch)
