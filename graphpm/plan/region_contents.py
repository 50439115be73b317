"""Says what goes into each region: what it takes from which input, and what it is told."""

from collections import defaultdict
from collections.abc import Sequence, Set
from itertools import chain, repeat
from typing import NamedTuple

from graphpm.frozen import frozen
from graphpm.plan import flags as bits
from graphpm.plan.imports import is_in_excerpt
from graphpm.plan.program import Program, findings
from graphpm.plan.symbols import Symbols


class InputPart(NamedTuple):
    """What a region takes from one input. regions/region.h has this, and the next."""

    id: int
    home: bool
    locals: list[tuple[str, str]]
    taken: list[str]


RegionSymbol = tuple[str, int, int, int, Sequence[int]]


@frozen
class Region:
    """All that goes into a region, apart from its inputs' bitcode. Nothing in it is a position in
    the program, so an edit elsewhere leaves it as it is."""

    header: bytes
    preamble: str
    inputs: list[InputPart]
    digests: list[str]
    symbols: list[RegionSymbol]
    aliases: list[tuple[str, str]]


class Describer:
    """Makes a `Region` of a set of symbols."""

    def __init__(
        self,
        program: Program,
        symbols: Symbols,
        aliases: dict[int, int],
        exported: Set[int],
        loose: Sequence[int],
        owned: Sequence[Set[int]],
    ) -> None:
        self._program, self._symbols, self._aliases = program, symbols, aliases
        self._last, count = len(owned) - 1, len(symbols.names)
        self._found = list(map(findings(symbols).get, range(count), repeat(0)))
        self._as_foreign = [bits.DECLARES if own & bits.DEFINED else 0 for own in symbols.flags]
        self._as_owned = [bits.DEFINES] * count
        for symbol in exported:
            self._as_owned[symbol] |= bits.EXPORTS
        for role, having in (
            (bits.NAMED_BY_ASSEMBLY, symbols.assembly.named),
            (bits.IN_SPREAD_SECTION, loose),
        ):
            for symbol in having:
                self._as_owned[symbol] |= role
                self._as_foreign[symbol] |= role
        # One region describes what is in a compile unit and in no symbol. The join takes macros
        # from only one object.
        homes = {program.origins[s]: self._last for s in symbols.having(bits.IMPORT_ONLY)}
        homes |= {program.origins[s]: n for n, own in reversed([*enumerate(owned)]) for s in own}
        homes |= {n: self._last for n, one in enumerate(program.inputs) if one.has_macros}
        self._homes = defaultdict(set)
        for number, region in homes.items() if program.outline.debug_info else ():
            self._homes[region].add(number)

    def __call__(
        self, number: int, owned: Set[int], imported: Set[int], foreign: Set[int]
    ) -> tuple[Region, dict[int, bool]]:
        """With the numbers of its inputs, and for each whether its excerpt is enough."""
        program, flags, names = self._program, self._symbols.flags, self._program.names
        defined, homes = sorted(owned | imported), self._homes[number]
        inputs = sorted({*homes, *(program.origins[s] for s in defined)} - {-1})
        parts = {n: InputPart(program.inputs[n].id, n in homes, [], []) for n in inputs}
        for symbol in defined:
            if part := parts.get(program.origins[symbol]):
                part.taken.append(names[symbol])
        aliases = self._aliases.keys() & program.symbols.named_by(defined if self._aliases else ())
        mentioned = sorted(owned | foreign, key=names.__getitem__)
        for symbol in (*mentioned, *sorted(aliases)):
            if flags[symbol] & bits.WAS_STATIC and (part := parts.get(program.origins[symbol])):
                part.locals.append((program.input_names[symbol], names[symbol]))
        large = (s for s in imported if not is_in_excerpt(self._symbols, s))
        in_full = {*homes, *(program.origins[s] for s in chain(owned, large))}
        region = Region(
            program.headers[number == self._last],
            self._symbols.assembly.preamble,
            list(parts.values()),
            [
                program.inputs[n].digest if n in in_full else program.inputs[n].excerpt
                for n in inputs
            ],
            self._described(mentioned, owned, imported),
            sorted((names[alias], names[self._aliases[alias]]) for alias in aliases),
        )
        return region, {n: n not in in_full for n in inputs}

    def _described(
        self, mentioned: Sequence[int], owned: Set[int], imported: Set[int]
    ) -> list[RegionSymbol]:
        program, found = self._program, self._found
        names, decided, attributes = program.names, program.decided, program.attributes
        as_owned, as_foreign = self._as_owned, self._as_foreign
        return [
            (names[s], as_owned[s], found[s], decided[s], ())
            if s in owned
            else (
                names[s],
                as_foreign[s] | bits.IMPORTS * (s in imported),
                found[s],
                decided[s],
                attributes[s],
            )
            for s in mentioned
        ]
