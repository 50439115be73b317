"""What Python passes have done in one part of a link, as far as it matters to the others."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import NamedTuple, Self

from graphpm.summary import flags as bits
from graphpm.summary.reach import reached
from graphpm.summary.symbols import Symbols


class Edits(NamedTuple):
    """It crosses the bridge by name. Each field goes by functions' names."""

    marks: Mapping[str, str] = {}  # What each may do that it could not: see native/ir/effects.h.
    attributes: Mapping[str, str] = {}  # Of each function that was edited in a region.
    other_arguments: Sequence[str] = ()  # These are now called with values that they were not.
    declared: Mapping[str, int] = {}  # The symbols that are new to the part, with their kinds.


class RegionGraph(NamedTuple):
    """What a region's definitions and imports call and name, as it is between two rounds."""

    calls: Mapping[str, Sequence[str]]  # Or may call: all that they name, other than variables.
    refs: Mapping[str, Sequence[str]]
    own: Sequence[str]  # Those that no other region can name, and whose names others may have too.

    @classmethod
    def of(cls, symbols: Symbols) -> Self:
        names, flags = symbols.names, symbols.flags
        leads_on = {
            s for s, refs in enumerate(symbols.refs) if refs or not flags[s] & bits.VARIABLE
        }
        defined = [s for s in symbols.having(bits.DEFINED) if s in leads_on]
        calls, refs = {}, {}
        for s in defined:
            refs[names[s]] = [
                names[one]
                for one in symbols.refs[s]
                if one in leads_on or not flags[one] & bits.LOCAL
            ]
            calls[names[s]] = [
                names[one] for one in symbols.refs[s] if not flags[one] & bits.VARIABLE
            ]
        return cls(calls, refs, [names[s] for s in defined if flags[s] & bits.LOCAL])


_Node = tuple[int, str]  # A region's number for one of its `own`, and otherwise -1; and the name.


def with_callers(graphs: Sequence[RegionGraph], functions: Sequence[Iterable[str]]) -> set[str]:
    """Each region's `functions`, and all that lead to them by calls, of those that regions
    share."""
    callers = defaultdict(list)
    for caller, callees in _joined(graphs, [one.calls for one in graphs]).items():
        for callee in callees:
            callers[callee].append(caller)
    owns = [set(one.own) for one in graphs]
    starts = {
        (n if name in owns[n] else -1, name) for n, some in enumerate(functions) for name in some
    }
    found = reached(starts, lambda node: callers.get(node, ()))
    return {name for region, name in found if region < 0}


def dead(graphs: Sequence[RegionGraph], roots: Set[str]) -> list[list[str]]:
    """For each region, what it has kept only for others, which have inlined or deleted each use."""
    edges = _joined(graphs, [one.refs for one in graphs])
    starts = {node for node in edges if node[1] in roots or node[1].startswith("llvm.")}
    live = reached(starts, lambda node: edges.get(node, ()))
    return [
        [name for name in graph.refs if live.isdisjoint([(n, name), (-1, name)])]
        for n, graph in enumerate(graphs)
    ]


def _joined(
    graphs: Sequence[RegionGraph], edges: Sequence[Mapping[str, Sequence[str]]]
) -> dict[_Node, list[_Node]]:
    joined: dict[_Node, list[_Node]] = defaultdict(list)
    for number, (graph, own_edges) in enumerate(zip(graphs, edges, strict=True)):
        own = dict.fromkeys(graph.own, number)
        for user, used in own_edges.items():
            joined[own.get(user, -1), user] += ((own.get(name, -1), name) for name in used)
    return joined
