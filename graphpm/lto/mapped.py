"""A link's inputs stay in their files, and are in memory only while a task uses them.

lld says where each module is, and sends only those that are small or are in no file.
native/link/mapped.h says what happens if a file changes meanwhile.
"""

from typing import NamedTuple

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import blame
from graphpm.serialization.envelope import Envelope


class Mapped(NamedTuple):
    """Stands for a module's bitcode."""

    name: str
    file: _native.MappedFile
    offset: int
    size: int
    hash: int

    def __bytes__(self) -> bytes:
        with blame(self.name):
            data = self.file.read(self.offset, self.size, self.hash)
        if data is None:
            raise Error(f"{self.name}: the file has changed during the link")
        return data


def size_of(bitcode: bytes | Mapped) -> int:
    return bitcode.size if isinstance(bitcode, Mapped) else len(bitcode)


class MappedEnvelope(Envelope):
    """Reads its bitcode at each use. It leaves the process as a plain envelope."""

    _held: bytes | Mapped

    def __init__(
        self,
        name: str,
        triple: str,
        defined: tuple[str, ...],
        undefined: tuple[str, ...],
        bitcode: bytes | Mapped,
    ) -> None:
        fields = {"name": name, "triple": triple, "defined": defined, "undefined": undefined}
        vars(self).update(fields, _held=bitcode)

    @property
    def bitcode(self) -> bytes:
        return bytes(self._held)

    @property
    def nbytes(self) -> int:
        return size_of(self._held)
