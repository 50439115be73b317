"""Cuts a program into regions, by its call graph.

LLVM does the most for a local whose every use it sees: it inlines the last call whatever the cost,
drops arguments and propagates constants. So the cut keeps locals with their users where it can.

1. A function with one caller joins it.
2. A local with a few users draws those together, while that stays small.
3. What results is taken in the order of the sources, and a region ends where a name hashes low
   enough. So an edit moves no boundary far from it, and the cache keeps the other regions.
"""

from collections import defaultdict
from collections.abc import Sequence

from graphpm.plan import flags as bits
from graphpm.plan.program import Program
from graphpm.plan.reach import DisjointSets, components
from graphpm.plan.schedule import by_content
from graphpm.plan.summary import key_of
from graphpm.plan.symbols import Symbols
from graphpm.plan.units import Units

DEFAULT_GRAIN = 8000  # Instructions.
_FEW_USERS = 6
_SMALL_DATA = 16


class _Clusters:
    """Units, joined."""

    def __init__(self, symbols: Symbols, members: Sequence[list[int]]) -> None:
        self.of_symbol = {symbol: number for number, unit in enumerate(members) for symbol in unit}
        self.sets, self.sizes = DisjointSets(), [symbols.size(unit) for unit in members]

    def join(self, together: Sequence[int], limit: int) -> None:
        """Those in the remainder stay there."""
        roots = {self.sets.find(self.of_symbol[s]) for s in together if s in self.of_symbol}
        if len(roots) > 1 and (size := sum(self.sizes[root] for root in roots)) <= limit:
            self.sizes[self.sets.union(*sorted(roots))] = size


def cut(program: Program, units: Units, grain: int) -> list[list[int]]:
    """Each region's definitions. The last is the remainder, which has what is emitted once."""
    symbols, members = units.symbols, [*units.members, *units.data]
    flags, clusters = symbols.flags, _Clusters(symbols, members)
    users = defaultdict(list)
    for user in clusters.of_symbol:
        for symbol in symbols.refs[user]:
            if flags[symbol] & bits.LOCAL and symbol != user:
                users[symbol].append(user)

    calls = {f: symbols.calls[f] for f in symbols.having(bits.FUNCTION)}
    for function in (f for scc in components(calls) for f in scc):  # Callees come first.
        if len(users.get(function, ())) == 1 and function in calls.get(users[function][0], ()):
            # A caller that is over the limit by itself may still grow by a quarter.
            callers = (5 * symbols.sizes[caller] // 4 for caller in users[function] if grain > 1)
            clusters.join([function, *users[function]], max([3 * grain // 2, *callers]))
    shared = (s for s, own in users.items() if len(own) <= _FEW_USERS)
    for symbol in sorted(shared, key=lambda s: (len(users[s]), s)):
        if not flags[symbol] & bits.READABLE:
            clusters.join([symbol, *users[symbol]], grain)
    # Data that is still alone would have regions of its own, far from its users.
    for number, unit in enumerate(units.data, len(units.members)):
        if number not in clusters.sets.parents and (own := users.get(unit[0])):
            clusters.join([unit[0], min(own)], 2 * grain + _SMALL_DATA)

    joined: dict[int, list[int]] = defaultdict(list)
    for number, unit in enumerate(members):
        joined[clusters.sets.find(number)] += unit
    firsts = {root: min(own) for root, own in joined.items()}
    in_order = sorted(joined, key=lambda root: (program.origins[firsts[root]], firsts[root]))
    weighed = ((joined[n], clusters.sizes[n], key_of(program.names[firsts[n]])) for n in in_order)
    groups = by_content(weighed, max(1, grain // 2), least=grain // 2, most=3 * grain // 2)
    return [*map(sorted, groups), units.remainder]
