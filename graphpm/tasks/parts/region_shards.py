"""The tasks of a large region: one takes it through the inliner and cuts it into shards, and one
for each shard makes an object file. `plan/parts/region_shards.py` says why.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

from graphpm.cache.keys import derive
from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.plan import steps
from graphpm.plan.parts.region_shards import Sharding, lay_out
from graphpm.plan.scheduling.interface import Whole
from graphpm.serialization.envelope import Envelope
from graphpm.summary.liveness import Uses
from graphpm.tasks.context import TaskContext
from graphpm.tasks.describe import symbols_of
from graphpm.tasks.parts import stand_ins
from graphpm.tasks.parts.compile import Compiled, compile_
from graphpm.tasks.parts.extract import begin_split
from graphpm.tasks.parts.join import Code
from graphpm.tasks.parts.opener import Opener, PartSource, attempt
from graphpm.tasks.parts.shard import read_shard
from graphpm.tasks.parts.work import PartWork
from graphpm.tasks.stages import refresh


class _Shards(NamedTuple):
    """What the cache keeps of a region that has been cut."""

    bitcode: Sequence[bytes]
    marks: Sequence[Sequence[int]]  # Of each shard's debug nodes, the places in the region's list.
    strings: Sequence[str]  # The names that it has given to strings.

    def to_plain(self) -> Any:
        return tuple(self)

    @classmethod
    def from_plain(cls, plain: Any) -> Self:
        return cls(*plain)


@dataclass(frozen=True)
class RegionShard:
    envelope: Envelope
    nodes: Sequence[int]  # These three are as in `Code`. The last two are the whole region's.
    checksums: Sequence[str]
    lines: Sequence[int]
    warnings: Sequence[str] = ()  # The last shard takes these two to the join, for the region.
    strings: Sequence[str] = ()

    @property
    def nbytes(self) -> int:
        return self.envelope.nbytes

    def opener(self, work: PartWork, number: int, name: str) -> "_ShardOpener":
        return _ShardOpener(work, number, self, Log(name))


def cut_region(
    context: TaskContext, work: PartWork, number: int, source: PartSource, sharding: Sharding
) -> TaskResult[list[RegionShard | None], Compiled]:
    """Has a value for each of the planned shards: None for those that are not needed."""
    name, triple = context.module, work.optimizer_target.triple
    part = source.opener(work, number, name)
    compute = partial(_cut, work, number, part, sharding)
    done = attempt(_Shards, compute, work, number, part, name, also=sharding)
    if isinstance(done.value, Whole):
        return TaskResult([None] * sharding.count, Compiled(None, done.value), done.spans, [], [])
    shards = [
        RegionShard(
            Envelope(name, triple, (), (), bitcode),
            [part.nodes[place] for place in marks],
            part.checksums,
            part.lines,
        )
        for bitcode, marks in zip(done.value.bitcode, done.value.marks, strict=True)
    ]
    warnings = [stand_ins.with_real_lines(text, part.lines) for text in done.warnings]
    shards[-1] = replace(shards[-1], warnings=warnings, strings=done.value.strings)
    unused = [None] * (sharding.count - len(shards))
    return TaskResult([*shards, *unused], Compiled(None, None), done.spans, [], done.records)


def _cut(
    work: PartWork, number: int, part: Opener, sharding: Sharding, log: Log
) -> TaskResult[_Shards, None]:
    assert work.split
    module, later = part.open(log), steps.on_shard(work.split.stages)
    replace(work, steps=work.steps[: len(work.steps) - len(later)]).run(module, log, number)
    refresh(module, work.split.stages[0].refresh, log)
    with log.span("extract", "split", shard=number) as span:
        context, added = _native.unpin_region(module)
        symbols = symbols_of(module)
        layout = lay_out(symbols, context, added, {*module.forbidden_calls(())}, sharding)
        begin_split(module, replace(work.split, layout=layout))
        bitcode = [module.extract(n, one) for n, one in enumerate(layout.parts)]
        marks = module.join_plan()["nodes"]
        log.warnings += module.take_warnings()
        module.close()
        span.details["bytes"] = sum(map(len, bitcode))
    names = zip(layout.roles.names, symbols.names, strict=True)
    return log.done(_Shards(bitcode, marks, [new for new, old in names if new != old]))


def compile_shard(
    context: TaskContext, work: PartWork, number: int, shard: RegionShard | None
) -> TaskResult[Code, Compiled]:
    """`number` is the region's."""
    if not shard:
        return Log(context.module).replying(Compiled(None, None), Code())
    assert work.split
    later, analyses = steps.on_shard(work.split.stages), work.split.analyses_at_start
    work = replace(work, steps=later, analyses=analyses, has_value_names=False)
    done = compile_(context, work, number, shard)
    done.spans[0].details["of_region"] = True
    warnings = [*shard.warnings, *done.value.warnings]
    renamed = [(name, ".L.str") for name in shard.strings]
    return replace(done, value=replace(done.value, warnings=warnings, renamed=renamed))


class _ShardOpener:
    """See `Opener` in opener.py. The stand-ins for lines count through the whole region, so a line
    that is added in one shard would change the others. Each therefore gets stand-ins of its own."""

    is_region = True

    def __init__(self, work: PartWork, number: int, shard: RegionShard, log: Log) -> None:
        self._work, self._number, self._shard, self._log = work, number, shard, log
        self.spans, self.nodes, self.checksums = log.spans, shard.nodes, shard.checksums
        self._in_region: Sequence[int] = ()  # For each of its stand-ins, the region's.

    @property
    def lines(self) -> Sequence[int]:
        return stand_ins.real_lines(self._in_region, self._shard.lines)

    @cached_property
    def _module(self) -> _native.IRModule:
        envelope = self._shard.envelope
        module = read_shard(self._work, self._number, envelope, self._log, explain=False)
        self._in_region = module.hide_lines(True) if self._shard.lines else ()
        return module

    def cache_key(self) -> object:
        cache, given = self._work.cache, derive("shard", self._shard.envelope.bitcode)
        assert cache
        if not self._shard.lines:
            return given
        what = f"key for a shard of region {self._number}"
        key, self._in_region = cache.remembered(given, self._digest, what)
        return key

    def _digest(self) -> tuple[str, Sequence[int]]:
        module = self._module
        with self._log.span("digest", "cache", shard=self._number):
            return derive("shard", module.bitcode()), self._in_region

    def open(self, log: Log) -> _native.IRModule:
        self._module.pin(set())
        return self._module

    def seal(self, module: _native.IRModule, pic: bool) -> tuple[list[str], Uses | None]:
        module.unpin()
        return module.seal(pic), None
