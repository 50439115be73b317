"""What a task reports: its spans for the trace, its warnings, and its Python passes' records."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import blame
from graphpm.observe.observation import Observed
from graphpm.python_passes.records import Record
from graphpm.schedulers.workspace import this_worker
from graphpm.serialization.trace import Span

Value = TypeVar("Value", covariant=True)
Reply = TypeVar("Reply", covariant=True)
Made = TypeVar("Made")
Said = TypeVar("Said")


@dataclass(frozen=True)
class TaskResult(Generic[Value, Reply]):
    """The result of every task."""

    value: Value  # For other tasks. It may be IR.
    reply: Reply  # For the strategy. It is small.
    spans: list[Span]
    warnings: list[str]
    records: list[Record]
    seen: Observed = field(default_factory=Observed)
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
        try:
            with blame(f"{self.module}: code generation" if category == "codegen" else self.module):
                yield span
        except Error as problem:  # There may be no result, so the error takes the spans along.
            span.details["failed"] = True
            vars(problem).setdefault("spans", self.spans)
            raise
        finally:
            span.seconds += time.monotonic() - span.start
            span.cpu_seconds = time.thread_time() - cpu + (span.cpu_seconds or 0)
            self.spans.append(span)

    @contextmanager
    def keeping_warnings(self, module: _native.IRModule) -> Iterator[None]:
        """An error takes along what the task has been warned of, as there will be no result."""
        try:
            yield
        except Error as problem:
            vars(problem)["warnings"] = self.done(None, module).warnings
            raise

    def done(self, value: Made, module: _native.IRModule | None = None) -> TaskResult[Made, None]:
        """The task's result, with what LLVM has warned of in `module`."""
        return self.replying(None, value, module)

    def replying(
        self, reply: Said, value: Made, module: _native.IRModule | None = None
    ) -> TaskResult[Made, Said]:
        """The same, for a task that has something to tell the strategy."""
        warnings = [*self.warnings, *(module.take_warnings() if module else ())]
        named = [f"{self.module}: {text}" for text in warnings]
        return TaskResult(value, reply, self.spans, named, self.records)
