"""Groups a call graph's units so that several groups can always run at once.

Left to grow freely, one group would take all that is ready, and the next would have to wait for it.
So groups are filled in rounds of equal shares that need nothing of each other. The rounds only
shape the groups: a task still waits for just the tasks that hold its callees.
"""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from graphpm.plan.scheduling.interface import Unit
from graphpm.summary.reach import reached

_USUALLY_INLINED = 50  # Instructions.
_TRIALS = 4


def in_rounds(units: Sequence[Unit], grain: int) -> list[list[str]]:
    if not (first := _head_start(units, grain)):
        return _fill(units, grain)
    parts = sorted(first), sorted(set(range(len(units))) - first)
    return [group for part in parts for group in _fill(_among(units, part), grain)]


def _head_start(units: Sequence[Unit], grain: int) -> set[int]:
    """A function can grow huge as it takes in all that only it calls. If it came last, it would run
    alone. So it goes first, with what it needs, as long as that leaves most to run beside it."""
    users = Counter(needed for unit in units for needed in unit.needs)
    grown: list[int] = []
    for unit in units:
        grown.append(unit.size + sum(grown[n] for n in unit.needs if users[n] == 1))
    largest = max(range(len(units)), key=grown.__getitem__, default=None)
    if largest is None or grown[largest] < grain // 2:
        return set()
    needed = reached([largest], lambda number: units[number].needs)
    return needed if 3 * sum(units[n].size for n in needed) < sum(u.size for u in units) else set()


def _among(units: Sequence[Unit], chosen: list[int]) -> list[Unit]:
    places = {number: place for place, number in enumerate(chosen)}
    return [
        replace(units[n], needs=tuple(places[other] for other in units[n].needs if other in places))
        for n in chosen
    ]


def _fill(units: Sequence[Unit], grain: int) -> list[list[str]]:
    state = _State(units, grain)
    total = sum(state.costs)
    width = 2 * max(1, total // grain // 10)
    budget = grain * total / max(1, sum(unit.size for unit in units))
    groups: list[list[int]] = []
    while state.ready:
        share = budget
        for _ in range(_TRIALS):
            round_ = _Round(state, width, share)
            if min(round_.loads[:2]) >= 0.8 * share:
                break
            share = max(1, sum(min(load, share) for load in round_.loads[:2]) / 2)
        if sum(round_.loads) < budget / 6:  # So little is not worth a task each.
            round_ = _Round(state, 1, budget / 2)
        state.ready = round_.ready + round_.deferred
        heapq.heapify(state.ready)
        for number, count in round_.unplaced.items():
            state.unplaced[number] = count
        groups += filter(None, round_.groups)
    return [[name for number in group for name in units[number].functions] for group in groups]


class _State:
    def __init__(self, units: Sequence[Unit], grain: int) -> None:
        self.giant = [unit.size > grain for unit in units]
        self.users: list[list[int]] = [[] for _ in units]
        for number, unit in enumerate(units):
            for needed in unit.needs:
                self.users[needed].append(number)
        # The work is in what a function grows to, once its callees are inlined.
        self.costs: list[int] = []
        for unit in units:
            inlined = (n for n in unit.needs if self.costs[n] < _USUALLY_INLINED)
            self.costs.append(unit.size + sum(self.costs[n] for n in inlined))
        chain = self.costs.copy()
        for number in reversed(range(len(units))):
            chain[number] += max((chain[user] for user in self.users[number]), default=0)
        # The longest chains first, and then in the walk's order, which keeps siblings together.
        self.ranks = [(-(length // grain), number) for number, length in enumerate(chain)]
        self.unplaced = [len(unit.needs) for unit in units]
        self.ready = sorted(rank for rank in self.ranks if not self.unplaced[rank[1]])


class _Round:
    """A trial, which leaves the state as it is. A caller joins its callees' group if it can."""

    def __init__(self, state: _State, width: int, share: float) -> None:
        self.ready = state.ready.copy()
        self.deferred: list[tuple[int, int]] = []
        self.unplaced: dict[int, int] = {}
        self.groups: list[list[int]] = []
        self.loads: list[int] = []
        # Of a unit, the first of this round's groups that it needs.
        first_need: dict[int, int] = {}
        for current in range(width):
            group: list[int] = []
            load = 0
            enabled: list[int] = []
            while load < share and (enabled or self.ready):
                number = enabled.pop() if enabled else heapq.heappop(self.ready)[1]
                if state.giant[number] and group:  # It has a group to itself.
                    self.deferred.append(state.ranks[number])
                    continue
                group.append(number)
                load += state.costs[number]
                for user in state.users[number]:
                    self.unplaced[user] = self.unplaced.get(user, state.unplaced[user]) - 1
                    in_one_group = first_need.setdefault(user, current) == current
                    if not self.unplaced[user] and in_one_group:
                        enabled.append(user)
                    elif not self.unplaced[user]:
                        self.deferred.append(state.ranks[user])
                if state.giant[number]:
                    break
            self.deferred += (state.ranks[number] for number in enabled)
            self.groups.append(group)
            self.loads.append(load)
