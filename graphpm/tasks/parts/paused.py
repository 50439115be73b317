"""A region between two rounds, as bitcode, and the task that takes it through LLVM's passes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.pipeline.identity import digest
from graphpm.plan.scheduling.interface import Whole
from graphpm.summary.edits import Edits, RegionGraph
from graphpm.tasks.context import TaskContext
from graphpm.tasks.describe import symbols_of
from graphpm.tasks.parts.opener import Opener, PartSource, attempt
from graphpm.tasks.parts.region import seal
from graphpm.tasks.parts.work import PartWork

_EMPTY = RegionGraph({}, {}, ())


@dataclass(frozen=True)
class Paused:
    bitcode: bytes = b""
    digest: str = ""
    graph: RegionGraph = _EMPTY
    nodes: Sequence[int] = ()  # These two are as in `Code`.
    checksums: Sequence[str] = ()

    @classmethod
    def of(cls, module: _native.IRModule, nodes: Sequence[int]) -> Self:
        bitcode = module.bitcode()
        return cls(bitcode, digest(bitcode), RegionGraph.of(symbols_of(module)), nodes)

    @property
    def nbytes(self) -> int:
        return len(self.bitcode)

    def to_plain(self) -> Any:
        return self.bitcode, self.digest, self.graph, self.nodes

    @classmethod
    def from_plain(cls, plain: Any) -> Self:
        bitcode, own, graph, nodes = plain
        return cls(bitcode, own, RegionGraph(*graph), nodes)


class Resumed(NamedTuple):
    """A region that is to go on."""

    paused: Paused
    news: tuple[Edits, ...] = ()  # What Python passes have done in other regions since.

    def opener(self, work: PartWork, number: int, name: str) -> "ResumedOpener":
        return ResumedOpener(work, number, self)


class ResumedOpener:
    """See `Opener` in opener.py."""

    lines = spans = ()
    is_region = True

    def __init__(self, work: PartWork, number: int, source: Resumed) -> None:
        self._work, self._number, self._source = work, number, source
        self.nodes, self.checksums = source.paused.nodes, source.paused.checksums

    def cache_key(self) -> object:
        return self._source.paused.digest, self.nodes, self._source.news

    def open(self, log: Log) -> _native.IRModule:
        with log.span("read", "split", shard=self._number):
            module = _native.read_own(self._source.paused.bitcode, self._work.identifier)
            self._work.recipe.configure(module)
            module.discard_value_names()
            for edits in self._source.news:
                _native.take_edits(module, edits)
        return module

    def seal(self, module: _native.IRModule, pic: bool) -> tuple[list[str], None]:
        return seal(module, pic), None


def optimize_region(
    context: TaskContext, work: PartWork, number: int, source: PartSource
) -> TaskResult[Paused, RegionGraph | Whole]:
    part, name = source.opener(work, number, context.module), context.module
    done = attempt(Paused, partial(_optimize, work, number, part), work, number, part, name)
    if isinstance(done.value, Whole):
        return TaskResult(Paused(), done.value, done.spans, [], [])
    paused = replace(done.value, nodes=part.nodes, checksums=part.checksums)
    return TaskResult(paused, paused.graph, done.spans, done.warnings, done.records)


def _optimize(work: PartWork, number: int, part: Opener, log: Log) -> TaskResult[Paused, None]:
    module = part.open(log)
    work.run(module, log, number)
    with log.span("write", "split", shard=number):
        paused = Paused.of(module, part.nodes)
        module.close()
    return log.done(paused, module)
