"""Reads what a user's graph asks for: its passes, and the order between them.

All else in a graph follows from those, and is worked out again.
"""

import json
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, cast

import networkx as nx

from graphpm.errors import Error
from graphpm.graph.ordering import Order, label
from graphpm.llvm.source import StrPath, blame
from graphpm.pipeline.node_ids import is_id
from graphpm.python_passes.control import Piece
from graphpm.python_passes.declare import Analysis, Configured
from graphpm.serialization.versions import GRAPH

UserGraph: TypeAlias = "nx.DiGraph[Any]"
_DERIVED = ("requires", "invalidates")


class Node(NamedTuple):
    piece: Piece | None  # None if it has nothing but the id of a pass that was there.
    was: tuple[int, str] | None  # The position and name that it claims to have had.
    drawn: bool  # graphpm itself made it.
    within: tuple[str, ...]
    guarded: bool  # It was drawn under a condition.


def read_file(path: StrPath) -> UserGraph:
    with blame(str(path)):
        content = Path(path).read_bytes()
    try:
        data = json.loads(content)
        if "traceEvents" in data:
            raise Error(f"{path}: this is a trace; `graphpm graph -o FILE.json` writes a graph")
        edges = "links" if "links" in data else "edges"  # As networkx wrote before 3.6.
        known = [node["id"] for node in data["nodes"]]
        if twice := [node for node in known if known.count(node) > 1]:
            raise Error(f"{path}: two nodes have the id '{twice[0]}'")
        for edge in data[edges]:
            ends = edge["source"], edge["target"]
            # Whoever deletes one of graphpm's nodes by hand need not find its edges too.
            if lost := [e for e in ends if e not in known and not (is_id(str(e)) or "#" in str(e))]:
                raise Error(f"{path}: the edge '{ends[0]}' -> '{ends[1]}' has no node '{lost[0]}'")
        graph = cast(UserGraph, nx.node_link_graph(data, directed=True, edges=edges))
        graph.graph[ABSENT] = [node for node in graph if node not in known]
    except json.JSONDecodeError as problem:
        raise Error(f"{path}: not JSON: {problem}") from None
    except KeyError as problem:
        raise Error(f"{path}: not a graph in node-link form, as it lacks {problem}") from None
    except (TypeError, ValueError, AttributeError, RecursionError, nx.NetworkXError):
        raise GRAPH.damaged(str(path)) from None
    return graph


ABSENT = "absent"
"""The attribute for the nodes that only a file's edges name."""


def passes_in(graph: UserGraph) -> tuple[dict[Hashable, Node], Order]:
    if not isinstance(graph, nx.DiGraph):
        raise Error(f"a pipeline is made from a directed graph, and not from {graph!r}")
    if "format" in graph.graph:
        GRAPH.check(graph.graph, "the graph")
    derived = {node for node in graph if _is_derived(node, graph)}
    nodes = {n: _node(n, about) for n, about in graph.nodes(data=True) if n not in derived}
    order: Order = nx.DiGraph()
    order.add_nodes_from(nodes)
    for source, target, edge in graph.edges(data=True):
        kind = edge.get("kind")
        ends = f"the edge '{label(source)}' -> '{label(target)}'"
        if source in nodes and target in nodes:
            if kind not in (None, "order"):
                raise Error(f"{ends} is of the kind {kind!r}, and between passes it is 'order'")
            order.add_edge(source, target)
        elif kind not in _DERIVED:
            raise Error(f"{ends} orders an analysis, which runs when a pass needs it")
    return nodes, order


def _is_derived(node: Hashable, graph: UserGraph) -> bool:
    """One of graphpm's analysis nodes. If it was deleted from a file, only its edges are left."""
    if about := graph.nodes[node]:
        return "generation" in about
    edges = (*graph.in_edges(node, data="kind"), *graph.out_edges(node, data="kind"))
    return "#" in label(node) and any(kind in _DERIVED for *_, kind in edges)


def _node(node: Hashable, about: Mapping[str, Any]) -> Node:
    name = label(node)
    if (kind := about.get("kind", "pass")) not in ("pass", "analysis"):
        raise Error(f"node '{name}': its kind is {kind!r}, and not 'pass' or 'analysis'")
    number, _, old = name.partition(":") if is_id(name) else ("", "", "")
    drawn = "path" in about and str(about.get("index")) == number
    piece = about.get("text", about.get("name", None if number else node))
    # Whichever of the two has been changed counts.
    if old and isinstance(piece, str) and piece.partition("<")[0] == old != about.get("name", old):
        piece = about["name"]
    if isinstance(piece, Analysis):
        piece = Configured((piece,), f"require<{piece.name}>")
    elif kind == "analysis":
        piece = f"require<{piece}>"
    if not isinstance(piece, Piece | None) or piece == "":
        raise Error(f"node '{name}': it needs a pass as its text, and has {piece!r}")
    was = (int(number), old) if number else None
    if not was and "path" in about and isinstance(about.get("index"), int):  # It has a new id.
        was = about["index"], about.get("name", "")
    within = about.get("within")
    within = tuple(map(str, within)) if isinstance(within, list) else ()
    return Node(piece, was, drawn, within, bool(about.get("guard")))
