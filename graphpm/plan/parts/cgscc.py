"""Lays out a CGSCC stage as dataflow: each shard waits for just those that hold its callees.

Two kinds of group would be a long task that others wait for, and become several steps:

- A giant SCC: LLVM's walk as far as the function passes on what inlining has left of it, then those
  passes on shares of it, and then the rest of the walk.
- A function that is too large to inline gives its callers only attributes. Those are inferred
  first, and its callers then run beside it.
"""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import replace

from graphpm.plan.parts.layout import Layout, Part, Roles, Walk
from graphpm.plan.parts.shards import for_splicing
from graphpm.plan.scheduling.rounds import NEVER_INLINED
from graphpm.plan.scheduling.units import Units
from graphpm.summary.flags import ALWAYS_INLINE, COROUTINE, DISCARDABLE, LIBRARY_NAME, NO_INLINE
from graphpm.summary.symbols import Symbols

_MOST_SHARES = 32
_FEW_GROUPS = 300
_NOT_EVEN_AS_LAST_CALL = 6000  # Instructions, of a function that the inliner does not take.


def for_walking(
    units: Units,
    groups: Sequence[list[int]],
    grain: int | None,
    roles: Roles,
    *,
    all_data: bool,
    infers_early: bool,
) -> Layout:
    """`groups` has callees first. An SCC of more than `grain` is spread, unless that is None.
    With `infers_early`, attributes that are inferred before the passes still hold after them."""
    symbols = units.symbols
    group_of = {function: number for number, group in enumerate(groups) for function in group}
    users = _users(symbols, group_of)
    tied = {symbol for tie in symbols.ties.get("comdat", ()) for symbol in tie}
    erasable = [
        f
        for f in group_of
        if symbols.flags[f] & (DISCARDABLE | LIBRARY_NAME) == DISCARDABLE and f not in tied
    ]
    # Where one group has every use of a function, the last call is known.
    only_user = {f: min(users[f]) for f in erasable if len(users[f]) == 1}
    private = defaultdict(list)
    for function, user in only_user.items():
        private[user].append(function)
    sccs = {tuple(members) for members in units.members if len(members) > 1}

    parts: list[Part] = []
    giving: list[int] = []  # Of each group, the shard that its callers wait for.
    needs = _needs(units, group_of, len(groups))
    for number, part in enumerate(for_splicing(symbols, groups, all_data=all_data)):
        shared = tuple(f for f in part.owned if users[f] - {number})
        inputs = tuple(giving[n] for n in sorted(needs[number]))
        walk, first = Walk(inputs, tuple(private[number]), shared=shared), len(parts)
        plain = not any(symbols.flags[f] & COROUTINE for f in part.owned)
        if plain and grain and part.size > grain and tuple(part.owned) in sccs:
            parts += _spread(part, _emptied(symbols, part), walk, first, grain)
            giving.append(len(parts) - 1)
            continue
        giving.append(first)
        if plain and shared and infers_early and _stays_a_call(symbols, part, only_user.keys()):
            parts += _attributes_first(part, _emptied(symbols, part), walk, first)
            if shared[0] in only_user:  # Its caller has no use for the body.
                private[only_user[shared[0]]].remove(shared[0])
        else:
            parts.append(replace(part, walk=walk))
    called = {callee for calls in symbols.calls for callee in calls}
    return Layout(parts, roles, sweep=[function for function in erasable if function in called])


def _users(symbols: Symbols, group_of: dict[int, int]) -> dict[int, set[int]]:
    """Of each function, the groups that name it. What stays in the module counts as group -1."""
    users: dict[int, set[int]] = {function: set() for function in group_of}
    for user, named in enumerate(symbols.refs):
        for symbol in named:
            if symbol in users:
                users[symbol].add(group_of.get(user, -1))
    return users


def _needs(units: Units, group_of: dict[int, int], count: int) -> list[set[int]]:
    """Of each group, the earlier ones that it needs, directly or not: inlining a callee uncovers
    calls to its own callees. With very many groups, the pairs must be held down."""
    needs: list[set[int]] = [set() for _ in range(count)]
    group_of_unit = [group_of[members[0]] for members in units.members]
    for own, needed in zip(group_of_unit, units.needs, strict=True):
        needs[own].update(n for unit in needed if (n := group_of_unit[unit]) < own)
    if count > _FEW_GROUPS:
        return [direct.union(*(needs[n] for n in direct)) for direct in needs]
    for direct in needs:
        direct.update(*(needs[n] for n in direct))
    return needs


def _stays_a_call(symbols: Symbols, part: Part, has_last_call: Set[int]) -> bool:
    """Whether the part is one large function that no caller will inline."""
    flags = symbols.flags[part.owned[0]]
    if len(part.owned) > 1 or flags & ALWAYS_INLINE:
        return False
    may_get_bonus = part.owned[0] in has_last_call and not flags & NO_INLINE
    return part.size > (_NOT_EVEN_AS_LAST_CALL if may_get_bonus else NEVER_INLINED)


def _emptied(symbols: Symbols, part: Part) -> Part:
    """For a later step. It names what the part does, and so gets GlobalsAA's facts of those."""
    named = {*part.visible, *part.owned, *symbols.named_by(part.owned)}
    return replace(part, owned=[], visible=sorted(named))


def _attributes_first(part: Part, empty: Part, walk: Walk, first: int) -> list[Part]:
    """The second step starts empty, and takes the body from the first."""
    resuming = Walk((first, *walk.inputs), walk.private, "resume", steps=1)
    return [
        replace(part, size=part.size // 10, walk=walk._replace(private=(), phase="infer")),
        replace(empty, walk=resuming),
    ]


def _spread(part: Part, empty: Part, walk: Walk, first: int, grain: int) -> list[Part]:
    """Each later step starts empty, and takes its bodies from the step before."""
    shares = min(len(part.owned), 2 * part.size // grain, _MOST_SHARES)
    steps = tuple(range(first, first + 1 + shares))
    inlining = walk._replace(phase="inline", shared=(), stop_size=grain // 2)
    simplifying = (Walk((first,), (), "simplify", 1, share=(n, shares)) for n in range(shares))
    concluding = walk._replace(inputs=(*steps, *walk.inputs), phase="conclude", steps=len(steps))
    return [
        replace(part, size=part.size // 4, walk=inlining),
        *(replace(empty, size=part.size // shares, walk=one) for one in simplifying),
        replace(empty, size=part.size // 3, walk=concluding),
    ]
