"""The whole program, as its inputs' summaries tell it.

An input's summary is a skeleton (native/summary/skeleton.h) and a side table. LLVM merges the
skeletons, and `Program` is the result with each symbol's facts from the side tables.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, chain
from typing import NamedTuple, TypeVar

from graphpm.summary import flags as bits
from graphpm.summary.module import Outline
from graphpm.summary.profile import FunctionProfile, Profile
from graphpm.summary.symbols import Symbols

Fact = TypeVar("Fact")
Ranges = Sequence[tuple[int, int, int]]
"""Of one function's parameters: see `ParameterRange` in native/summary/arguments.h."""

# The flags that only an input's real bodies, or the input by itself, can show.
_FROM_SIDE_TABLE = bits.BLOCK_ADDRESS | bits.WAS_STATIC | bits.UNKNOWN_TO_OWN_ASM
_FROM_SIDE_TABLE |= bits.THROWS | bits.READS | bits.WRITES | bits.CALLS_ARGUMENT | bits.NO_INLINE


class SideTable(NamedTuple):
    """What a skeleton's stubs cannot show of one input's definitions. It has a row for each symbol.

    To add a fact, add a field here and in native/summary/skeleton.h, and read it in `SideTables`.
    """

    flags: Sequence[int] = ()  # Zero for a declaration.
    sizes: Sequence[int] = ()  # In instructions, or in elements of the initializer.
    digests: Sequence[int] = ()  # Of a variable that holds plain data.
    fragments: Sequence[Sequence[int]] = ()  # The rows of the pieces of each split variable.
    entry_counts: Mapping[int, int] = {}  # This and the next are by row, from a profile.
    profiles: Mapping[int, FunctionProfile] = {}


class SideTables:
    """Reads the side tables of all the inputs by the symbols of the merged skeletons."""

    def __init__(
        self, tables: Sequence[SideTable], inputs: Sequence[int], rows: Sequence[int]
    ) -> None:
        """`inputs` and `rows` say where each symbol is. One that has the input -1 is in none."""
        self._tables = tables
        self._starts = starts = [0, *accumulate(len(table.flags) for table in tables)]
        self._places = [starts[number] + row for number, row in zip(inputs, rows, strict=True)]

    def _column(self, by_input: Sequence[Sequence[int]]) -> list[int]:
        return list(map([*chain.from_iterable(by_input), 0].__getitem__, self._places))

    def flags(self, of_skeletons: Sequence[int]) -> list[int]:
        pairs = zip(
            of_skeletons, self._column([table.flags for table in self._tables]), strict=True
        )
        return [merged | own & _FROM_SIDE_TABLE for merged, own in pairs]

    def sizes(self) -> list[int]:
        return self._column([table.sizes for table in self._tables])

    def digests(self) -> list[int]:
        return self._column([table.digests for table in self._tables])

    def _sparse(self, by_input: Sequence[Mapping[int, Fact]]) -> dict[int, Fact]:
        columns = zip(self._starts, by_input, strict=False)
        known = {start + row: fact for start, column in columns for row, fact in column.items()}
        return {s: known[p] for s, p in enumerate(self._places if known else ()) if p in known}

    def entry_counts(self) -> dict[int, int]:
        return self._sparse([table.entry_counts for table in self._tables])

    def profiles(self) -> dict[int, FunctionProfile]:
        found = self._sparse([table.profiles for table in self._tables])
        return {function: FunctionProfile(*plain) for function, plain in found.items()}

    def fragments(self) -> list[list[int]]:
        """The pieces of each source variable that the merge has kept."""
        wanted = [
            [start + row for row in rows]
            for start, table in zip(self._starts, self._tables, strict=False)
            for rows in table.fragments
        ]
        symbols = {place: symbol for symbol, place in enumerate(self._places if wanted else ())}
        kept = (sorted({symbols[one] for one in places if one in symbols}) for places in wanted)
        return list(filter(None, kept))


class ProgramInput(NamedTuple):
    id: int  # No edit changes it.
    size: int = 0  # In bytes.
    has_macros: bool = False  # In its debug info.
    digest: str = ""  # Of its bitcode, if there is a cache.
    excerpt_digest: str = ""
    source: str = ""  # The name of its source file.
    excerpt_size: int = 0


@dataclass(frozen=True)
class Program:
    """The lists run in parallel with those of `merged`, which has no dead symbols."""

    outline: Outline
    merged: Symbols  # As the merge has made them. Regions see `symbols`.
    inputs: Sequence[ProgramInput]
    origins: Sequence[int]  # The input that has its definition, or -1.
    static_names: Sequence[str]  # What it is called in that input, if it is local there.
    names: Sequence[str]  # What it is called in the regions.
    forbidden_calls: tuple[str, ...] = ()  # As in `ModuleSummary`.
    kinds: Mapping[str, int] = field(default_factory=dict)  # For Python passes: see `kindOf`.
    is_edited: bool = False  # Python passes have given some functions new effects.
    profile: Profile | None = None
    ranges: Mapping[int, Ranges] = field(default_factory=dict)  # By function.
    promotes_arguments: bool = False  # See native/parts/promotion.h.

    @cached_property
    def aliases(self) -> dict[int, int]:
        """The local aliases that regions replace by their targets, as `globalopt` would."""
        merged = self.merged
        kept = set(keeping_names(merged))
        lists = merged.having(bits.VARIABLE | bits.DEFINED, without=bits.LOCAL)
        kept.update(merged.named_by(n for n in lists if merged.names[n].startswith("llvm.")))
        return {s: merged.refs[s][0] for s in merged.having(bits.PLAIN_ALIAS) if s not in kept}

    @cached_property
    def symbols(self) -> Symbols:
        """The symbols as regions see them.

        The `aliases` are gone, and what is there only to be imported does not count as defined. A
        variable that is only loaded from is a constant, unless assembly names it.
        """
        merged, targets = self.merged, self.aliases
        flags, refs, calls = list(merged.flags), list(merged.refs), list(merged.calls)
        for symbol in (*targets, *merged.having(bits.IMPORT_ONLY)):
            flags[symbol] &= ~bits.DEFINED
        for symbol in merged.having(bits.ONLY_LOADED):
            flags[symbol] ^= bits.ONLY_LOADED if symbol in merged.assembly.named else bits.READABLE
        for user, named in enumerate(refs if targets else ()):
            if aliases := targets.keys() & named:
                refs[user] = [targets.get(symbol, symbol) for symbol in named]
                through = (targets[alias] for alias in sorted(aliases))
                calls[user] = [*calls[user], *(f for f in through if flags[f] & bits.FUNCTION)]
        takers = merged.having(bits.BLOCK_ADDRESS)
        blocks = [[s, *(f for f in refs[s] if flags[f] & bits.BLOCK_ADDRESS)] for s in takers]
        direct = [[targets.get(s, s) for s in tie] for tie in merged.ties.get("alias", ())]
        ties = merged.ties | {"block-address": blocks, "alias": direct}
        return replace(merged, flags=flags, refs=refs, calls=calls, ties=ties)


def keeping_names(symbols: Symbols) -> list[int]:
    """The statics that no region may rename. For the others, see native/summary/program.h."""
    return [*symbols.assembly.named, *symbols.having(bits.NAMES_COMDAT)]
