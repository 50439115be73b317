"""What all tasks share: running a stage, and reporting what they did."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from graphpm.graph.stages import Stage
from graphpm.llvm import _native
from graphpm.llvm.source import blame
from graphpm.run.host import Host
from graphpm.run.records import Record
from graphpm.schedulers.workspace import current
from graphpm.serialization.trace import PassRun, Span

Value = TypeVar("Value")
ALL_PASSES = (0, 2**32 - 1)


@dataclass(frozen=True)
class Done(Generic[Value]):
    """The result of every task."""

    value: Value
    spans: list[Span]
    warnings: list[str]
    records: list[Record]


@dataclass
class Log:
    """Collects one task's spans, and blames its failures on its module."""

    module: str
    spans: list[Span] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    last: list[int] | None = None
    """In the driver: the trace's tasks that this module's next ones wait for."""

    @contextmanager
    def span(self, name: str, category: str, **details: Any) -> Iterator[Span]:
        span = Span(name, category, self.module, current.name, time.monotonic(), details=details)
        with blame(f"{self.module}: code generation" if category == "codegen" else self.module):
            yield span
        span.seconds = time.monotonic() - span.start
        self.spans.append(span)

    def done(self, value: Value, module: _native.Module | None = None) -> Done[Value]:
        warnings = [*self.warnings, *(module.take_warnings() if module else ())]
        named = [f"{self.module}: {text}" for text in warnings]
        return Done(value, self.spans, named, self.records)

    def run(
        self,
        host: Host,
        stage: Stage,
        only: set[int] | None = None,
        passes: tuple[int, int] = ALL_PASSES,
        **details: Any,
    ) -> Span:
        """Runs a stage's passes on the host's module, or on `only` some of its functions."""
        names = dict(stage.passes)
        if stage.point:
            details["point"] = stage.point
        with self.span(stage.label, stage.scope, **details) as span:
            with host.serving() as python:
                ran = host.module.run(
                    stage.slices, only, passes, current.workspace.cancellation, python
                )
            span.passes = [
                PassRun(
                    r.index, names[r.index], r.runs, r.changes, r.seconds, r.computed, r.invalidated
                )
                for r in ran
                if r.index in names
            ]
        self.records += host.report(span.passes)
        return span
