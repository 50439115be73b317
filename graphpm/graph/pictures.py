"""What every picture of a graph needs: the order of its nodes, their colours and their labels."""

from typing import Any, NamedTuple

import networkx as nx

from graphpm.errors import Error
from graphpm.graph.dag import Graph
from graphpm.graph.placement import label as placement_label
from graphpm.graph.stages import PipelineStage, as_record, derive_stages

FILL = {
    "program": "#f6f0c8",
    "module": "#dbe7f6",
    "cgscc": "#fbe5c8",
    "function": "#dcf0d9",
    "loop": "#ecdff5",
}
STROKE = {"order": "#222222", "requires": "#4a7fb5", "invalidates": "#c8402f"}


class Box(NamedTuple):
    label: str
    tooltip: str
    stage: str
    fill: str
    ran: str  # Where its stage ran, in a recorded graph.


def title(graph: Graph) -> str:
    return f"{graph.graph['pipeline']} for {graph.graph['triple'] or 'no target'}"


def boxes(graph: Graph) -> dict[str, Box]:
    """One for each pass, in the pipeline's order."""
    stage_of = {
        index: (f"stage {number}: {stage['scope']}", placement_label(stage.get("ran", ())))
        for number, stage in enumerate(stages_to_draw(graph), 1)
        for index in stage["passes"]
    }
    found = {}
    for node in passes_of(graph):
        about = graph.nodes[node]
        label = about["text" if about["name"] in ("require", "invalidate") else "name"]
        label = f"{about['index']}:{label}"
        if "runs" in about:
            label += (
                f"  {about['seconds'] * 1000:.1f} ms, changed {about['changes']} of {about['runs']}"
            )
        stage, ran = stage_of[about["index"]]
        tooltip = " > ".join([stage + f" ({ran})" * bool(ran), *about["within"], about["text"]])
        found[node] = Box(label, tooltip, stage, FILL[about["scope"]], ran)
    return found


def passes_of(graph: Graph) -> list[str]:
    """In the pipeline's order."""
    passes = (node for node in graph if graph.nodes[node]["kind"] == "pass")
    return sorted(passes, key=lambda node: graph.nodes[node]["index"])


def first_users(graph: Graph, passes: list[str]) -> dict[str, int]:
    """The place of each pass, and for each analysis that of the pass which has it computed."""
    found = {node: number for number, node in enumerate(passes)}
    for node in reversed(list(nx.topological_sort(graph))):
        users = [found[user] for user in graph.succ[node] if user in found]
        if users and node not in found:
            found[node] = min(users)
    return found


def stages_to_draw(graph: Graph) -> list[dict[str, Any]]:
    """A recorded graph has the stages that ran, unless an earlier release has stored it."""
    return list(graph.graph.get("stages") or map(as_record, derived_stages(graph)))


def derived_stages(graph: Graph) -> tuple[PipelineStage, ...]:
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
