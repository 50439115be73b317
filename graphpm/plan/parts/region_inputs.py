"""Says what goes into each region: what it takes from which input, and what it is told."""

from collections import defaultdict
from collections.abc import Sequence, Set
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from graphpm.frozen import frozen
from graphpm.plan.parts.imports import is_in_excerpt
from graphpm.summary import flags as bits
from graphpm.summary.program import Program
from graphpm.summary.symbols import Symbols


class InputPart(NamedTuple):
    """What a region takes from one input. `RegionInput` in regions/region.h has this."""

    id: int
    home: bool
    locals: list[tuple[str, str]]
    taken: list[str]


class ViewContents(NamedTuple):
    """The symbols of a region's view, in an order that no edit elsewhere changes."""

    owned: list[int]
    copies: list[int]
    others: list[int]
    is_remainder: bool


class SharedRoles(NamedTuple):
    """What symbols are to all the regions. `ViewsPlan` in regions/view.h has these."""

    exported: list[int]
    named_by_assembly: list[int]
    in_spread_sections: list[int]
    findings: dict[int, int]


@frozen
class Region:
    """All that goes into a region, apart from its view and its inputs' bitcode. Nothing in it is a
    position in the program, so an edit elsewhere leaves it as it is."""

    preamble: str
    inputs: list[InputPart]
    digests: list[str]
    owned: list[str]
    aliases: list[tuple[str, str]]
    in_order: list[str]  # The definitions that add to named sections, in the merged module's order.


class Sources(NamedTuple):
    """Where a region's bitcode is among the values that a task is given. Each place is that of a
    value, and of an item in it if the value is a list."""

    view: tuple[int, int]
    inputs: list[tuple[int, int | None]]  # An input's envelope, or its summary with the excerpt.

    def read(self, given: Sequence[Any]) -> list[bytes]:
        """The view, and then the inputs."""
        inputs = (
            given[n].bitcode if at is None else given[n][at].summary.excerpt
            for n, at in self.inputs
        )
        return [given[self.view[0]][self.view[1]].bitcode, *inputs]


class Describer:
    """Makes a `Region` of a set of symbols."""

    def __init__(
        self,
        program: Program,
        symbols: Symbols,
        aliases: dict[int, int],
        owned: Sequence[Set[int]],
        loose: Sequence[int],
    ) -> None:
        """`loose` is as in `Units`: the join puts those in order."""
        in_sections = chain(*symbols.ties.get("section", ()), *symbols.assembly.section_ties)
        self._ordered = set(in_sections).difference(loose)
        self._program, self._symbols, self._aliases = program, symbols, aliases
        self._last = len(owned) - 1
        # A pass that adds a call to `puts` must find the program's own `puts`.
        self._everywhere = set(symbols.having(bits.LIBRARY_NAME))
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
            self._symbols.assembly.preamble,
            list(parts.values()),
            [
                program.inputs[n].digest if n in in_full else program.inputs[n].excerpt
                for n in inputs
            ],
            sorted(names[s] for s in owned),
            sorted((names[alias], names[self._aliases[alias]]) for alias in aliases),
            [names[s] for s in sorted(self._ordered & owned)],
        )
        return region, {n: n not in in_full for n in inputs}

    def view(
        self, number: int, owned: Set[int], imported: Set[int], foreign: Set[int]
    ) -> ViewContents:
        others = (self._everywhere | foreign) - owned - imported
        in_order = partial(sorted, key=self._program.names.__getitem__)
        return ViewContents(
            in_order(owned), in_order(imported), in_order(others), number == self._last
        )
