"""Reading users' IR, and saying plainly what is wrong with it."""

import codecs
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from graphpm.errors import Crash, Error
from graphpm.llvm import _native
from graphpm.llvm.toolchain import MAJOR, wheel_for

StrPath = str | os.PathLike[str]
MAX_BITCODE = 2**32 - 1  # Bytes: the longest string that msgpack, and so an envelope, has.


class ModuleError(Exception):
    """A failure that `blame` has yet to give the name of its module."""


class PassFailure(ModuleError):
    """One for which a pass is at fault, and not the input."""


@contextmanager
def blame(what: object) -> Iterator[None]:
    """Turns a failure of LLVM or of the system into an error that names `what`."""
    try:
        yield
    except (_native.LLVMError, ModuleError) as problem:
        kind = Crash if isinstance(problem, _native.FatalError | PassFailure) else Error
        raise kind(f"{what}: {problem}") from problem.__cause__
    except OSError as problem:
        raise Error(f"{what}: {problem.strerror}") from None
    except MemoryError:
        raise Error(f"{what}: out of memory") from None


@dataclass(frozen=True)
class Source:
    """The bytes of an input, and what to call it."""

    name: str
    data: bytes

    @property
    def nbytes(self) -> int:
        return len(self.data)

    @classmethod
    def read(cls, path: StrPath) -> "Source":
        with blame(name := os.fspath(path)), Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            if size > MAX_BITCODE and _native.identify(file.peek(4)) == "bitcode":
                raise Error(f"{name}: {size:,} bytes of bitcode, and the limit is {MAX_BITCODE:,}")
            return cls(name, file.read())

    @property
    def kind(self) -> str:
        """ "bitcode", "archive", "native", or "other", which may be text IR."""
        return _native.identify(self.data)

    @contextmanager
    def as_bitcode(self) -> Iterator[None]:
        """Guards any reading of these bytes as bitcode."""
        try:
            producer = _native.bitcode_producer(self.data)
            version = re.match(r"LLVM(\d+)\.", producer)
            if version and int(version[1]) > MAJOR:
                raise self._newer(producer, int(version[1]))
            yield
        except _native.LLVMError as problem:
            if str(problem) == "out of memory":
                raise Error(f"{self.name}: out of memory, unless it is corrupt bitcode") from None
            raise Error(f"{self.name}: truncated or corrupt bitcode: {problem}") from None

    def parse(
        self, triple: str = "", opt_options: Sequence[tuple[str, str]] = ()
    ) -> _native.IRModule:
        """The verified module. `triple`, if given, overrides its own."""
        try:
            module = self._parse(triple, opt_options)
        except MemoryError:
            raise Error(f"{self.name}: out of memory") from None
        try:
            if "disable-verify" in dict(opt_options):
                module.drop_bad_debug_info()
            else:
                module.verify_input()
        except _native.LLVMError as problem:
            corrupt = "corrupt bitcode: " if isinstance(problem, _native.FatalError) else ""
            raise Error(f"{self.name}: {corrupt}{problem}") from None
        return module

    def verify_for_link(self) -> None:
        """Bitcode for CFI is two modules in one file, of which each is only read."""
        with self.as_bitcode():
            if _native.inspect_bitcode(self.data).modules > 1:
                _native.convert_thin_bitcode(self.data)
                return
        self.parse()

    def _parse(self, triple: str, opt_options: Sequence[tuple[str, str]]) -> _native.IRModule:
        if not self.data:
            raise Error(f"{self.name}: the file is empty")
        if self.kind == "bitcode":
            with self.as_bitcode():
                return _native.read_input(self.data, self.name, triple, opt_options)
        if self.kind != "other":
            found = "an archive" if self.kind == "archive" else "machine code"
            raise Error(f"{self.name}: not LLVM IR, but {found}")
        # LLVM's lexer would take a NUL for white space, and a file of them for an empty module.
        if b"\0" in self.data:
            raise Error(f"{self.name}: not LLVM IR: neither bitcode nor UTF-8 text")
        try:
            text = self.data.removeprefix(codecs.BOM_UTF8)
            return _native.read_input(text, self.name, triple, opt_options)
        except _native.LLVMError as problem:
            clang = re.search(rb"clang version ((\d+)[\d.]*)", self.data)
            if clang and int(clang[2]) > MAJOR:
                raise self._newer(
                    f"clang {clang[1].decode()}", int(clang[2]), f": {problem}"
                ) from None
            raise Error(f"{self.name}: not valid LLVM IR: {problem}") from None

    def _newer(self, producer: str, major: int, detail: str = "") -> Error:
        wheel = wheel_for(major)
        advice = f"; install {wheel}, which `make wheel LLVM={major}` builds" if wheel else ""
        return Error(
            f"{self.name}: written by {producer}, which is newer than "
            f"graphpm's LLVM {_native.LLVM_VERSION}{detail}{advice}"
        )
