"""Walks over plain dictionaries. Every worker waits for these, and just to build a networkx graph
would take several times as long."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Node = TypeVar("Node")


def reached(starts: Iterable[Node], successors: Callable[[Node], Iterable[Node]]) -> set[Node]:
    """The starts, and all that they lead to."""
    seen = set(starts)
    pending = list(seen)
    while pending:
        fresh = set(successors(pending.pop())) - seen
        seen |= fresh
        pending += fresh
    return seen


def components(edges: dict[int, list[int]]) -> list[list[int]]:
    """The SCCs, each after all that it leads to, by Tarjan's method."""
    found: list[list[int]] = []
    stack: list[int] = []
    low: dict[int, int] = {}  # The lowest place on the stack that a node reaches.
    for root in edges:
        path = [] if root in low else [(root, 0, iter(edges[root]))]
        if path:
            low[root] = 0
            stack.append(root)
        while path:
            node, place, rest = path[-1]
            for other in rest:
                if other not in low:
                    low[other] = len(stack)
                    path.append((other, len(stack), iter(edges[other])))
                    stack.append(other)
                    break
                low[node] = min(low[node], low[other])
            else:
                path.pop()
                if low[node] == place:
                    found.append(sorted(stack[place:]))
                    low.update(dict.fromkeys(stack[place:], len(edges)))
                    del stack[place:]
                else:
                    low[path[-1][0]] = min(low[path[-1][0]], low[node])
    return found


class DisjointSets:
    """Union-find. A number is in it once it has been joined to any."""

    def __init__(self) -> None:
        self.parents: dict[int, int] = {}

    def find(self, member: int) -> int:
        root, parents = member, self.parents
        while (parent := parents.get(root, root)) != root:
            root = parent
        while member != root:
            parents[member], member = root, parents[member]
        return root

    def union(self, first: int, *others: int) -> int:
        """Returns the root of them all."""
        root = self.find(first)
        self.parents.update(dict.fromkeys((root, *map(self.find, others)), root))
        return root
