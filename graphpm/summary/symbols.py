"""A module's summary as plain Python data, so that schedules are testable without LLVM."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain

from graphpm.summary.assembly import Assembly
from graphpm.summary.flags import (
    DEFINED,
    FUNCTION,
    IFUNC,
    LOCAL,
    NAMED_SECTION,
    NAMES_COMDAT,
    PRIVATE,
    VARIABLE,
)
from graphpm.summary.reach import components

ID_MARK = ".graphpm.id."  # With 16 digits after it: see `IdMark` in parts/shard.h.
_COUNTER = re.compile(r"\.\d+(?:\.\d+)*$")
_ELEMENTS_PER_INSTRUCTION = 16  # Data is that much cheaper to emit than code is to compile.


def key_of(stable_name: str) -> int:
    name = stable_name.encode(errors="surrogateescape")
    return int.from_bytes(hashlib.blake2b(name, digest_size=8).digest())


@dataclass(frozen=True)
class Symbols:
    """The lists run in parallel, and a symbol is known by its place in them. See
    summary/symbols.h."""

    names: list[str]
    flags: list[int]
    sizes: list[int]
    digests: list[int]
    refs: list[list[int]]
    ties: dict[str, list[list[int]]] = field(default_factory=dict)
    assembly: Assembly = field(default_factory=lambda: Assembly([], [], []))
    calls: list[list[int]] = field(default_factory=list)
    entry_counts: dict[int, int] = field(default_factory=dict)
    compile_units: list[list[int]] = field(default_factory=list)
    function_statics: list[int] = field(default_factory=list)

    def having(self, wanted: int, without: int = 0) -> list[int]:
        """The symbols with all of the `wanted` flags, and none of the others."""
        mask = wanted | without
        kinds = (own for flags, own in self._by_flags.items() if flags & mask == wanted)
        return sorted(chain.from_iterable(kinds))

    @cached_property
    def _by_flags(self) -> dict[int, list[int]]:
        """There are few kinds of symbol, and most symbols are strings that nobody asks for."""
        kinds = defaultdict(list)
        for symbol, flags in enumerate(self.flags):
            kinds[flags].append(symbol)
        return kinds

    @property
    def shown_in_sections(self) -> set[int]:
        """The definitions that are in a named section, or whose assembly adds to one. A program can
        find them there with no reference, and the join cannot drop them if they are dead."""
        return {*self.having(NAMED_SECTION | DEFINED), *self.assembly.adding_entries}

    def is_alias(self, symbol: int) -> bool:
        """An ifunc counts as one."""
        return not self.flags[symbol] & (FUNCTION | VARIABLE)

    def named_by(self, users: Iterable[int]) -> set[int]:
        return set(chain.from_iterable(map(self.refs.__getitem__, users)))

    def stem(self, symbol: int) -> str:
        """Its name, without the number by which LLVM tells locals of one name apart."""
        return _COUNTER.sub("", self.names[symbol])

    def size(self, members: Iterable[int]) -> int:
        """In instructions, or what is as much work."""
        return sum(map(self._elements.__getitem__, members)) // _ELEMENTS_PER_INSTRUCTION or 1

    @cached_property
    def _elements(self) -> list[int]:
        pairs = zip(self.sizes, self.flags, strict=True)
        return [size * _ELEMENTS_PER_INSTRUCTION if own & FUNCTION else size for size, own in pairs]

    @cached_property
    def callees_first(self) -> list[int]:
        """The functions, each after those that it calls, unless they call it too."""
        calls = {function: self.calls[function] for function in self.having(FUNCTION)}
        return list(chain.from_iterable(components(calls)))

    @cached_property
    def function_aliases(self) -> dict[int, list[int]]:
        """Each alias of a function, with the aliases that it leads through, and that function."""
        chains = {}
        aliases = set(self.having(DEFINED, without=FUNCTION | VARIABLE | IFUNC))
        for alias in aliases:
            chain = list(self.refs[alias][:1])
            while chain and chain[-1] in aliases and self.refs[chain[-1]]:
                chain.append(self.refs[chain[-1]][0])
            if chain and self.flags[chain[-1]] & FUNCTION:
                chains[alias] = chain
        return chains

    @cached_property
    def labels(self) -> list[str]:
        """The names, with a number for each symbol that has none."""
        return [name or f"@{symbol}" for symbol, name in enumerate(self.names)]

    @cached_property
    def stable_names(self) -> list[str]:
        """A distinct name for each symbol that an edit elsewhere in the module does not change.

        LLVM tells locals of one name apart by a module-wide counter, as in `.str.123`. Here data
        is named for its content, and only what still clashes is counted, among its namesakes.
        """
        names = list(self.names)
        kept = {*self.assembly.named, *self.having(NAMES_COMDAT)}
        counts: dict[str, int] = defaultdict(int)
        for symbol in self.having(LOCAL):
            name = names[symbol]
            stem = self.stem(symbol)
            # An assembler never puts a name that starts with .L in an object's symbol table.
            hidden = stem.startswith((".L", "\x01"))
            plain = stem == name and not (hidden or self.flags[symbol] & PRIVATE)
            if name and (plain or symbol in kept):
                continue
            stem = f"local{stem.lstrip(chr(1))}" if hidden or not stem else stem
            counts[alike := f"{stem} {self.digests[symbol]}"] += 1
            names[symbol] = f"{stem}{ID_MARK}{key_of(f'{alike} {counts[alike]}'):016x}"
        return names
