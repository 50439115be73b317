"""Gets the modules that lld chose ready for the merge, above all those compiled for ThinLTO.

ThinLTO gives each module an object file, so its assembly has names to itself: labels, macros, and
the static functions that it calls. In one module these would clash, or be renamed behind its back.
Such modules go into separate groups, each of which is merged and optimized as a program of its own.
"""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property

from graphpm.frozen import frozen
from graphpm.llvm import _native
from graphpm.llvm.source import Source
from graphpm.lto.lld import Input
from graphpm.serialization.envelope import Envelope
from graphpm.tasks.merge import Resolutions, envelope_of


@frozen
class Chosen:
    """A module that is part of the link."""

    source: Source
    symbols: Resolutions
    thin: bool

    @cached_property
    def info(self) -> _native.BitcodeInfo:
        with self.source.as_bitcode():
            return _native.inspect_bitcode(self.source.data)

    @property
    def envelope(self) -> Envelope:
        return envelope_of(self.source.name, self.source.data, self.info)

    @property
    def has_type_tests(self) -> bool:
        """For CFI or devirtualization, which need all classes in one module."""
        return any(name in self.source.data for name in (b".type.test", b"llvm.type.checked.load"))


def chosen(modules: Sequence[Input]) -> list[Chosen]:
    """ThinLTO's go last. That is where lld puts their code, and so their constructors."""
    found = (Chosen(Source(one.name, one.bitcode), one.symbols, one.thin) for one in modules)
    return sorted(found, key=lambda module: module.thin)


def resolutions_apart(modules: Sequence[Chosen], apart: Sequence[range]) -> list[Resolutions]:
    """A symbol that two groups mention must stay, as if a native object used it."""
    mentions = Counter(
        name for group in apart for name in {name for n in group for name, _ in modules[n].symbols}
    )
    return [
        [(name, letters + "x" * (mentions[name] > 1)) for name, letters in module.symbols]
        for module in modules
    ]
