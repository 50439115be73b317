"""Cuts a program into regions, by its call graph.

LLVM does the most for a local whose every use it sees: it inlines the last call whatever the cost,
drops arguments and propagates constants. So the cut keeps locals with their users where it can.

1. A function with one caller joins it.
2. With a profile, hot calls draw their functions together, the hottest first.
3. A local with a few users draws those together, while that stays small.
4. What results is taken in the order of the sources, and a region ends where a name hashes low
   enough. So an edit moves no boundary far from it, and the cache keeps the other regions.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import chain

from graphpm.plan.parts.imports import NOT_INLINABLE, ImportChooser
from graphpm.plan.parts.layout import Layout, Part, Roles
from graphpm.plan.parts.region_inputs import Describer, Region
from graphpm.plan.parts.shown import named, targets_of
from graphpm.plan.scheduling.built_in import by_content
from graphpm.plan.scheduling.units import Units
from graphpm.summary import flags as bits
from graphpm.summary.program import Program
from graphpm.summary.symbols import Symbols, key_of

DEFAULT_GRAIN = 4000  # Instructions. What belongs together may come to three times as much.
_FEW_USERS = 6
_SMALL_DATA = 16


class _Clusters:
    """Sets of symbols that are to share a region. At first each unit is one."""

    def __init__(self, symbols: Symbols, members: Sequence[list[int]]) -> None:
        self.of_symbol = {symbol: number for number, unit in enumerate(members) for symbol in unit}
        self.members, self.sizes = list(map(list, members)), list(map(symbols.size, members))

    def join(self, symbol: int, users: Sequence[int], limit: int) -> None:
        """Puts a symbol in one cluster with its users, unless that would pass `limit`. A symbol of
        the remainder stays there, and only its users are joined."""
        of_symbol, members = self.of_symbol, self.members
        joined = {of_symbol.get(symbol, of_symbol[users[0]]), *map(of_symbol.__getitem__, users)}
        if len(joined) > 1 and (size := sum(map(self.sizes.__getitem__, joined))) <= limit:
            *others, largest = sorted(joined, key=lambda cluster: len(members[cluster]))
            self.sizes[largest] = size
            for other in others:
                of_symbol.update(dict.fromkeys(members[other], largest))
                members[largest] += members[other]
                members[other] = []


def lay_out(
    program: Program,
    groups: Sequence[Sequence[int]],
    units: Units,
    runtime: Sequence[str] | None = None,
) -> tuple[Layout, list[Region]]:
    """The regions as parts, from which their views are cut, and what each takes from the inputs.
    If Python passes are to run on them, `runtime` has the symbols that those may add calls to."""
    symbols, owned = program.symbols, list(map(set, groups))
    pinned = named(program, runtime or ())
    chooser = ImportChooser(symbols, program.profile)
    by_name = partial(sorted, key=program.names.__getitem__)  # No edit elsewhere changes that.
    # A pass that adds a call to `puts` must find the program's own `puts`.
    everywhere = {*symbols.having(bits.LIBRARY_NAME), *pinned}
    # Passes and the code generator add calls to the former by name, and assembly names the latter.
    exported = {*symbols.having(bits.LIBRARY_NAME, bits.WAS_STATIC), *symbols.assembly.named}
    parts, to_describe = [], []
    for number, own in enumerate(owned):
        imported = chooser.of(own)
        reached = program.profile.reached_from(own | imported) - own if program.profile else set()
        foreign = (symbols.named_by(own | imported) | imported | reached) - own
        targets = set() if runtime is None else targets_of(symbols, foreign)
        foreign |= targets - own
        reached |= (chooser.handed_on_by(own | imported) & foreign) - imported
        copied = chooser.private_copies(imported) - reached if runtime is None else set()
        exported |= (foreign | targets) - copied
        visible = (everywhere | foreign) - own - imported
        lists = by_name(own), by_name(imported), by_name(visible)
        is_last = number == len(owned) - 1
        parts.append(Part(*lists, symbols.size(own), is_last, call_targets=by_name(reached)))
        held = [*(runtime or ()), *sorted(program.names[s] for s in targets)]
        to_describe.append((own, imported, foreign, held, by_name(copied)))
    shared = exported.intersection(symbols.having(bits.FUNCTION | bits.LOCAL))
    describer = Describer(program, owned, units.in_spread_sections, shared, runtime is not None)
    regions = [describer.region(number, *one) for number, one in enumerate(to_describe)]
    by_assembly = [*symbols.assembly.named]
    roles = Roles(program.names, by_assembly, sorted(exported), units.in_spread_sections)
    return Layout(parts, roles), regions


def cut(program: Program, units: Units, grain: int) -> list[list[int]]:
    """Each region's definitions. The last is the remainder, which has what is emitted once."""
    symbols, members = units.symbols, [*units.members, *units.data]
    flags, clusters = symbols.flags, _Clusters(symbols, members)
    users = defaultdict(list)
    for user in clusters.of_symbol:
        for symbol in symbols.refs[user]:
            if flags[symbol] & bits.LOCAL and symbol != user:
                users[symbol].append(user)

    for function in symbols.callees_first:
        if len(own := users.get(function, [])) == 1 and function in symbols.calls[own[0]]:
            # A caller that is over the limit by itself may still grow by a quarter.
            grown = 5 * symbols.sizes[own[0]] // 4 if grain > 1 else 0
            clusters.join(function, own, max(3 * grain, grown))
    for caller, callee in _hot_calls(program):
        if caller in clusters.of_symbol:
            clusters.join(callee, [caller], 2 * grain)
    shared = ((len(own), s) for s, own in users.items() if not flags[s] & bits.READABLE)
    for _, symbol in sorted(pair for pair in shared if pair[0] <= _FEW_USERS):
        clusters.join(symbol, users[symbol], 2 * grain)
    # Data that is still alone would have regions of its own, far from its users.
    for number, unit in enumerate(units.data, len(units.members)):
        if len(clusters.members[number]) == len(unit) and unit[0] in users:
            clusters.join(unit[0], [min(users[unit[0]])], 4 * grain + _SMALL_DATA)

    joined = clusters.members
    firsts = {number: min(own) for number, own in enumerate(joined) if own}
    in_order = sorted(firsts, key=lambda n: (program.origins[firsts[n]], firsts[n]))
    weighed = ((joined[n], clusters.sizes[n], key_of(program.names[firsts[n]])) for n in in_order)
    groups = by_content(weighed, max(1, grain // 2), least=grain // 2, most=3 * grain // 2)
    return [*map(sorted, groups), units.remainder]


def _hot_calls(program: Program) -> list[tuple[int, int]]:
    """The callers and callees that a profile says are hot, the hottest first."""
    if not (profile := program.profile):
        return []
    flags = program.symbols.flags
    names, both = program.names, chain(profile.calls.items(), profile.targets.items())
    hot = (
        (-count, names[caller], names[callee], caller, callee)
        for caller, calls in both
        for callee, count in calls
        if count >= profile.hot and not flags[callee] & NOT_INLINABLE
    )
    return [call[-2:] for call in sorted(hot)]
