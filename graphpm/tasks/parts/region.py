"""A region on the worker that runs it, where it is assembled from its view and from the inputs.

The cache has two keys for it. The first is made of the region's plan, its view and its inputs'
digests, and needs no reading of IR. If an input has changed, the region is assembled, and its own
bitcode is the key. So it is compiled again only if the edit is in something that it has. The
checksums of source files and line numbers are no part of that key, nor of the cached object: see
`stand_ins.py`.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from graphpm.cache import misses
from graphpm.cache.keys import derive
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.observe.log import Log
from graphpm.observe.watcher import this_task
from graphpm.plan.parts.region_inputs import Region
from graphpm.serialization.envelope import Envelope
from graphpm.tasks.load import merge
from graphpm.tasks.load.summaries import SummarizedInput
from graphpm.tasks.parts import stand_ins
from graphpm.tasks.parts.extract import View
from graphpm.tasks.parts.slices import Slice, bitcode_of
from graphpm.tasks.parts.work import PartWork


class RegionSource(NamedTuple):
    region: Region
    view: View
    inputs: list[Envelope | SummarizedInput | Slice]
    """Each input, or its summary if the excerpt will do, or the region's slice of either."""

    def opener(self, work: PartWork, number: int, name: str) -> "RegionOpener":
        return RegionOpener(work, number, self, Log(name))

    def digests(self) -> list[str]:
        pairs = zip(self.inputs, self.region.inputs, strict=True)
        return [(read if isinstance(read, Slice) else planned).digest for read, planned in pairs]

    def assemble(self, options: Sequence[tuple[str, str]]) -> tuple[_native.IRModule, list[int]]:
        """The region, and the hashes of its debug nodes: see native/parts/debug_nodes.h."""
        if failed := [one for one in self.inputs if isinstance(one, Slice) and one.failure]:
            raise Error(failed[0].failure)
        bitcode = list(map(bitcode_of, self.inputs))
        try:
            return _native.assemble_region(self.region, self.view.bitcode, bitcode, options)
        except _native.LLVMError as problem:  # The whole merge can tell which input is at fault.
            raise Error(str(problem)) from None


class RegionOpener:
    """See `Opener` in opener.py."""

    is_region = True

    def __init__(self, work: PartWork, number: int, source: RegionSource, log: Log) -> None:
        self._work, self._number, self._source, self._log = work, number, source, log
        self.spans = log.spans
        self.nodes: Sequence[int] = ()
        self.checksums: Sequence[str] = ()
        self.lines: Sequence[int] = ()

    @cached_property
    def _assembled(self) -> _native.IRModule:
        work, source = self._work, self._source
        with self._log.span("assemble", "merge", shard=self._number, modules=len(source.inputs)):
            module, self.nodes = source.assemble(work.recipe.library_options)
            if work.cache and not work.keep_ir:  # The join restores them in the object only.
                self.checksums = module.hide_checksums()
                self.lines = module.hide_lines(True) if stand_ins.are_allowed(work.recipe) else ()
        return module

    def cache_key(self) -> object:
        cache, number = self._work.cache, self._number
        assert cache
        with self._log.span("look up", "cache", shard=number):
            planned = derive(self._source.region, self._source.view, self._source.digests())
        known = cache.remembered(planned, self._digest, f"key for region {number}")
        key, self.nodes, self.checksums, self.lines = known
        return key

    def _digest(self) -> tuple[str, Sequence[int], Sequence[str], Sequence[int]]:
        module = self._assembled
        with self._log.span("digest", "cache", shard=self._number):
            return derive(module.bitcode()), self.nodes, self.checksums, self.lines

    def open(self, log: Log) -> _native.IRModule:
        work, module, number = self._work, self._assembled, self._number
        if work.cache:
            owned, real = {*self._source.region.owned}, not self.lines
            misses.explain(work.cache, module, owned, "region", log, number, real_lines=real)
        if merge.check_input(module, work.recipe, log, shard=number):
            raise Error(
                "an input has invalid debug info"
            )  # The whole merge drops only that input's.
        merge.lower(module, work.recipe, work.optimizer_target, work.lowering, log)
        this_task.watcher.printer.start(module)
        return module

    def seal(self, module: _native.IRModule, pic: bool) -> tuple[list[str], None]:
        return seal(module, pic), None


def seal(region: _native.IRModule, pic: bool) -> list[str]:
    region.unload_pipeline()
    return _native.seal_region(region, pic)
