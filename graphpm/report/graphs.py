"""A graph as the page reads it: nodes in a list, and edges by their places in that list."""

from typing import Any

from graphpm.graph.dag import Graph
from graphpm.graph.pictures import derived_stages, first_users, passes_of, stages_to_draw
from graphpm.graph.placement import label
from graphpm.graph.recorded import mark_eager_edges
from graphpm.passes import usage
from graphpm.report import splittable
from graphpm.report.known_as import known_as


def describe(graph: Graph) -> dict[str, Any]:
    mark_eager_edges(graph := graph.copy())  # A planned graph has no marks, nor has an old trace.
    recorded = graph.graph.get("edges") == "occurred"
    stages = [one | {"label": label(one.get("ran", ()))} for one in stages_to_draw(graph)]
    if not recorded:
        could = splittable.describe(graph, derived_stages(graph))
        stages = [one | {"could": own} for one, own in zip(stages, could, strict=True)]
    stage_of = {index: number for number, stage in enumerate(stages) for index in stage["passes"]}
    passes = passes_of(graph)
    first_user = first_users(graph, passes)
    analyses = sorted(first_user.keys() - passes, key=lambda node: (first_user[node], node))

    nodes = []
    for node in passes:
        about = graph.nodes[node]
        # A run does not see a pass use a cached result, so the table has to say.
        uses = usage.observed().requires.get(about["name"], []) if recorded else []
        nodes.append(_named(node, about) | {"stage": stage_of[about["index"]], "uses": uses})
    nodes += (_named(node, graph.nodes[node]) | {"at": first_user[node]} for node in analyses)
    place = {node: number for number, node in enumerate([*passes, *analyses])}
    return {
        "pipeline": graph.graph.get("pipeline", ""),
        "triple": graph.graph.get("triple", ""),
        "role": graph.graph.get("role", "compile"),
        "recorded": recorded,
        "stages": stages,
        "nodes": nodes,
        "edges": [
            edge | {"from": place[source], "to": place[target]}
            for source, target, edge in graph.edges(data=True)
            if source in place and target in place
        ],
    }


def _named(node: str, about: dict[str, Any]) -> dict[str, Any]:
    return about | {"id": node, "knownAs": known_as(about["name"])}
