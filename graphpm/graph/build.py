"""Compiles an expanded pipeline to its DAG.

Every edge points forward in time, which is what keeps the graph acyclic:

    order         pass -> the next pass
    requires      analysis -> the pass or analysis that uses it
    invalidates   pass -> the analysis node that takes the place of the result it invalidated

An analysis has the scope of LLVM's that it stands for, or else `program`. Those are what
`globaldce`, `globalopt` and `function-attrs` find out about the whole program, which a plan must
find for them if it splits their stage. A user's program analyses have that scope too.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from graphpm.graph.dag import Dag, Graph
from graphpm.llvm.target import Target
from graphpm.passes import facts, registry, usage
from graphpm.passes.tree import Leaf, Pass, leaves
from graphpm.pipeline.recipe import Recipe
from graphpm.pipeline.text import PipelineText
from graphpm.python_passes.catalog import Catalog
from graphpm.python_passes.declare import CFG
from graphpm.python_passes.llvm_analyses import built_in
from graphpm.serialization.versions import GRAPH


def about_graph(recipe: Recipe, target: Target) -> dict[str, Any]:
    """A graph's own attributes, from which its pipeline can be found again."""
    options = [f"-{name}={value}" if value else f"-{name}" for name, value in recipe.llvm_options]
    more = {"llvm_options": options, "attached": sorted({one.text for one in recipe.offered})}
    given = {key: value for key, value in more.items() if value}
    return {"pipeline": PipelineText.of(recipe), "triple": target.triple, **given}


def planned_graph(passes: Sequence[Pass], catalog: Catalog, **about: Any) -> Dag:
    """What the passes may require and invalidate: LLVM's by the table of observations, and
    Python's by their declarations."""
    eager = ends_of_eager_adaptors([_position(leaf) for leaf in leaves(passes)])
    planner = _Planner(graph := Dag(), catalog, eager, edges="may", **about)
    for _, entry in groupby(leaves(passes), key=lambda leaf: leaf.path[0]):
        planner.add_entry(entry)
    return graph


class GraphBuilder:
    def __init__(self, graph: "Dag | Graph", catalog: Catalog, **about: str) -> None:
        self.graph, self.catalog = graph, catalog
        graph.graph.update(GRAPH.header | about)
        self._scopes = registry.analyses() | {n: one.scope for n, one in catalog.analyses.items()}
        self._scopes |= dict.fromkeys(facts.PROGRAM_ANALYSES.values(), "program")
        self.valid: dict[str, str] = {}
        self._invalidator: dict[str, str] = {}
        self._generations: Counter[str] = Counter()
        self._passes: list[str] = []

    def add_pass(self, leaf: Leaf, **measured: float) -> str:
        index = len(self._passes)
        node, declared = f"{index}:{leaf.item.name}", self.catalog.find(leaf.item)
        python, fits_region = bool(declared), bool(declared and self.catalog.fits_region(declared))
        of_program = (one for one in self.catalog.analyses.values() if one.scope == "program")
        kept = [one.name for one in of_program if python and self.catalog.survives(one, leaf.item)]
        required = self.catalog.requires[declared] if declared else ()
        self.graph.add_node(
            node,
            kind="pass",
            name=leaf.item.name,
            text=leaf.item.text,
            scope=leaf.item.scope,
            index=index,
            **_position(leaf),
            python=python,
            point=leaf.item.point,
            guard=leaf.item.guard,
            **facts.placement(
                leaf.item.name, in_adaptor=bool(leaf.within), python=python, fits_region=fits_region
            ),
            **({"preserves": kept} if kept else {}),
            **({"declares": [one.name for one in required]} if required else {}),
            **({"policy": True} if declared and declared.is_policy else {}),
            **measured,
        )
        if self._passes:
            self.graph.add_edge(self._passes[-1], node, kind="order")
        self._passes.append(node)
        return node

    def add_analysis(self, name: str) -> str:
        self._generations[name] += 1
        generation = self._generations[name]
        node = self.valid[name] = f"{name}#{generation}"
        self.graph.add_node(
            node,
            kind="analysis",
            name=name,
            scope=self.scope_of(name),
            generation=generation,
            python=name in self.catalog.analyses,
        )
        if name in self._invalidator:
            self.graph.add_edge(self._invalidator.pop(name), node, kind="invalidates")
        return node

    def scope_of(self, analysis: str) -> str:
        return self._scopes.get(analysis, "function")

    def require(self, analysis: str, user: str, **details: int) -> None:
        self.graph.add_edge(self.valid[analysis], user, kind="requires", **details)

    def invalidate(self, analysis: str, culprit: str) -> None:
        if self.valid.pop(analysis, None):
            self._invalidator[analysis] = culprit


class _Planner(GraphBuilder):
    def __init__(
        self, graph: Dag, catalog: Catalog, eager: set[tuple[int, ...]], **about: str
    ) -> None:
        super().__init__(graph, catalog, **about)
        self._eager = eager
        self._table = usage.observed()
        self._volatile = sorted({n for names in self._table.invalidates.values() for n in names})

    def add_entry(self, entry: Iterable[Leaf]) -> None:
        """Adds the passes of one top-level entry."""
        # An adaptor tells LLVM's module analyses about changes only once it has finished.
        deferred: dict[str, str] = {}
        entry = list(entry)
        held = self._held_through(entry)
        for nest, group in groupby(entry, key=lambda x: x.item.scope == "loop" and x.path[:-1]):
            for leaf in group:
                node = self.add_pass(leaf)
                self._add_uses(leaf.item, node)
                for analysis in self._invalidated_by(leaf):
                    if leaf.item.scope != "module" and self.scope_of(analysis) == "module":
                        deferred[analysis] = node
                    else:
                        self.invalidate(analysis, node)
                self._invalidate_python(leaf, node, held)
                self._invalidate_program(leaf.item, node)
            if nest:  # The adaptor itself changes IR, to put loops into a standard form.
                self._invalidate_python(replace(leaf, item=Pass("loop-simplify")), node, held)
        for analysis, node in deferred.items():
            self.invalidate(analysis, node)
        for analysis, culprit in held.items():
            if culprit:
                self.valid.pop(analysis, None)
                self._invalidator[analysis] = culprit

    def _held_through(self, entry: Sequence[Leaf]) -> dict[str, str]:
        """The module and program analyses that a pass inside a CGSCC walk both requires and
        preserves. The walk cannot be cut, so they stay as they were before it, as LLVM's own do.
        Each will have the last of LLVM's passes that would have invalidated it."""
        inside = (leaf for leaf in entry if any(one.name == "cgscc" for one in leaf.within))
        users = filter(None, (self.catalog.find(leaf.item) for leaf in inside))
        return {
            one.name: ""
            for user in users
            for kept in self.catalog.preserves.get(user, frozenset()) & {*self.catalog.needs(user)}
            for one in (kept, *self.catalog.needs(kept))
            if one.scope != "function"
        }

    def _add_uses(self, item: Pass, node: str) -> None:
        if declared := self.catalog.find(item):
            required = [analysis.name for analysis in self.catalog.requires[declared]]
        elif item.name == "require":
            required = [item.parameters]
        else:
            required = self._table.requires.get(item.name, [])
        for analysis in required:
            self._use(analysis, node)
        self._use_if_cached(item.name, node)
        if item.name in facts.PROGRAM_ANALYSES:
            self._use(facts.PROGRAM_ANALYSES[item.name], node)

    def _use(self, analysis: str, user: str, computing: tuple[str, ...] = ()) -> None:
        if analysis not in self.valid:
            node = self.add_analysis(analysis)
            for needed in self._needs_of(analysis):
                if needed not in computing:
                    self._use(needed, node, (*computing, analysis))
            self._use_if_cached(analysis, node)
        self.require(analysis, user)

    def _needs_of(self, analysis: str) -> list[str]:
        declared = self.catalog.analyses.get(analysis)
        if not declared:
            return self._table.analysis_requires.get(analysis, [])
        read_out = (
            [built_in()[declared]] if declared in built_in() and declared.scope != "module" else []
        )
        return [*read_out, *(needed.name for needed in self.catalog.requires[declared])]

    def _use_if_cached(self, name: str, user: str) -> None:
        if (cached := facts.USES_IF_CACHED.get(name)) in self.valid:
            self.require(cached, user)

    def _invalidated_by(self, leaf: Leaf) -> list[str]:
        """Of LLVM's analyses."""
        item, declared = leaf.item, self.catalog.find(leaf.item)
        if item.name == "require" or (declared and item.name == "invalidate"):
            found = []
        elif item.name == "invalidate":
            found = self._volatile if item.parameters == "all" else [item.parameters]
        elif declared and (CFG in declared.preserves or item.scope == "loop"):
            found = [name for name in self._volatile if name not in facts.CFG_ANALYSES]
        else:
            found = self._table.invalidates.get(item.name, self._volatile)
        if leaf.path in self._eager:
            return [*found, *(name for name in self._volatile if self.scope_of(name) != "module")]
        return found

    def _invalidate_program(self, item: Pass, node: str) -> None:
        """Any edit may, except one by the pass that has just used the analysis."""
        if item.name not in facts.CHANGE_NOTHING and item.name != "invalidate":
            for user, analysis in facts.PROGRAM_ANALYSES.items():
                if user != item.name and self._generations[analysis]:
                    self.valid.pop(analysis, None)
                    self._invalidator[analysis] = node  # It must wait for the last such pass.

    def _invalidate_python(self, leaf: Leaf, node: str, held: dict[str, str]) -> None:
        for name, analysis in self.catalog.analyses.items():
            eagerly = analysis.scope == "function" and leaf.path in self._eager
            if not eagerly and self.catalog.survives(analysis, leaf.item):
                continue
            if name in held and not self.catalog.find(leaf.item):
                held[name] = node
                continue
            self.invalidate(name, node)
            if analysis.scope != "function":
                # It is computed between stages, so it must wait for the last such pass.
                self._invalidator[name] = node


def _position(leaf: Leaf) -> dict[str, Any]:
    return {"path": list(leaf.path), "within": [adaptor.text for adaptor in leaf.within]}


def ends_of_eager_adaptors(passes: Sequence[Mapping[str, Any]]) -> set[tuple[int, ...]]:
    """`function<eager-inv>` drops a function's analyses after its last pass. Given the attributes
    of a pipeline's passes in order, this returns the paths of those last passes."""
    paths = [tuple(one["path"]) for one in passes]
    return {
        path
        for one, path, following in zip(passes, paths, [*paths[1:], ()], strict=False)
        for depth, adaptor in enumerate(one["within"], 1)
        if "eager-inv" in adaptor and path[:depth] != following[:depth]
    }
