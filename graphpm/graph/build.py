"""Compiles an expanded pipeline to its DAG.

Every edge points forward in time, which is what keeps the graph acyclic:

    order         pass -> the next pass
    requires      analysis -> the pass or analysis that uses it
    invalidates   pass -> the analysis node that takes the place of the result it invalidated
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import TYPE_CHECKING, Any

import networkx as nx

from graphpm.passes import facts, registry
from graphpm.passes.tree import Leaf, Pass, leaves
from graphpm.serialization.trace import PassRun

if TYPE_CHECKING:
    Graph = nx.DiGraph[str]
else:
    Graph = nx.DiGraph

FORMAT = "graphpm.graph"
VERSION = 1

# The plumbing of LLVM's managers, which every pass uses and nothing invalidates.
_PLUMBING = frozenset({"pass-instrumentation", "fam-proxy"})


def planned_graph(passes: Sequence[Pass], **about: str) -> Graph:
    """What the passes may require and invalidate, by the table of observations."""
    table = facts.observed()
    volatile = sorted({name for names in table.invalidates.values() for name in names})
    builder = _Builder(edges="may", **about)

    def use(analysis: str, user: str, computing: tuple[str, ...] = ()) -> None:
        if analysis not in builder.valid:
            node = builder.add_analysis(analysis)
            for needed in table.analysis_requires.get(analysis, ()):
                if needed not in computing:
                    use(needed, node, (*computing, analysis))
            use_if_cached(analysis, node)
        builder.require(analysis, user)

    def use_if_cached(name: str, user: str) -> None:
        if (cached := facts.USES_IF_CACHED.get(name)) in builder.valid:
            builder.require(cached, user)

    for _, entry in groupby(leaves(passes), key=lambda leaf: leaf.path[0]):
        # An adaptor tells the module's analyses about changes only once it has finished.
        deferred: dict[str, str] = {}
        for leaf in entry:
            item, node = leaf.item, builder.add_pass(leaf)
            required = [item.parameters] if item.name == "require" else []
            for analysis in required or table.requires.get(item.name, []):
                use(analysis, node)
            use_if_cached(item.name, node)
            for analysis in _invalidated_by(leaf, volatile):
                if item.scope != "module" and _scope_of(analysis) == "module":
                    deferred[analysis] = node
                else:
                    builder.invalidate(analysis, node)
        for analysis, node in deferred.items():
            builder.invalidate(analysis, node)
    return builder.graph


def _invalidated_by(leaf: Leaf, volatile: list[str]) -> list[str]:
    item = leaf.item
    if item.name == "require":
        found = []
    elif item.name == "invalidate":
        found = volatile if item.parameters == "all" else [item.parameters]
    else:
        found = facts.observed().invalidates.get(item.name, volatile)
    # `function<eager-inv>` drops a function's analyses after its last pass.
    for depth, adaptor in enumerate(leaf.within):
        inside = zip(leaf.within[depth:], leaf.path[depth + 1 :], strict=True)
        if "eager-inv" in adaptor.parameters and all(n == len(a.children) - 1 for a, n in inside):
            return [*found, *(name for name in volatile if _scope_of(name) != "module")]
    return found


def recorded_graph(passes: Sequence[Pass], runs: Iterable[PassRun], **about: str) -> Graph:
    """What really happened. LLVM reports an analysis when it computes it, but not when it finds
    it cached, so here a `requires` edge leads to the pass that had the analysis computed."""
    by_pass: dict[int, list[PassRun]] = defaultdict(list)
    for run in runs:
        by_pass[run.index].append(run)
    builder = _Builder(edges="occurred", **about)
    for index, leaf in enumerate(leaves(passes)):
        own = by_pass[index]
        node = builder.add_pass(
            leaf,
            runs=sum(run.runs for run in own),
            changes=sum(run.changes for run in own),
            seconds=sum(run.seconds for run in own),
        )
        computed: Counter[tuple[str, str]] = Counter()
        invalidated: Counter[str] = Counter()
        for run in own:
            invalidated.update(run.invalidated)
            for user, counts in run.computed.items():
                computed.update({(name, user): count for name, count in counts.items()})
        fresh = sorted({name for name, _ in computed} - _PLUMBING)
        nodes = {name: builder.add_analysis(name) for name in fresh}
        for (name, user), count in sorted(computed.items()):
            if name in nodes:
                consumer = nodes.get(user, node)
                # Across functions, two analyses can each be the first to ask for the other.
                if nx.has_path(builder.graph, consumer, nodes[name]):
                    consumer = node
                builder.require(name, consumer, count=count)
        for name, count in invalidated.items():
            builder.invalidate(name, node, count=count)
        builder.graph.nodes[node]["invalidated"] = dict(sorted(invalidated.items()))
    return builder.graph


def _scope_of(analysis: str) -> str:
    return registry.analyses().get(analysis, "function")


class _Builder:
    def __init__(self, **about: str) -> None:
        self.graph = Graph(format=FORMAT, version=VERSION, **about)
        self.valid: dict[str, str] = {}
        self._invalidator: dict[str, tuple[str, dict[str, Any]]] = {}
        self._versions: Counter[str] = Counter()
        self._passes: list[str] = []

    def add_pass(self, leaf: Leaf, **measured: float) -> str:
        index = len(self._passes)
        node = f"{index}:{leaf.item.name}"
        self.graph.add_node(
            node,
            kind="pass",
            name=leaf.item.name,
            text=leaf.item.text,
            scope=leaf.item.scope,
            index=index,
            path=list(leaf.path),
            within=[adaptor.text for adaptor in leaf.within],
            **measured,
        )
        if self._passes:
            self.graph.add_edge(self._passes[-1], node, kind="order")
        self._passes.append(node)
        return node

    def add_analysis(self, name: str) -> str:
        self._versions[name] += 1
        version = self._versions[name]
        node = self.valid[name] = f"{name}#{version}"
        self.graph.add_node(
            node, kind="analysis", name=name, scope=_scope_of(name), version=version
        )
        if name in self._invalidator:
            culprit, details = self._invalidator.pop(name)
            self.graph.add_edge(culprit, node, kind="invalidates", **details)
        return node

    def require(self, analysis: str, user: str, **details: int) -> None:
        self.graph.add_edge(self.valid[analysis], user, kind="requires", **details)

    def invalidate(self, analysis: str, culprit: str, **details: int) -> None:
        if self.valid.pop(analysis, None):
            self._invalidator[analysis] = culprit, details
