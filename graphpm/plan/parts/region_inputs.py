"""Says what each region takes from which of the link's inputs."""

from collections import Counter, defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from itertools import chain

from graphpm.plan.parts.imports import fits_excerpt
from graphpm.summary import flags as bits
from graphpm.summary.program import Program, Ranges


@dataclass(frozen=True)
class RegionInput:
    """What a region takes from one input."""

    place: int = field(metadata={"in_key": False})  # In the link.
    id: int  # No edit changes it.
    from_excerpt: bool  # It imports only what the input's excerpt has, and reads that instead.
    digest: str = field(metadata={"in_key": False})
    """Of whichever of the two it reads, if there is a cache. A key may have a slice's instead."""
    has_unit_lists: bool  # It describes what is in a compile unit and in no symbol, such as enums.
    statics: list[tuple[str, str]]  # Those that it mentions: their names there, and in the regions.
    taken: list[str]  # The definitions to read, by their names in the regions.


@dataclass(frozen=True)
class Region:
    """All that goes into a region, apart from its view and its inputs' bitcode. An edit elsewhere
    in the program leaves its cache key as it is."""

    preamble: str  # Assembly that every object file needs.
    inputs: list[RegionInput]
    owned: list[str]
    aliases: list[tuple[str, str]]  # Those that it replaces, each with its target.
    in_order: list[str]  # The definitions that add to named sections, in the merged module's order.
    pinned: Sequence[str] = ()  # What Python passes may add calls to, though nothing names it yet.
    for_python: bool = False  # Python passes will see it, so it keeps its types' names.
    is_edited: bool = False  # They have edited the inputs, so its calls may have false attributes.
    copied: Sequence[str] = ()  # Imports that become locals of its own.
    # The last two are of the locals that it has bodies of, and whose calls are not all its own.
    ranges: Sequence[tuple[str, Ranges]] = ()
    to_promote: Sequence[str] = ()  # See native/parts/promotion.h.


class Describer:
    """Makes a `Region` of a set of symbols."""

    def __init__(
        self,
        program: Program,
        owned: Sequence[Set[int]],
        in_spread_sections: Sequence[int],
        shared: Set[int],
        for_python: bool,
    ) -> None:
        """`shared` are the local functions that several regions name."""
        self._shared, self._for_python = shared, for_python
        self._program, symbols, origins = program, program.symbols, program.origins
        in_sections = chain(*symbols.ties.get("section", ()), *symbols.assembly.section_ties)
        self._ordered = set(in_sections).difference(in_spread_sections)
        self._statics, aliases = {*symbols.having(bits.WAS_STATIC)}, program.aliases.keys()
        named = enumerate(program.merged.refs if aliases else ())
        self._naming_aliases = {user for user, own in named if not aliases.isdisjoint(own)}
        # The region that has the most of an input also has its compile units' lists. The join takes
        # macros from only one object, so those go to the remainder.
        remainder = len(owned) - 1
        homes = {origins[s]: remainder for s in symbols.having(bits.IMPORT_ONLY)}
        homes |= _homes(origins, owned) if program.outline.debug_info else {}
        homes |= {n: remainder for n, one in enumerate(program.inputs) if one.has_macros}
        self._unit_lists = defaultdict(set)
        for place, region in homes.items() if program.outline.debug_info else ():
            self._unit_lists[region].add(place)

    def region(
        self,
        number: int,
        owned: Set[int],
        imported: Set[int],
        foreign: Set[int],
        pinned: Sequence[str],
        copied: Sequence[int],
    ) -> Region:
        """`foreign` are the imports, and all else that it names and does not own."""
        program, symbols = self._program, self._program.symbols
        names, origins, flags = program.names, program.origins, symbols.flags
        defined, unit_lists = sorted(owned | imported), self._unit_lists[number]
        sizes, counts = symbols.sizes, symbols.entry_counts
        large = (s for s in imported if not fits_excerpt(flags[s], sizes[s], counts.get(s, 0)))
        in_full = {*unit_lists, *(origins[s] for s in chain(owned, large))}
        inputs = {}
        for place in sorted({*unit_lists, *(origins[s] for s in defined)} - {-1}):
            one, from_excerpt = program.inputs[place], place not in in_full
            digest = one.excerpt_digest if from_excerpt else one.digest
            inputs[place] = RegionInput(
                place, one.id, from_excerpt, digest, place in unit_lists, [], []
            )
        for symbol in defined:
            if own := inputs.get(origins[symbol]):
                own.taken.append(names[symbol])
        aliases = program.aliases.keys() & program.merged.named_by(
            self._naming_aliases.intersection(defined)
        )
        statics = sorted(self._statics & owned | self._statics & foreign, key=names.__getitem__)
        for symbol in (*statics, *sorted(self._statics & aliases)):
            if own := inputs.get(origins[symbol]):
                own.statics.append((program.static_names[symbol], names[symbol]))
        # Passes cannot tell that these are local, so the summaries do their work.
        shared = sorted(self._shared & {*defined}, key=names.__getitem__)
        promoted = [f for f in shared if program.promotes_arguments and f not in copied]
        return Region(
            symbols.assembly.preamble,
            list(inputs.values()),
            sorted(names[s] for s in owned),
            sorted((names[alias], names[program.aliases[alias]]) for alias in aliases),
            [names[s] for s in sorted(self._ordered & owned)],
            pinned,
            self._for_python,
            program.is_edited,
            copied=[names[f] for f in copied],
            ranges=[(names[f], program.ranges[f]) for f in shared if f in program.ranges],
            to_promote=[names[f] for f in promoted if flags[f] & bits.CALLS_ARGUMENT],
        )


def _homes(origins: Sequence[int], owned: Sequence[Set[int]]) -> dict[int, int]:
    """For each input, the region that owns the most of its symbols."""
    shares = Counter((origins[s], number) for number, own in enumerate(owned) for s in own)
    return dict(sorted(shares, key=lambda pair: (shares[pair], -pair[1])))
