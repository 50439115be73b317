"""Groups a call graph's units so that many groups can run at once, and few calls cross groups.

1. A unit that only one cluster needs joins that cluster. So a function shares a shard with the
   helpers and template instances that it alone uses, and nothing is imported for those.
2. The clusters are dealt out in rounds of groups that need nothing of each other, the longest
   chains of callers first. Left to grow freely, one group would take all that is ready, and the
   next would have to wait for it.

The rounds only shape the groups: a task waits for just the tasks that hold its callees.
"""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain

from graphpm.plan.scheduling.interface import Unit

NEVER_INLINED = 2000  # Instructions. Such a function has a group to itself, as a giant SCC does.
_WIDTH = 12  # The groups of one round.
_LEAST = 4  # A group is this many times smaller than the grain if little is ready.
_USUALLY_INLINED, _INLINED_IF_ONLY_CALL = 50, 200  # Instructions.
_PER_FUNCTION = 4  # To start the passes on a function takes as long as this many instructions do.


@dataclass
class _Cluster:
    units: list[int]
    cost: int
    is_alone: bool  # One large unit.
    users: set[int] = field(default_factory=set)  # The clusters that need it. They come earlier.
    chain: int = 0  # The cost of the longest chain of clusters that starts with it.
    waiting: int = 0  # For how many clusters that are in no group yet.


def in_rounds(units: Sequence[Unit], grain: int) -> list[list[str]]:
    costs = _costs(units)
    budget = max(1, grain * sum(costs) // max(1, sum(unit.size for unit in units)))
    clusters = _clusters(units, costs, grain, budget // 2)
    ready = [n for n, one in enumerate(clusters) if not one.waiting]
    groups: list[list[int]] = []
    while ready:
        ready = _round(clusters, ready, budget, groups)
    members = (sorted(unit for n in group for unit in clusters[n].units) for group in groups)
    return [[name for number in own for name in units[number].functions] for own in members]


def _costs(units: Sequence[Unit]) -> list[int]:
    """The work is in what a function grows to, once its callees are inlined."""
    users = Counter(chain.from_iterable(unit.needs for unit in units))
    grown: list[int] = []
    added: list[int] = []  # To each of its callers.
    for number, unit in enumerate(units):
        grown.append(size := unit.size + sum(map(added.__getitem__, unit.needs)))
        limit = _INLINED_IF_ONLY_CALL if users[number] == 1 else _USUALLY_INLINED
        added.append(size if size < limit else 0)
    return [size + _PER_FUNCTION for size in grown]


def _clusters(units: Sequence[Unit], costs: list[int], grain: int, most: int) -> list[_Cluster]:
    """Callers come first. To put a unit with its only user never makes a cycle."""
    clusters: list[_Cluster] = []
    users: list[set[int]] = [set() for _ in units]
    for number in reversed(range(len(units))):
        own, cost = users[number], costs[number]
        large = NEVER_INLINED if len(units[number].functions) == 1 else grain
        is_alone = units[number].size > min(large, grain)
        place = next(iter(own)) if len(own) == 1 and not is_alone else -1
        if place >= 0 and not clusters[place].is_alone and clusters[place].cost + cost <= most:
            clusters[place].units.append(number)
            clusters[place].cost += cost
        else:
            place = len(clusters)
            clusters.append(_Cluster([number], cost, is_alone, own))
        for needed in units[number].needs:
            users[needed].add(place)
    for cluster in clusters:
        cluster.chain = cluster.cost + max((clusters[n].chain for n in cluster.users), default=0)
        for user in cluster.users:
            clusters[user].waiting += 1
    return clusters


def _round(
    clusters: list[_Cluster], ready: list[int], budget: int, groups: list[list[int]]
) -> list[int]:
    """Adds one round to the groups, and returns the clusters that are ready after it."""
    share = min(budget, max(budget // _LEAST, sum(clusters[n].cost for n in ready) // _WIDTH, 1))
    # Among chains of about one length, the walk's order keeps siblings together.
    queue = [(-(clusters[n].chain // max(1, budget // _LEAST)), -n) for n in ready]
    heapq.heapify(queue)
    later: list[int] = []
    first_need: dict[int, int] = {}  # Of a cluster, the first of this round's groups that it needs.
    for current in range(_WIDTH):
        group, enabled, load = list[int](), list[int](), 0
        while load < share and (enabled or queue):
            number = enabled.pop() if enabled else -heapq.heappop(queue)[1]
            cluster = clusters[number]
            if cluster.is_alone and group:
                later.append(number)
                continue
            group.append(number)
            load += share if cluster.is_alone else cluster.cost
            for user in sorted(cluster.users):
                clusters[user].waiting -= 1
                in_one_group = first_need.setdefault(user, current) == current
                if not clusters[user].waiting:  # A caller joins its callees' group if it can.
                    (enabled if in_one_group else later).append(user)
        later += enabled
        groups += [group] if group else []
    return later + [-number for _, number in queue]
