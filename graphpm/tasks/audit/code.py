"""Compares the object that a module's shards have made with the one that it makes unsplit.

Each function and variable is compared by its symbol, its section and its contents. Addresses are
left aside: a relocation counts by what it leads to.
"""

import logging
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.tasks.context import TaskContext
from graphpm.tasks.whole import Output

_logger = logging.getLogger("graphpm")
_ALLOCATED, _MERGED, _STRINGS, _EXCLUDED = 0x2, 0x10, 0x20, 0x8000_0000
_FUNCTION, _SECTION, _FILE = 2, 3, 4
_FIELD = 4  # The bytes of a displacement, or of an instruction that has one.


class _Section(NamedTuple):
    name: str
    flags: int
    entry_size: int
    group: str
    data: bytes
    relocations: list[tuple[int, int, int, int]]


class _Symbol(NamedTuple):
    name: str
    info: int
    other: int
    section: int
    value: int
    size: int


@dataclass(frozen=True)
class Comparison:
    functions: int  # That the unsplit object has.
    differences: dict[str, str]  # What differs, by the symbol's name.
    same_code: int  # Of those functions.
    added: int  # Symbols that the unsplit object does not have.

    def report(self) -> str:
        summary = (
            f"--audit: {self.same_code:,} of {self.functions:,} functions have the code that they "
            f"have unsplit, and {len(self.differences):,} symbols differ"
        )
        return "\n".join([summary, *(f"  {name}: {how}" for name, how in self.differences.items())])


class _Object:
    def __init__(self, data: bytes) -> None:
        sections, symbols = _native.read_object(data)
        self._sections = [_Section(*one[:-1], sorted(one[-1])) for one in sections]
        self._symbols = [_Symbol(*one) for one in symbols]
        self.named = {one.name: one for one in self._symbols if self._is_named(one)}
        self._starts: dict[int, list[tuple[int, str]]] = defaultdict(list)
        for one in sorted(self.named.values(), key=lambda one: (one.value, one.name)):
            self._starts[one.section].append((one.value, one.name))

    def _is_named(self, symbol: _Symbol) -> bool:
        if symbol.info & 15 in (_SECTION, _FILE) or symbol.name.startswith((".L", "$")):
            return False
        flags = self._sections[symbol.section].flags if symbol.section >= 0 else _ALLOCATED
        return bool(symbol.name and flags & _ALLOCATED and not flags & _EXCLUDED)

    def section_of(self, symbol: _Symbol) -> tuple[str, int, str]:
        if symbol.section < 0:
            return "", 0, ""
        section = self._sections[symbol.section]
        return section.name, section.flags, section.group

    def contents(self, symbol: _Symbol) -> tuple[bytearray, dict[int, object]]:
        """Its bytes, and what each of its relocations leads to."""
        if symbol.section < 0:
            return bytearray(), {}
        section, start, end = (
            self._sections[symbol.section],
            symbol.value,
            symbol.value + symbol.size,
        )
        first, last = (bisect_left(section.relocations, (at,)) for at in (start, end))
        targets = {
            at - start: self._target(self._symbols[to], addend) if to >= 0 else None
            for at, _, to, addend in section.relocations[first:last]
        }
        return bytearray(section.data[start:end]), targets

    def _target(self, symbol: _Symbol, addend: int) -> object:
        if symbol.section < 0:
            return symbol.name, addend
        section, starts = self._sections[symbol.section], self._starts[symbol.section]
        offset = symbol.value + addend
        if section.flags & _MERGED:
            start = symbol.value if symbol.name else offset
            rest = section.data[start : start + 4096]
            return (
                rest.partition(b"\0")[0] if section.flags & _STRINGS else rest[: section.entry_size]
            )
        if not starts or starts[0][0] == starts[-1][0]:
            own = starts[0][1] if starts else section.name
            return own, offset if section.name.count(".") > 1 else 0
        # Among others, it has moved if any before it has grown. x86 aims a little short of it.
        before = bisect_right(starts, offset + _FIELD, key=lambda start: start[0])
        return starts[before - 1][1] if before else section.name


def compare(context: TaskContext, split: Output, unsplit: Output) -> TaskResult[None, None]:
    log = Log(context.module)
    with log.span("audit", "link") as span:
        found = comparison(split.data, unsplit.data)
        span.details.update(vars(found))
    _logger.warning("%s", found.report())
    return log.done(None)


def cannot_compare(context: TaskContext, reason: str) -> TaskResult[None, None]:
    _logger.warning("--audit: the code is not compared with an unsplit build's, as %s", reason)
    return Log(context.module).done(None)


def comparison(split: bytes, unsplit: bytes) -> Comparison:
    ours, theirs = _Object(split), _Object(unsplit)
    differences = dict(sorted(_differences(ours, theirs)))
    functions = [one for one in theirs.named.values() if one.info & 15 == _FUNCTION and one.size]
    same = sum(differences.get(one.name) not in ("code", "missing") for one in functions)
    return Comparison(
        len(functions), differences, same, len(ours.named.keys() - theirs.named.keys())
    )


def _differences(ours: _Object, theirs: _Object) -> Iterator[tuple[str, str]]:
    yield from ((name, "added") for name in ours.named.keys() - theirs.named.keys())
    for name, expected in theirs.named.items():
        if not (found := ours.named.get(name)):
            yield name, "missing"
        elif found.size != expected.size or not _alike(
            ours.contents(found), theirs.contents(expected)
        ):
            yield name, "code" if expected.info & 15 == _FUNCTION else "contents"
        elif (found.info, found.other) != (expected.info, expected.other):
            yield name, "binding, type or visibility"
        elif ours.section_of(found) != theirs.section_of(expected):
            yield name, "section"


def _alike(*sides: tuple[bytearray, dict[int, object]]) -> bool:
    """The assembler resolves a call within a section itself, so only one may have a relocation."""
    (first, first_targets), (second, second_targets) = sides
    for offset in first_targets.keys() ^ second_targets.keys():
        first[offset : offset + _FIELD] = second[offset : offset + _FIELD]
    both = first_targets.keys() & second_targets.keys()
    return first == second and all(first_targets[at] == second_targets[at] for at in both)
