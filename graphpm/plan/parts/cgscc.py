"""Lays out a CGSCC stage as dataflow: each shard waits for just those that hold its callees.

A giant SCC would be one long task. It becomes three steps: the inliner on all of it, then the
function passes on shares of it, and then the passes that conclude an SCC, with the whole walk for
the callers that inlining took out of it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from graphpm.plan.parts.layout import Layout, Part, Roles, Walk
from graphpm.plan.parts.shards import for_splicing
from graphpm.plan.scheduling.units import Units
from graphpm.summary.flags import COROUTINE, DISCARDABLE, LIBRARY_NAME

_MOST_SHARES = 32


def for_walking(
    units: Units, groups: Sequence[list[int]], grain: int | None, roles: Roles, *, all_data: bool
) -> Layout:
    """`groups` has callees first. An SCC of more than `grain` is spread, unless that is None."""
    symbols = units.symbols
    group_of = {function: number for number, group in enumerate(groups) for function in group}
    needs: list[set[int]] = [set() for _ in groups]
    for members, needed in zip(units.members, units.needs, strict=True):
        own = group_of[members[0]]
        needs[own].update(n for unit in needed if (n := group_of[units.members[unit][0]]) < own)
    tied = {symbol for tie in symbols.ties.get("comdat", ()) for symbol in tie}
    erasable = [
        f
        for f in group_of
        if symbols.flags[f] & (DISCARDABLE | LIBRARY_NAME) == DISCARDABLE and f not in tied
    ]
    private = _private(units, group_of, erasable)
    sccs = {tuple(members) for members in units.members if len(members) > 1}

    parts: list[Part] = []
    last: list[int] = []  # Of each group, the shard that has its final bodies.
    for number, part in enumerate(for_splicing(symbols, groups, all_data=all_data)):
        # Inlining a callee uncovers calls to its own callees.
        near = needs[number].union(*(needs[direct] for direct in needs[number]))
        walk = Walk(tuple(last[n] for n in sorted(near)), tuple(private[number]))
        giant = grain and part.size > grain
        shares = (
            min(len(part.owned), 4 * part.size // grain, _MOST_SHARES) if grain and giant else 1
        )
        plain = not any(symbols.flags[f] & COROUTINE for f in part.owned)
        if shares > 1 and plain and tuple(part.owned) in sccs:
            parts += _spread(part, walk, len(parts), shares)
        else:
            parts.append(replace(part, walk=walk))
        last.append(len(parts) - 1)
    called = {callee for calls in symbols.calls for callee in calls}
    return Layout(parts, roles, sweep=[function for function in erasable if function in called])


def _private(units: Units, group_of: dict[int, int], candidates: list[int]) -> dict[int, list[int]]:
    """By group, the functions that nothing outside it uses: there, the last call is known."""
    users: dict[int, set[int | None]] = {function: set() for function in candidates}
    for user, named in enumerate(units.symbols.refs):
        for symbol in named:
            if symbol in users:
                users[symbol].add(group_of.get(user))
    private = defaultdict(list)
    for function, groups in users.items():
        if len(groups) == 1 and (group := groups.pop()) is not None:
            private[group].append(function)
    return private


def _spread(part: Part, walk: Walk, first: int, shares: int) -> list[Part]:
    """Each later step starts empty, and takes its bodies from the step before."""
    empty = replace(part, owned=[], imported=[])
    middle = tuple(range(first + 1, first + 1 + shares))
    return [
        replace(part, size=part.size // 4, walk=walk._replace(phase="inline")),
        *(
            replace(
                empty, size=part.size // shares, walk=Walk((first,), (), "simplify", (n, shares))
            )
            for n in range(shares)
        ),
        replace(empty, size=part.size // 10, walk=Walk((first, *middle), walk.private, "conclude")),
    ]
