"""The page as a notebook shows it."""

import html

from graphpm.graph.build import Graph
from graphpm.serialization.trace import Trace


def frame(subject: Trace | Graph) -> str:
    """The sandbox keeps the page's styles and scripts apart from the notebook's."""
    from graphpm.report.page import render  # Every pipeline imports this module; few are drawn.

    return (
        '<iframe title="graphpm report" sandbox="allow-scripts" '
        'style="width: 100%; height: 720px; border: 1px solid #8884; border-radius: 8px" '
        f'srcdoc="{html.escape(render(subject))}"></iframe>'
    )


class _Drawable(Graph):
    def _repr_html_(self) -> str:
        return frame(self)


def drawable(graph: Graph) -> Graph:
    """An equal graph, which draws itself in a notebook."""
    return _Drawable(graph)
