"""How lld resolved a link's symbols, as read from its reports, and the modules that those name."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source, blame

_LETTERS = re.compile(r",p?l?x?r?\Z")


@dataclass(frozen=True)
class Resolved:
    """A bitcode file that is part of the link."""

    label: str  # lld's: a path, or "archive(member at offset)".
    symbols: list[tuple[str, str]]  # Each with lld's letters, such as p for "prevails".

    @property
    def place(self) -> tuple[str, int | None]:
        """The file, and the member's offset if that is an archive."""
        member = re.fullmatch(r"(.*) at (\d+)\)", self.label, re.DOTALL)
        if member and not Path(self.label).exists():
            return archive_of(member[1])[0], int(member[2])
        return self.label, None


@dataclass(frozen=True)
class Extraction:
    user: str
    member: str  # "archive(member)", or a path between --start-lib and --end-lib.
    symbol: str


@dataclass(frozen=True)
class Resolution:
    modules: list[Resolved]
    extractions: list[Extraction]
    native: list[str]  # The inputs that have no IR.

    def report(self) -> bytes:
        """As lld's --save-temps writes it."""
        lines = (
            line
            for module in self.modules
            for line in (module.label, *(f"-r={module.label},{n},{r}" for n, r in module.symbols))
        )
        return os.fsencode("".join(f"{line}\n" for line in lines))

    def defined(self) -> set[str]:
        return {n for module in self.modules for n, letters in module.symbols if "p" in letters}

    def undefined(self) -> set[str]:
        """What bitcode names and does not itself define."""
        return {name for module in self.modules for name, _ in module.symbols} - self.defined()


def archive_of(label: str) -> tuple[str, str]:
    """Splits "archive(member". Either may have brackets of its own."""
    for bracket in re.finditer(r"\(", label):
        if Path(label[: bracket.start()]).is_file():
            return label[: bracket.start()], label[bracket.end() :]
    raise Error(f"{label}): the archive has gone")


def read_modules(report: Path) -> list[Resolved]:
    """From lld's --save-temps=resolution."""
    modules: list[Resolved] = []
    lines = iter(_lines(report))
    for line in lines:
        prefix = f"-r={modules[-1].label}," if modules else None
        if not (prefix and line.startswith(prefix)):
            modules.append(Resolved(line, []))
            continue
        entry = line.removeprefix(prefix)
        while not _LETTERS.search(entry):  # A name may have a line break in it.
            entry += "\n" + next(lines, ",")
        name, _, letters = entry.rpartition(",")
        modules[-1].symbols.append((name, letters))
    return modules


def read_extractions(report: Path) -> list[Extraction]:
    """From lld's --why-extract."""
    rows = (line.split("\t") for line in _lines(report)[1:])
    return [Extraction(*row) for row in rows if len(row) == 3]


def sources(modules: Iterable[Resolved], names: dict[str, str]) -> Iterator[Source]:
    """`names` has the user's name for each temporary file."""
    archive = cache(members_by_offset)
    for module in modules:
        path, offset = module.place
        found = Source.read(path) if offset is None else archive(path)[offset]
        yield Source(names.get(path, found.name), found.data)


def members(archive: str) -> list[_native.ArchiveMember]:
    with blame(archive):
        return _native.read_archive(archive)


def members_by_offset(archive: str) -> dict[int, Source]:
    return {m.offset: Source(f"{archive}({m.name})", m.data) for m in members(archive)}


def _lines(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).split("\n")[:-1] if path.exists() else []
