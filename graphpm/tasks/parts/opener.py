"""How a task gets at its part, and the look-up in the cache that comes before its work on it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from graphpm.cache.lookup import Stale, Value
from graphpm.errors import Crash, Error
from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.plan.scheduling.interface import Whole
from graphpm.serialization.trace import Span
from graphpm.summary.liveness import Uses
from graphpm.tasks.parts import stand_ins
from graphpm.tasks.parts.work import PartWork
from graphpm.tasks.whole import refusal_for


class Opener(Protocol):
    """What differs between compiling a shard (shard.py) and a region (region.py)."""

    @property
    def is_region(self) -> bool:
        """A region may fail before code generation where the whole module would not."""

    @property
    def spans(self) -> Sequence[Span]:
        """Of what it has done before the cache was asked."""

    @property
    def nodes(
        self,
    ) -> Sequence[int]: ...  # These are as in `Code`, once it has a key or is open.
    @property
    def checksums(self) -> Sequence[str]: ...
    @property
    def lines(self) -> Sequence[int]: ...  # Empty if it is opened with its real lines.

    def cache_key(self) -> object:
        """Stands for all of the part that its object file depends on."""

    def open(self, log: Log) -> _native.IRModule:
        """The part as a module that is ready for passes."""

    def seal(self, module: _native.IRModule, pic: bool) -> tuple[list[str], Uses | None]:
        """Readies it for code generation. Returns the symbols that other parts may use."""


class PartSource(Protocol):
    def opener(self, work: PartWork, number: int, name: str) -> Opener: ...


def attempt(
    kind: type[Value],
    compute: Callable[[Log], TaskResult[Value, None]],
    work: PartWork,
    number: int,
    part: Opener,
    name: str,
    also: object = None,
) -> TaskResult[Value | Whole, None]:
    """Calls `compute`, unless the cache has its result, which depends on the part and on `also`.
    If a region fails, the value is that failure, as a reason to merge the program whole."""
    done: TaskResult[Value | Whole, None]
    try:
        key = work.cache and (kind.__name__, part.cache_key(), also)
        with stand_ins.reporting_real(part.lines):
            done = work.cached(kind, key, lambda: compute(Log(name)), name, number)
    except Error as problem:
        if isinstance(problem, Crash | Stale) or not part.is_region:
            raise
        done = (log := Log(name)).done(refusal_for(problem, log))
    return replace(done, spans=[*part.spans, *done.spans])
