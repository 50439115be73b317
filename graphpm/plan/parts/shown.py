"""Says how an input or a region is shown to Python passes: see native/ir/as_merged.h."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from graphpm.plan.parts.layout import Part
from graphpm.summary import flags as bits
from graphpm.summary.program import Program
from graphpm.summary.symbols import Symbols


class Shown(NamedTuple):
    """It crosses the bridge by name."""

    part: str  # See `Symbol.part`.
    names: tuple[tuple[str, str], ...]  # Those that it has for locals, with the merged module's.
    aliases: tuple[tuple[str, str], ...]  # Other parts' aliases of functions, with their targets.
    private: tuple[str, ...] = ()  # An input's private variables that are alive.
    dead: tuple[str, ...] = ()  # A region's definitions that nothing in the program uses any more.
    adopted: tuple[str, ...] = ()  # Imports that no region owns, and that Python sees in this one.


def of_inputs(program: Program, runtime: Sequence[str]) -> dict[int, tuple[Part, Shown]]:
    """For each input that the link has any definition from: what its view is to have, and how that
    is shown. Private data keeps the input's names, as any edit could change the merge's."""
    symbols, statics = program.merged, program.static_names
    by_name = partial(sorted, key=symbols.names.__getitem__)
    private = set(symbols.having(bits.VARIABLE | bits.PRIVATE))
    everywhere = named(program, runtime)
    defined = defaultdict(set)
    for symbol, place in enumerate(program.origins):
        defined[place].add(symbol)
    found = {}
    for place in sorted(defined.keys() - {-1}):
        own = defined[place]
        foreign = (symbols.named_by(own) | everywhere) - own
        owned, visible = (
            by_name(own - private),
            by_name(foreign | targets_of(symbols, foreign) - own),
        )
        shown = Shown(
            f"{program.inputs[place].id:x}",
            tuple((statics[s], symbols.names[s]) for s in owned if statics[s]),
            _aliases(symbols, visible),
            tuple(sorted(statics[s] for s in own & private)),
        )
        found[place] = Part(owned, [], visible, symbols.size(owned)), shown
    return found


def of_region(program: Program, region: Part) -> Shown:
    """String literals keep names of the region's own, as most of them are in no summary."""
    names, real = program.names, program.merged.names
    listed = (*region.owned, *region.imported, *region.visible)
    renamed = (
        s for s in listed if names[s] != real[s] and not program.static_names[s].startswith(".str")
    )
    return Shown(
        names[region.owned[0]] if region.owned else "",
        tuple((names[s], real[s]) for s in renamed),
        _aliases(program.symbols, region.visible),
    )


def targets_of(symbols: Symbols, among: Iterable[int]) -> set[int]:
    """What the aliases among these lead to. A pass must find the callee of a call through one."""
    aliases = (s for s in among if s in symbols.function_aliases)
    return {one for alias in aliases for one in symbols.function_aliases[alias]}


def _aliases(symbols: Symbols, foreign: Iterable[int]) -> tuple[tuple[str, str], ...]:
    chains, names = symbols.function_aliases, symbols.names
    return tuple((names[s], names[chains[s][0]]) for s in foreign if s in chains)


def named(program: Program, names: Sequence[str]) -> set[int]:
    """The program's global symbols that have these names."""
    symbols = program.merged
    return (
        {s for s in symbols.having(0, without=bits.LOCAL) if symbols.names[s] in names}
        if names
        else set()
    )
