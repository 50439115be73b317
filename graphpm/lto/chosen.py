"""A bitcode module that lld has made part of the link, and what its symbol table says."""

from dataclasses import dataclass
from functools import cached_property

from graphpm.llvm import _native
from graphpm.llvm.source import Source
from graphpm.lto.mapped import Mapped, MappedEnvelope
from graphpm.serialization.envelope import Envelope
from graphpm.tasks.load.merge import Resolutions

_TYPE_TESTS = ("llvm.type.test", "llvm.public.type.test", "llvm.type.checked.load")


@dataclass(frozen=True)
class Chosen:
    name: str
    held: bytes | Mapped
    symbols: Resolutions
    thin: bool  # It was compiled for ThinLTO.

    def read(self) -> Source:
        return Source(self.name, bytes(self.held))

    @property
    def info(self) -> _native.BitcodeInfo:
        """It is not kept, as its names would take about as much memory as the bitcode."""
        with (source := self.read()).as_bitcode():
            return _native.inspect_bitcode(source.data)

    @cached_property
    def _glimpse(self) -> tuple[str, str, list[str]]:
        return (info := self.info).triple, info.source, info.intrinsics

    @property
    def triple(self) -> str:
        return self._glimpse[0]

    @property
    def source_file(self) -> str:
        return self._glimpse[1]

    @property
    def intrinsics(self) -> list[str]:
        return self._glimpse[2]

    @property
    def bytes_of_code(self) -> int:
        with (source := self.read()).as_bitcode():
            return _native.bytes_of_code(source.data)

    @property
    def envelope(self) -> Envelope:
        return MappedEnvelope(self.name, self.triple, (), (), self.held)

    @property
    def has_type_tests(self) -> bool:
        """For CFI or devirtualization, which need all classes in one module."""
        return any(name.startswith(_TYPE_TESTS) for name in self.intrinsics)
