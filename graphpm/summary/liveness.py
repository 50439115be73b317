"""The analysis symbol-liveness for shards, which finishes `globaldce` across them.

A shard must keep whatever another shard named when they were cut, even if that shard's passes
have since removed the use. The join has the linker leave such code out. That is not enough if it
refers to a symbol that nothing defines, shows in a named section, or cannot be compiled: then its
shard is compiled again.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from graphpm.summary.flags import DEFINED, DISCARDABLE, LOCAL
from graphpm.summary.reach import reached
from graphpm.summary.symbols import Symbols


@dataclass(frozen=True)
class Uses:
    """What the definitions of a sealed shard refer to, by name and seeing through its locals."""

    roots: list[str]
    edges: dict[str, list[str]]
    shown: Sequence[str] = ()  # Those with edges that keep something in a named section.

    @classmethod
    def of(
        cls, symbols: Symbols, owned: Iterable[str], exports: Iterable[str], mark: str
    ) -> "Uses":
        """A shard puts `mark` before the names of other shards' locals."""

        def in_objects(name: str) -> str:
            return name.removeprefix("\x01").removeprefix(mark)

        names = list(map(in_objects, symbols.names))
        owned, exports = set(map(in_objects, owned)), set(exports)
        private = {s for s in symbols.having(LOCAL) if symbols.names[s] not in exports}
        mates = defaultdict(list)
        for comdat in symbols.ties.get("comdat", ()):
            for member, following in zip(comdat, [*comdat[1:], comdat[0]], strict=True):
                mates[member].append(following)

        def uses(user: int) -> list[int]:
            return [*symbols.refs[user], *mates[user]]

        roots: list[str] = []
        edges, shown, in_sections = {}, [], symbols.shown_in_sections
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
                if in_sections & {start, *inside & private}:
                    shown.append(names[start])
        return cls(roots, edges, shown)


class DeadCode:
    """The symbols that shards have kept only for dead code."""

    def __init__(self, shards: Sequence[Uses]) -> None:
        self._shards = shards
        self._edges = {name: used for shard in shards for name, used in shard.edges.items()}
        roots = (root for shard in shards for root in shard.roots)
        self._live = reached(roots, lambda name: self._edges.get(name, ()))
        self.dead = sorted(self._edges.keys() - self._live)

    def harmful(self, failed: Iterable[int] = ()) -> list[set[str]]:
        """For each shard, the dead symbols to compile it again without. Usually none."""
        users = defaultdict(list)
        for name in self.dead:
            for used in self._edges[name]:
                users[used].append(name)
        # Start from the outside symbols that only dead code needs, and take all that leads to them.
        outside = users.keys() - self._live - self._edges.keys()
        start = [name for name in outside if not name.startswith("llvm.")]
        start += (name for n in failed for name in self._shards[n].edges.keys() - self._live)
        start += (name for shard in self._shards for name in {*shard.shown} - self._live)
        harmful = reached(start, lambda name: users.get(name, ()))
        return [harmful.intersection(shard.edges) for shard in self._shards]
