"""The page as a notebook shows it."""

import html

import networkx as nx

from graphpm.graph.dag import Graph
from graphpm.report.page import render
from graphpm.serialization.trace import Trace


def frame(subject: "Trace | Graph", tab: str = "") -> str:
    """The sandbox keeps the page's styles and scripts apart from the notebook's."""
    return (
        '<iframe title="graphpm report" sandbox="allow-scripts" '
        'style="width: 100%; height: 720px; border: 1px solid #8884; border-radius: 8px" '
        f'srcdoc="{html.escape(render(subject, tab=tab))}"></iframe>'
    )


class _Drawable(nx.DiGraph):  # type: ignore[type-arg]
    def _repr_html_(self) -> str:
        return frame(self)


def drawable(graph: Graph) -> Graph:
    """An equal graph, which draws itself in a notebook."""
    return _Drawable(graph)
