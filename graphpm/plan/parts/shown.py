"""Says how an input or a region is shown to Python passes: see native/ir/as_merged.h."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from graphpm.plan.parts.layout import Part
from graphpm.summary import flags as bits
from graphpm.summary.program import Program


class Shown(NamedTuple):
    """It crosses the bridge by name."""

    part: str  # See `Symbol.part`.
    names: tuple[tuple[str, str], ...]  # Those that it has for locals, with the merged module's.
    private: tuple[str, ...] = ()  # An input's private variables that are alive.
    dead: tuple[str, ...] = ()  # A region's definitions that nothing in the program uses any more.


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
        owned, visible = by_name(own - private), by_name((symbols.named_by(own) | everywhere) - own)
        names = tuple((statics[s], symbols.names[s]) for s in owned if statics[s])
        shown = Shown(
            f"{program.inputs[place].id:x}", names, tuple(sorted(statics[s] for s in own & private))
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
        names[region.owned[0]] if region.owned else "", tuple((names[s], real[s]) for s in renamed)
    )


def named(program: Program, names: Sequence[str]) -> set[int]:
    """The program's global symbols that have these names."""
    symbols = program.merged
    return (
        {s for s in symbols.having(0, without=bits.LOCAL) if symbols.names[s] in names}
        if names
        else set()
    )
