"""Puts the passes of an edited graph in a row.

The order edges decide. Where they leave a choice, LLVM's passes keep their order as far as they
can, which is why removing one needs no new edge. Any other pass runs just after the last of those
that must precede it; failing that, just before the first that must follow it; and failing that, at
the end. Ties go by the nodes' ids.
"""

from collections.abc import Hashable, Mapping
from itertools import pairwise
from math import inf
from typing import Literal, TypeAlias

import networkx as nx

from graphpm.errors import Error

Order: TypeAlias = "nx.DiGraph[Hashable]"
Side = Literal["stays", "after", "before"]


def in_order(order: Order, positions: Mapping[Hashable, int]) -> dict[Hashable, Side]:
    """Each pass, and whether it keeps its place or goes with the neighbour that it is after or
    before. `positions` has those that had a place."""
    if not nx.is_directed_acyclic_graph(order):
        cycle = [edge[0] for edge in nx.find_cycle(order)]
        names = " -> ".join(f"'{label(node)}'" for node in (*cycle, cycle[0]))
        raise Error(f"these passes are ordered in a cycle: {names}")
    fixed = _staying(order, positions)
    forwards = list(nx.topological_sort(order))
    earliest: dict[Hashable, float] = {}
    for node in forwards:
        before = (earliest[one] for one in order.pred[node])
        earliest[node] = positions[node] if node in fixed else max(before, default=-inf)
    places: dict[Hashable, float] = {}
    sides: dict[Hashable, Side] = {}
    for node in reversed(forwards):
        if node in fixed:
            places[node], sides[node] = positions[node], "stays"
        elif earliest[node] > -inf:
            places[node], sides[node] = earliest[node] + 0.25, "after"
        else:
            ahead = (places[one] - 0.25 * (one in fixed) for one in order.succ[node])
            places[node] = min(ahead, default=inf)
            sides[node] = "before" if places[node] % 1 == 0.75 else "after"
    chained = order.copy()
    chained.add_edges_from(pairwise(sorted(fixed, key=positions.__getitem__)))
    row = nx.lexicographical_topological_sort(chained, lambda node: (places[node], label(node)))
    return {node: sides[node] for node in row}


def label(node: Hashable) -> str:
    """A node may be a Python pass itself."""
    return str(getattr(node, "name", None) or getattr(node, "text", node))


def _staying(order: Order, positions: Mapping[Hashable, int]) -> set[Hashable]:
    """Leaves out those that the edges have moved: each time, the one that has passed the most."""
    passed: nx.Graph[Hashable] = nx.Graph()
    for node, position in positions.items():
        later = nx.descendants(order, node)
        passed.add_edges_from((node, one) for one in later if positions.get(one, inf) < position)
    fixed = set(positions)
    while passed.number_of_edges():
        moved = max(passed, key=lambda node: (len(passed[node]), positions[node]))
        passed.remove_node(moved)
        fixed.remove(moved)
    return fixed
