"""Finishes `globaldce` across shards.

A shard must keep whatever another shard named when they were cut, even if that shard's passes
have since removed the use. This is harmless, unless the dead code refers to a symbol that nothing
defines: then the link would fail where the whole module's would not.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from graphpm.llvm._native import DEFINED, DISCARDABLE, LOCAL, PROMOTED_SUFFIX
from graphpm.schedulers.reach import reached
from graphpm.schedulers.symbols import Symbols


@dataclass(frozen=True)
class Uses:
    """What the definitions of a sealed shard refer to, by name and seeing through its locals."""

    roots: list[str]
    edges: dict[str, list[str]]

    @classmethod
    def of(cls, symbols: Symbols, owned: Collection[str]) -> "Uses":
        names = [name.removesuffix(PROMOTED_SUFFIX) for name in symbols.names]
        mates = defaultdict(list)
        for comdat in symbols.ties.get("comdat", ()):
            for member, following in zip(comdat, [*comdat[1:], comdat[0]], strict=True):
                mates[member].append(following)

        def uses(user: int) -> list[int]:
            return [*symbols.refs[user], *mates[user]]

        roots: list[str] = []
        edges = {}
        for start in symbols.having(DEFINED, without=LOCAL):
            kept = not symbols.flags[start] & DISCARDABLE and names[start] == symbols.names[start]
            if not kept and names[start] not in owned:
                continue
            inside = reached(uses(start), lambda s: uses(s) if symbols.flags[s] & LOCAL else ())
            used = sorted(names[s] for s in inside - {start} if not symbols.flags[s] & LOCAL)
            if kept:
                roots += (names[start], *used)
            else:
                edges[names[start]] = used
        return cls(roots, edges)


def harmful_leftovers(shards: Sequence[Uses]) -> list[set[str]]:
    """For each shard, the dead symbols to compile it again without. Usually none."""
    edges = {name: used for shard in shards for name, used in shard.edges.items()}
    roots = (root for shard in shards for root in shard.roots)
    live = reached(roots, lambda name: edges.get(name, ()))
    users = defaultdict(list)
    for name in edges.keys() - live:
        for used in edges[name]:
            users[used].append(name)
    # Start from the outside symbols that only dead code needs, and take all that leads to them.
    outside = [n for n in users if n not in live and n not in edges and not n.startswith("llvm.")]
    harmful = reached(outside, lambda name: users.get(name, ()))
    return [harmful.intersection(shard.edges) for shard in shards]
