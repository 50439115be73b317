"""The task that takes a shard through function passes, for its module to splice it back."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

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
    released: frozenset[int] = frozenset()  # Callers that inlining has taken out of a giant SCC.

    @property
    def nbytes(self) -> int:
        return self.envelope.nbytes

    def to_plain(self) -> Any:
        runs = [vars(replace(r, seconds=0.0, growth=0, analysis_seconds={})) for r in self.runs]
        return self.envelope.pack(), runs, self.sizes, dict(self.inlined), sorted(self.released)

    @classmethod
    def from_plain(cls, plain: Any) -> Self:
        envelope, runs, sizes, inlined, released = plain
        runs = [PassRun(**run) for run in runs]
        return cls(Envelope.unpack(envelope), runs, sizes, inlined, frozenset(released))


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
