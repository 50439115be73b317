"""Writes a graph as JSON, DOT or SVG."""

import json
from typing import Any, cast

import networkx as nx

from graphpm.errors import Error
from graphpm.graph.dag import Graph
from graphpm.graph.stages import PipelineStage, derive_stages

FORMATS = ("json", "dot", "svg")

_FILL = {"module": "#dbe7f6", "cgscc": "#fbe5c8", "function": "#dcf0d9", "loop": "#ecdff5"}
_EDGES: dict[str, dict[str, Any]] = {
    "order": {"color": "#222222", "penwidth": 2, "weight": 100},
    "requires": {"color": "#4a7fb580", "arrowsize": 0.6},
    "invalidates": {"color": "#c8402f80", "style": "dashed", "arrowsize": 0.6},
}


def as_data(graph: Graph) -> dict[str, Any]:
    return nx.node_link_data(graph, edges="edges")


def from_data(data: dict[str, Any]) -> Graph:
    return cast(Graph, nx.node_link_graph(data, edges="edges"))


def render(graph: Graph, form: str) -> bytes:
    if form == "json":
        return json.dumps(as_data(graph), indent=1).encode()
    picture = _picture(graph)
    if form == "dot":
        return str(picture.string()).encode()
    return bytes(picture.draw(format="svg", prog="dot"))


def passes_of(graph: Graph) -> list[str]:
    """In the pipeline's order."""
    passes = (node for node in graph if graph.nodes[node]["kind"] == "pass")
    return sorted(passes, key=lambda node: graph.nodes[node]["index"])


def stages_to_draw(graph: Graph) -> tuple[PipelineStage, ...]:
    """A recorded graph sums many functions, so its edges can ask for a cut that no run needed."""
    try:
        return derive_stages(graph)
    except Error:
        return derive_stages(graph.subgraph(passes_of(graph)))


def printable(text: str) -> str:
    """Spells out control characters, and the bytes of a name that are not UTF-8."""
    return text if text.isprintable() else "".join(map(_spelled, text))


def _spelled(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character if character.isprintable() else ascii(character)[1:-1]


def _plain(text: str) -> str:
    """Graphviz gives backslashes and entities a meaning, even in a quoted string, and pygraphviz
    takes what starts with `<` for markup."""
    quoted = printable(text).replace("\\", "\\\\").replace("&", "&amp;")
    return f"&lt;{quoted[1:]}" if quoted.startswith("<") else quoted


def _picture(graph: Graph) -> Any:
    import pygraphviz  # Only pictures need it, and it is slow to load.

    picture = pygraphviz.AGraph(
        name="pipeline",
        directed=True,
        label=_plain(f"{graph.graph['pipeline']} for {graph.graph['triple'] or 'no target'}"),
        labelloc="t",
        fontname="sans-serif",
        ranksep=0.25,
        nodesep=0.15,
        splines="line",  # Routing curves past every rank takes minutes for default<O2>.
        nslimit=1,
        outputorder="edgesfirst",
    )
    picture.node_attr.update(fontname="sans-serif", style="filled", height=0.3)
    stage_of = {
        index: f"stage {number}: {stage.scope}"
        for number, stage in enumerate(stages_to_draw(graph), 1)
        for index, _ in stage.passes
    }
    for key, about in graph.nodes(data=True):
        node = _plain(key)
        if about["kind"] == "pass":
            short = about["name"] in ("require", "invalidate")
            place = " > ".join([stage_of[about["index"]], *about["within"], about["text"]])
            picture.add_node(
                node,
                label=_plain(about["text" if short else "name"]),
                tooltip=_plain(place).replace("\\", "\\\\"),  # Graphviz unescapes it twice.
                shape="box",
                group="passes",
                fillcolor=_FILL[about["scope"]],
            )
        else:
            picture.add_node(
                node, label=node, fontsize=9, height=0.2, color="#4a7fb5", fillcolor="white"
            )
        picture.get_node(node).attr["class"] = about["kind"]
    for source, target, edge in graph.edges(data=True):
        kind = edge["kind"]
        # Only an analysis's first use places it. One that lasts would push the rest aside.
        places = kind != "requires" or target == next(iter(graph.succ[source]))
        ends = _plain(source), _plain(target)
        picture.add_edge(*ends, constraint=places, **_EDGES[kind], **{"class": kind})
    return picture
