"""A shard on the worker that runs it. It comes in an envelope, so any worker can."""

from collections.abc import Set
from dataclasses import replace
from typing import NamedTuple

from graphpm.cache import misses
from graphpm.llvm import _native
from graphpm.observe.log import Log
from graphpm.serialization.envelope import Envelope
from graphpm.summary.liveness import Uses
from graphpm.tasks.describe import symbols_of
from graphpm.tasks.parts.work import PartWork


def read_shard(
    work: PartWork,
    number: int,
    shard: Envelope,
    log: Log,
    phase: object = "",
    *,
    explain: bool = True,
) -> _native.IRModule:
    """With `explain`, the trace is told why the cache has not had it."""
    with log.span("read", "split", shard=number):
        module = _native.read_own(shard.bitcode, work.identifier)
        work.recipe.configure(module)
        if not work.has_value_names:
            module.discard_value_names()
    if work.cache and explain:
        labels = [step.stage.label for step in work.steps] + ["codegen"] * bool(work.code_target)
        misses.explain(
            work.cache, module, {*shard.defined}, (work.identifier, labels, phase), log, number
        )
    return module


def write_shard(shard: Envelope, module: _native.IRModule, log: Log, number: int) -> Envelope:
    with log.span("write", "split", shard=number):
        written = replace(shard, bitcode=module.shard_bitcode())
        module.close()
    return written


class ShardSource(NamedTuple):
    """A shard that is to become an object file."""

    envelope: Envelope
    dead: Set[str] = frozenset()  # Its exports that no shard needs after all.

    def opener(self, work: PartWork, number: int, name: str) -> "ShardOpener":
        return ShardOpener(work, number, self)


class ShardOpener:
    """See `Opener` in opener.py."""

    nodes = checksums = lines = spans = ()
    is_region = False

    def __init__(self, work: PartWork, number: int, source: ShardSource) -> None:
        self._work, self._number, self._source = work, number, source

    def cache_key(self) -> object:
        return self._source

    def open(self, log: Log) -> _native.IRModule:
        envelope, dead = self._source
        module = read_shard(self._work, self._number, envelope, log, explain=not dead)
        module.pin({name for name in envelope.defined if name.removeprefix("\x01") in dead})
        return module

    def seal(self, module: _native.IRModule, pic: bool) -> tuple[list[str], Uses | None]:
        module.unpin()
        exports, owned = module.seal(pic), self._source.envelope.defined
        if not self._work.lists_uses:
            return exports, None
        return exports, Uses.of(symbols_of(module), owned, exports, _native.DIRECT_MARK)
