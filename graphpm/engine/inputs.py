"""Where a module comes from: one file, or the merge of many."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.compat import VERIFIER_CHANGES_BITCODE
from graphpm.llvm.source import Source
from graphpm.plan import memory
from graphpm.plan.goal import Merge
from graphpm.serialization.envelope import Envelope
from graphpm.strategies.request import LinkInputs
from graphpm.tasks.load.merge import NAME, MergeSettings, Resolved, with_symbols


@dataclass(frozen=True)
class ModuleInput:
    name: str
    ir: Source | LinkInputs
    need: memory.Need
    merge: Merge | None = None

    @classmethod
    def read(cls, source: Source) -> Self:
        need = memory.of_module(len(source.data), text=source.kind != "bitcode")
        return cls(source.name, source, need)

    @classmethod
    def merged(cls, inputs: LinkInputs, merge: Merge) -> Self:
        whole, sizes = merge.choice == "whole", inputs.sizes
        need = memory.of_module(sum(sizes)) if whole else memory.of_regions(sizes)
        return cls(NAME, inputs, need, merge)

    def damage(self) -> Error | None:
        """After a crash in a link, which verifies no input by itself: one may be at fault."""
        try:
            for envelope in self.ir.envelopes if isinstance(self.ir, LinkInputs) else ():
                Source(envelope.name, envelope.bitcode).verify_for_link()
        except Error as problem:
            return problem
        return None

    def stored(self) -> Sequence[Any]:
        """As a reproducer has it."""
        if not isinstance(self.ir, LinkInputs):
            return self.name, self.ir.data
        assert self.merge
        packed = [with_symbols(one).pack() for one in self.ir.envelopes]
        resolved = self.ir.resolved
        return packed, resolved.resolutions, resolved.settings, self.merge.choice

    @classmethod
    def from_stored(cls, stored: Sequence[Any], *, merged: bool) -> Self:
        if not merged:
            return cls.read(Source(*stored))
        defaults: list[Any] = [(), "whole"][len(stored) - 2 :]  # Version 1 has only the first two.
        packed, resolutions, settings, choice = list(stored) + defaults
        envelopes = list(map(Envelope.unpack, packed))
        thin = [n for n, one in enumerate(envelopes) if _is_thin(one)]
        inputs = LinkInputs(envelopes, Resolved(resolutions, MergeSettings(*settings)), thin)
        return cls.merged(inputs, Merge(choice, size=sum(inputs.sizes)))


class _Verified(Source):
    def parse(
        self, triple: str = "", opt_options: Sequence[tuple[str, str]] = ()
    ) -> _native.IRModule:
        return super().parse(triple, opt_options or [("disable-verify", "")])


def verified_once(source: Source, parsed: _native.IRModule) -> Source:
    """For an input that is read many times: the same, but read without the verifier, unless that
    has had to mend the module as it was `parsed`."""
    must_verify = parsed.take_warnings() or VERIFIER_CHANGES_BITCODE
    return source if must_verify else _Verified(source.name, source.data)


def _is_thin(envelope: Envelope) -> bool:
    with Source(envelope.name, envelope.bitcode).as_bitcode():
        return _native.is_thin_bitcode(envelope.bitcode)
