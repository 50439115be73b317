"""Writes a graph as JSON, DOT or SVG."""

import json
from typing import Any, cast

import networkx as nx

from graphpm.graph.dag import Graph
from graphpm.graph.dot import as_dot

FORMATS = ("json", "dot", "svg")


def as_data(graph: Graph) -> dict[str, Any]:
    return nx.node_link_data(graph, edges="edges")


def from_data(data: dict[str, Any]) -> Graph:
    return cast(Graph, nx.node_link_graph(data, edges="edges"))


def render(graph: Graph, form: str) -> bytes:
    if form == "json":
        return json.dumps(as_data(graph), indent=1).encode()
    if form == "dot":
        return as_dot(graph).encode()
    from graphpm.graph.svg import as_svg  # Traces need this module, and need no XML.

    return as_svg(graph).encode()
