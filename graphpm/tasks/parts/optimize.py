"""The task that takes a shard through function passes, for its module to splice it back."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from graphpm.cache.keys import derive
from graphpm.observe.log import Log, TaskResult
from graphpm.serialization.envelope import Envelope
from graphpm.serialization.trace import PassRun
from graphpm.tasks.context import TaskContext
from graphpm.tasks.parts.shard import read_shard, write_shard
from graphpm.tasks.parts.work import PartWork


@dataclass(frozen=True)
class Optimized:
    envelope: Envelope
    runs: list[PassRun]  # From which the module learns what was invalidated.
    sizes: dict[int, int] = field(default_factory=dict)  # After a CGSCC stage, of its functions.
    inlined: dict[int, int] = field(default_factory=dict)  # The profile counts of inlined calls.
    stopped: Sequence[int] = ()  # The giant SCC at which its walk has stopped, in the SCC's order.
    pending: frozenset[int] = frozenset()  # What the walk would have come to after that SCC.
    excerpts: Sequence[bytes] = ()  # What later shards read in its place: see `imports.py`.
    excerpt_of: dict[int, int] = field(default_factory=dict)  # Which one has a function's body.

    @property
    def nbytes(self) -> int:
        return self.envelope.nbytes + sum(map(len, self.excerpts))

    @cached_property
    def key(self) -> str:
        """Stands for it in the cache keys of the many shards that are given it."""
        return derive(self)

    def to_plain(self) -> Any:
        runs = [
            vars(replace(run, changes=0, seconds=0.0, growth=0, analysis_seconds={}))
            for run in self.runs
        ]
        of_walk = self.sizes, dict(self.inlined), self.stopped, sorted(self.pending)
        return self.envelope.pack(), runs, *of_walk, self.excerpts, self.excerpt_of

    @classmethod
    def from_plain(cls, plain: Any) -> Self:
        envelope, runs, sizes, inlined, stopped, pending, excerpts, excerpt_of = plain
        runs = [PassRun(**run) for run in runs]
        of_walk = sizes, inlined, stopped, frozenset(pending), excerpts, excerpt_of
        return cls(Envelope.unpack(envelope), runs, *of_walk)


def optimize(
    _: TaskContext, work: PartWork, number: int, shard: Envelope
) -> TaskResult[Optimized, None]:
    def compute() -> TaskResult[Optimized, None]:
        module = read_shard(work, number, shard, log := Log(shard.name))
        module.pin(set())
        runs = work.run(module, log, number)
        module.unpin()
        return log.done(Optimized(write_shard(shard, module, log, number), runs), module)

    return work.cached(Optimized, shard, compute, shard.name, number)
