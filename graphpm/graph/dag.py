"""The graph as plain dictionaries.

networkx takes longer to import than a small module takes to optimize. So a pipeline is compiled to
this, which has the part of `DiGraph`'s interface that planning reads, and becomes a real `DiGraph`
when someone asks to see it.
"""

from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from networkx import DiGraph

Graph: TypeAlias = "DiGraph[str]"


class Dag:
    def __init__(self) -> None:
        self.graph: dict[str, Any] = {}
        self.nodes: dict[str, dict[str, Any]] = {}
        self.pred: dict[str, dict[str, dict[str, Any]]] = {}
        self._edges: dict[tuple[str, str], dict[str, Any]] = {}

    def add_node(self, node: str, **about: object) -> None:
        self.nodes[node], self.pred[node] = about, {}

    def add_edge(self, source: str, target: str, **about: object) -> None:
        self.pred[target][source] = self._edges[source, target] = about

    def to_networkx(self) -> Graph:
        from networkx import DiGraph

        graph: Graph = DiGraph()
        graph.graph.update(self.graph)
        graph.add_nodes_from(self.nodes.items())
        graph.add_edges_from((*ends, about) for ends, about in self._edges.items())
        return graph
