"""The graph of a pipeline that has run, with the edges that occurred and what each node cost."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import networkx as nx

from graphpm.graph.build import GraphBuilder, ends_eager_adaptor
from graphpm.graph.dag import Graph
from graphpm.passes.tree import Pass, leaves
from graphpm.python_passes.catalog import Catalog
from graphpm.serialization.trace import PassRun

# The plumbing of LLVM's managers, which every pass uses and nothing invalidates.
_PLUMBING = frozenset({"pass-instrumentation", "fam-proxy"})


def recorded_graph(
    passes: Sequence[Pass], catalog: Catalog, runs: Iterable[PassRun], **about: str
) -> Graph:
    """What really happened. LLVM reports an analysis when it computes it, but not when it finds
    it cached, so here a `requires` edge leads to the pass that had the analysis computed."""
    by_pass: dict[int, list[PassRun]] = defaultdict(list)
    for run in runs:
        by_pass[run.index].append(run)
    graph: Graph = nx.DiGraph()
    builder = GraphBuilder(graph, catalog, edges="occurred", **about)
    stale: dict[str, list[tuple[str, int]]] = defaultdict(list)
    eager = set[str]()
    for index, leaf in enumerate(leaves(passes)):
        own = by_pass[index]
        node = builder.add_pass(
            leaf,
            runs=sum(run.runs for run in own),
            changes=sum(run.changes for run in own),
            seconds=sum(run.seconds for run in own),
            growth=sum(run.growth for run in own),
        )
        eager.update([node] if ends_eager_adaptor(leaf) else [])
        computed: Counter[tuple[str, str]] = Counter()
        invalidated: Counter[str] = Counter()
        skipped: Counter[str] = Counter()
        for run in own:
            skipped.update(run.skipped)
            invalidated.update(run.invalidated)
            for user, counts in run.computed.items():
                computed.update({(name, user): count for name, count in counts.items()})
        fresh = sorted({name for name, _ in computed} - _PLUMBING)
        nodes = {name: builder.add_analysis(name) for name in fresh}
        for name, analysis in nodes.items():
            graph.nodes[analysis].update(
                count=sum(count for (which, _), count in computed.items() if which == name),
                seconds=sum(run.analysis_seconds.get(name, 0.0) for run in own),
            )
            _share_cost(graph, analysis, stale[name])
        for (name, user), count in sorted(computed.items()):
            if name in nodes:
                consumer = nodes.get(user, node)
                # Across functions, two analyses can each be the first to ask for the other.
                if nx.has_path(graph, consumer, nodes[name]):
                    consumer = node
                builder.require(name, consumer, count=count)
        for name, count in invalidated.items():
            stale[name].append((node, count))
        graph.nodes[node].update(
            invalidated=dict(sorted(invalidated.items())), skipped=dict(sorted(skipped.items()))
        )
    # LLVM charges the last pass of a `function<eager-inv>` with all that the adaptor drops.
    for _, _, edge in graph.out_edges(eager, data=True):
        if edge["kind"] == "invalidates":
            edge["eager"] = True
    return graph


def _share_cost(graph: Graph, analysis: str, stale: list[tuple[str, int]]) -> None:
    """Shares an analysis node's cost among the passes whose invalidations it makes good, and
    takes those from `stale`. The trace has counts and not functions, so the latest go first."""
    about = graph.nodes[analysis]
    left = about["count"]
    while left and stale:
        culprit, dropped = stale.pop()
        count = min(left, dropped)
        seconds = about["seconds"] * count / about["count"]
        graph.add_edge(culprit, analysis, kind="invalidates", count=count, seconds=seconds)
        left -= count
        if dropped > count:
            stale.append((culprit, dropped - count))
