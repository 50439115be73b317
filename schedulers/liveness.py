"""Finishes `globaldce` across shards.

A shard must keep whatever another shard named when they were cut, even if that shard's passes
have since removed the use. This is harmless, unless the dead code refers to a symbol that nothing
defines: then the link would fail where the whole module's would not.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from graphpm.llvm._native import DEFINED, DIRECT_MARK, DISCARDABLE, LOCAL
from graphpm.schedulers.reach import reached
from graphpm.schedulers.symbols import Symbols


@dataclass(frozen=True)
class Uses:
    """What the definitions of a sealed shard refer to, by name and seeing through its locals."""

    roots: list[str]
    edges: dict[str, list[str]]

    @classmethod
    def of(cls, symbols: Symbols, owned: Iterable[str], exports: Iterable[str]) -> "Uses":
        names = list(map(_in_objects, symbols.names))
        owned, exports = set(map(_in_objects, owned)), set(exports)
        private = {s for s in symbols.having(LOCAL) if symbols.names[s] not in exports}
        mates = defaultdict(list)
        for comdat in symbols.ties.get("comdat", ()):
            for member, following in zip(comdat, [*comdat[1:], comdat[0]], strict=True):
                mates[member].append(following)

        def uses(user: int) -> list[int]:
            return [*symbols.refs[user], *mates[user]]

        roots: list[str] = []
        edges = {}
        for start in sorted(set(symbols.having(DEFINED)) - private):
            kept = not symbols.flags[start] & (LOCAL | DISCARDABLE)
            if not kept and names[start] not in owned:
                continue
            inside = reached(uses(start), lambda s: uses(s) if s in private else ())
            used = sorted(names[s] for s in inside - {start} - private)
            if kept:
                roots += (names[start], *used)
            else:
                edges[names[start]] = used
        return cls(roots, edges)


def _in_objects(name: str) -> str:
    """The same in the shard that defines a symbol and in those that use it."""
    return name.removeprefix("\x01").removeprefix(DIRECT_MARK)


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
