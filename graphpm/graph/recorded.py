"""The graph of a pipeline that has run, with the edges that occurred and what each node cost."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import networkx as nx

from graphpm.graph.build import GraphBuilder, ends_of_eager_adaptors
from graphpm.graph.dag import Graph
from graphpm.graph.pictures import passes_of
from graphpm.graph.placement import CODEGEN, Key, Placements, kind_of_parts
from graphpm.graph.stages import PipelineStage, as_record
from graphpm.passes.facts import PROGRAM_ANALYSES
from graphpm.passes.tree import Pass, leaves
from graphpm.python_passes.catalog import Catalog
from graphpm.python_passes.llvm_analyses import built_in
from graphpm.serialization.trace import PassRun, Span, pass_runs

# The plumbing of LLVM's managers, which every pass uses and nothing invalidates.
_PLUMBING = frozenset({"pass-instrumentation", "fam-proxy"})


def recorded_graph(
    passes: Sequence[Pass],
    catalog: Catalog,
    stages: Sequence[PipelineStage],
    spans: Sequence[Span],
    **about: str,
) -> Graph:
    """What really happened. LLVM reports an analysis when it computes it, but not when it finds
    it cached, so for LLVM's passes a `requires` edge leads only to the one that had it computed."""
    by_pass: dict[int, list[PassRun]] = defaultdict(list)
    for run in pass_runs(spans):
        by_pass[run.index].append(run)
    graph: Graph = nx.DiGraph()
    builder = GraphBuilder(graph, catalog, edges="occurred", **about)
    stale: dict[str, list[tuple[str, int]]] = defaultdict(list)
    for index, leaf in enumerate(leaves(passes)):
        own = by_pass[index]
        node = builder.add_pass(
            leaf,
            runs=sum(run.runs for run in own),
            changes=sum(run.changes for run in own),
            seconds=sum(run.seconds for run in own),
            growth=sum(run.growth for run in own),
        )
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
        for (name, user), count in sorted(computed.items()):
            if name in nodes:
                consumer = nodes.get(user, node)
                # Across functions, two analyses can each be the first to ask for the other.
                if nx.has_path(graph, consumer, nodes[name]):
                    consumer = node
                builder.require(name, consumer, count=count)
        _require_declared(builder, graph, node)
        if graph.nodes[node]["python"]:
            _separate_wrappers(graph, catalog, nodes)
        for name, analysis in nodes.items():
            _share_cost(graph, analysis, stale[name])
        for name, count in invalidated.items():
            stale[name].append((node, count))
        graph.nodes[node].update(
            invalidated=dict(sorted(invalidated.items())), skipped=dict(sorted(skipped.items()))
        )
    mark_eager_edges(graph)
    _add_placements(builder, graph, stages, spans)
    return graph


def mark_eager_edges(graph: Graph) -> None:
    """LLVM charges the last pass of a `function<eager-inv>` with all that the adaptor drops."""
    passes = passes_of(graph)
    ends = ends_of_eager_adaptors([graph.nodes[node] for node in passes])
    last = [node for node in passes if tuple(graph.nodes[node]["path"]) in ends]
    for _, analysis, edge in graph.out_edges(last, data=True):
        is_dropped = graph.nodes[analysis]["scope"] in ("function", "loop")
        if edge["kind"] == "invalidates" and is_dropped:
            edge["eager"] = True


def _require_declared(builder: GraphBuilder, graph: Graph, node: str) -> None:
    """A Python pass is given what it has declared, even if that was computed for an earlier one."""
    for name in graph.nodes[node].get("declares", ()) if graph.nodes[node]["runs"] else ():
        if name in builder.valid and not graph.has_edge(builder.valid[name], node):
            builder.require(name, node, count=0)


def _separate_wrappers(graph: Graph, catalog: Catalog, computed: dict[str, str]) -> None:
    """An analysis such as `dominators` reads out one of LLVM's, and is timed with it. This takes
    LLVM's time off, so that a pass's analyses add up to no more than the pass."""
    nodes = graph.nodes
    left = {node for node in computed.values() if not nodes[node]["python"]}
    for name, wrapper in computed.items():
        declared = catalog.analyses.get(name)
        if declared and (wrapped := computed.get(built_in().get(declared, ""))):
            inside = left & {wrapped, *nx.ancestors(graph, wrapped)}
            left -= inside
            own = nodes[wrapper]["seconds"] - sum(nodes[one]["seconds"] for one in inside)
            nodes[wrapper]["seconds"] = max(0.0, own)


def _add_placements(
    builder: GraphBuilder, graph: Graph, stages: Sequence[PipelineStage], spans: Sequence[Span]
) -> None:
    """Says where each stage and each pass ran, and adds the program analyses that were found for
    them there. On the whole module a pass needs none, as it sees everything itself."""
    stage_of: dict[Key, int] = {i: n for n, one in enumerate(stages) for i, _ in one.passes}
    placements = Placements(spans, stage_of | {CODEGEN: len(stages)})
    skipped = {s.name: s.details["skipped"] for s in spans if "skipped" in s.details}
    records = graph.graph["stages"] = []
    for stage in stages:
        records.append(record := as_record(stage))
        record["ran"] = placements.of(record["passes"])
        if stage.conditions and stage.label in skipped and not record["ran"]:
            record["skipped"] = skipped[stage.label]
    if generated := placements.of([CODEGEN]):
        records.append({"scope": CODEGEN, "passes": [], "ran": generated})

    found: dict[tuple[str, str], str] = {}
    counted = set[tuple[int, str]]()
    for node in passes_of(graph):
        index, wanted = graph.nodes[node]["index"], PROGRAM_ANALYSES.get(graph.nodes[node]["name"])
        graph.nodes[node]["ran"] = placements.of([index])
        for split, name in placements.program_analyses(index):
            if name == wanted:
                if (key := (name, kind_of_parts(split))) not in found:
                    found[key] = builder.add_analysis(name)
                    graph.nodes[found[key]].update(count=0, seconds=0.0, found_for=key[1])
                graph.nodes[found[key]]["count"] += (id(split), name) not in counted
                counted.add((id(split), name))
                graph.add_edge(found[key], node, kind="requires", count=1)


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
