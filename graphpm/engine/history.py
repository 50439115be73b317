"""The pipelines that a run has used, from which its trace gets their recorded graphs."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from graphpm.graph.build import about_graph
from graphpm.graph.dag import Graph
from graphpm.graph.stages import derive_stages
from graphpm.llvm.target import Target
from graphpm.pipeline.expansion import expand
from graphpm.pipeline.recipe import Recipe
from graphpm.serialization.trace import Span
from graphpm.tasks.job import Job, graph_of


class History:
    def __init__(self) -> None:
        self._spans: dict[tuple[Recipe, Target], list[Span]] = defaultdict(list)

    def add(self, job: Job, triple: str, spans: Iterable[Span]) -> None:
        self._spans[job.recipe, job.optimizer_target(triple)].extend(spans)

    def graphs(self) -> list[dict[str, Any]]:
        """One for each pipeline and target, with the link's last."""
        from graphpm.graph.export import as_data  # This loads networkx.

        used = sorted(self._spans, key=lambda key: (key[0].role == "link", key[1]))
        graphs = (graph_from(*key, self._spans[key]) for key in used)
        return [as_data(graph) for graph in graphs if graph]


def graph_from(recipe: Recipe, target: Target, spans: Iterable[Span]) -> Graph:
    from graphpm.graph.recorded import recorded_graph  # So does this.

    stages = derive_stages(graph_of(recipe, target))
    about = about_graph(recipe, target) | {"role": recipe.role}
    return recorded_graph(expand(recipe, target), recipe.catalog, stages, list(spans), **about)
