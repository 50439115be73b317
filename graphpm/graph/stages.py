"""Derives stages from the graph, and from nothing else.

`order` edges give the sequence. `requires` edges say which module analyses a stage's shards must
be given. An `invalidates` edge from a function pass to a module analysis that a later pass of the
same stage requires cuts the stage there, so that the analysis is computed on the whole module.
One to an analysis of scope `program` means that the stage which requires it cannot go by what was
found before: if that stage is split, the plan must find it again across the parts.

A function stage is also cut where LLVM's passes follow one in Python. Its edits may have made other
functions' attributes false, and those are mended on the whole module: see native/ir/effects.h.
"""

import graphlib
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

from graphpm.errors import Error
from graphpm.graph.dag import Dag, Graph
from graphpm.passes import facts as table
from graphpm.passes.points import PRE_BUILTIN_LINK

Slice = tuple[int, tuple[int, ...]]
"""A top-level entry of the pipeline and, if it is a function adaptor, the entries inside it."""


_AnyGraph: TypeAlias = "Dag | Graph"


class ModuleAnalysis(NamedTuple):
    """One that is written in Python, of a module or of the program."""

    name: str
    user: tuple[int, str]  # The pass that first needs it.
    needs: tuple[str, ...]  # The others that it rests on, directly or not.
    is_read: bool  # By a pass of the stage, and not only by another module analysis.
    is_of_program: bool = False


class Cut(NamedTuple):
    """Why a stage does not go on with the one before it, though both have one scope."""

    why: str
    culprit: str = ""  # The node of the pass that is to blame, if one is.
    analysis: str = ""  # The name of the analysis that it invalidates,
    user: str = ""  # and the node of the pass that requires that again.


class Simplifiers(NamedTuple):
    """The longest run of function and loop passes inside a CGSCC walk, by their indices."""

    start: int
    end: int
    end_of_walk: int


@dataclass(frozen=True)
class PipelineStage:
    """Consecutive passes of one scope. A schedule sees one or more as a `schedules.Stage`."""

    scope: str  # "module", "cgscc", "function" or "codegen"
    passes: tuple[tuple[int, str], ...] = ()  # Each one's index and name.
    slices: tuple[Slice, ...] = ()
    needs: tuple[str, ...] = ()  # The module analyses of LLVM's that its passes require.
    refresh: tuple[str, ...] = ()  # Those of them to compute just before it.
    nested: bool = False  # It has module passes inside a wrapper, which may skip them.
    python: frozenset[str] = frozenset()  # The names of its Python passes.
    analyses: tuple[ModuleAnalysis, ...] = ()  # Each after those that it needs.
    point: str | None = None  # Only the point before builtins are linked makes a stage of its own.
    conditions: tuple[str, ...] = ()  # The parameters of each `when<...>` that it is in.
    simplifiers: Simplifiers | None = None  # Of a CGSCC stage.
    facts: tuple[table.PassFacts, ...] = ()  # Of each pass.
    stale: frozenset[str] = frozenset()  # The program analyses that must be found anew for it.
    places: tuple[tuple[int, ...], ...] = ()  # Of each pass: the first two steps of its path.
    preserved: tuple[tuple[str, ...], ...] = ()  # By each pass, of Python's program analyses.
    cut: Cut | None = field(default=None, compare=False, metadata={"in_key": False})

    def by_language(self) -> list["PipelineStage"]:
        """Cuts a function stage wherever LLVM's passes and Python's meet."""
        if self.scope != "function" or not self.python:
            return [self]
        pieces = []
        runs = groupby(range(len(self.passes)), lambda n: self.passes[n][1] in self.python)
        for is_python, run in runs:
            first, *others = run
            own = slice(first, first + 1 + len(others))
            pieces.append(
                replace(
                    self,
                    passes=self.passes[own],
                    slices=_slices(self.scope, self.places[own]),
                    facts=self.facts[own],
                    places=self.places[own],
                    preserved=self.preserved[own],
                    python=self.python & {name for _, name in self.passes[own]},
                    analyses=self.analyses if is_python else (),
                )
            )
        return pieces

    @property
    def mixes_languages(self) -> bool:
        """Whether some nest has both LLVM's passes and Python's, which `by_language` cannot
        part."""
        kinds = {
            (place, name in self.python)
            for place, (_, name) in zip(self.places, self.passes, strict=True)
        }
        return len(kinds) > len(set(self.places))

    @property
    def inlines(self) -> bool:
        return any(name in table.INLINERS for _, name in self.passes)

    @property
    def carried(self) -> list[str]:
        """Of `needs`, those that are computed on the whole module, and sent to its shards."""
        return [name for name in self.needs if name in table.CARRIED]

    @property
    def unavailable(self) -> list[str]:
        """Of `needs`, those that a shard can neither be sent nor compute."""
        return [name for name in self.needs if name not in table.CARRIED | table.RECOMPUTED]

    @property
    def only_computes_carried(self) -> bool:
        """Then a shard can be given the answer, as it was when the module was split."""
        asks = self.scope == "module" and all(name == "require" for _, name in self.passes)
        return asks and len(self.carried) == len(self.needs) > 0

    @property
    def label(self) -> str:
        names = [name for _, name in self.passes]
        if len(names) > 2:
            names[1:-1] = ["..."]
        return f"{self.scope}({', '.join(names)})" if names else self.scope


CODEGEN = PipelineStage("codegen")
LIVENESS, READ_ONLY_VARIABLES, INFERRED_ATTRIBUTES = (
    table.LIVENESS,
    table.READ_ONLY_VARIABLES,
    table.INFERRED_ATTRIBUTES,
)
PARAMETER_RANGES, PROMOTED_ARGUMENTS = table.PARAMETER_RANGES, table.PROMOTED_ARGUMENTS


@dataclass
class _Draft:
    scope: str
    point: str | None
    conditions: tuple[str, ...]
    cut: Cut | None
    nodes: list[str] = field(default_factory=list)


def derive_stages(graph: _AnyGraph, ends: Collection[str] = ()) -> tuple[PipelineStage, ...]:
    """A stage also ends after each pass that `ends` names."""
    nodes = graph.nodes

    def sources(node: str, kind: str) -> Iterator[str]:
        return (source for source, edge in graph.pred[node].items() if edge["kind"] == kind)

    @cache
    def module_analyses(node: str) -> frozenset[str]:
        """Those that `node` requires, itself or through analyses of narrower scope."""
        found: set[str] = set()
        for source in sources(node, "requires"):
            about = nodes[source]
            is_wide = about["scope"] == "module" or (
                about["scope"] == "program" and about["python"]
            )
            found |= {source} if is_wide else module_analyses(source)
        return frozenset(found)

    def stale_after(earlier: list[str], node: str) -> tuple[str, str] | None:
        for analysis in sorted(module_analyses(node)):
            for culprit in sources(analysis, "invalidates"):
                # LLVM's module passes recompute LLVM's analyses for themselves.
                recomputed = nodes[culprit]["scope"] == "module" and not nodes[analysis]["python"]
                if culprit in earlier and not recomputed:
                    return culprit, analysis
        return None

    def is_stale(analysis: str) -> bool:
        return nodes[analysis]["generation"] == 1 or any(sources(analysis, "invalidates"))

    def edits_in_python(node: str) -> bool:
        return nodes[node]["python"] and nodes[node]["name"] not in table.CHANGE_NOTHING

    def cut_after(last: _Draft, following: _Draft) -> Cut | None:
        if last.point != following.point:
            return Cut(f"the passes at {PRE_BUILTIN_LINK} are a stage of their own")
        if last.conditions != following.conditions:
            return Cut("a condition is decided between stages, on the whole module")
        for node in following.nodes:
            if conflict := stale_after(last.nodes, node):
                why = "a module analysis can be computed only between stages"
                return Cut(why, conflict[0], nodes[conflict[1]]["name"], node)
        for node in last.nodes:
            if nodes[node]["name"] in ends:
                return Cut("--audit checks on the whole module what this pass preserves", node)
        if last.scope == "cgscc" and (
            any(nodes[node]["name"] in table.INLINERS for node in last.nodes)
            or any(map(edits_in_python, last.nodes + following.nodes))
        ):
            return Cut("a caller's shard would see in one walk what the next has done to a callee")
        if last.scope == "function" and not all(nodes[n]["python"] for n in following.nodes):
            why = "a Python pass's edits may make other functions' attributes false"
            return next((Cut(why, node) for node in last.nodes if edits_in_python(node)), None)
        return None

    drafts: list[_Draft] = []
    for scope, unit in _nests(graph):
        for position, node in enumerate(unit):
            if conflict := stale_after(unit[:position], node):
                culprit, analysis, user = (nodes[n]["name"] for n in (*conflict, node))
                raise Error(
                    f"'{culprit}' invalidates the module analysis '{analysis}', which '{user}' "
                    f"requires, and a stage cannot be cut inside a CGSCC or loop nest. If the "
                    f"result from before a CGSCC nest will do, add it to the pass's preserves="
                )
        point = PRE_BUILTIN_LINK if nodes[unit[0]]["point"] == PRE_BUILTIN_LINK else None
        draft = _Draft(scope, point, _conditions(graph, unit, module_analyses), None, unit)
        if drafts and drafts[-1].scope == scope:
            draft.cut = cut_after(drafts[-1], draft)
            if not draft.cut:
                drafts[-1].nodes += unit
                continue
        drafts.append(draft)

    stages = []
    computed: set[str] = set()
    for draft in drafts:
        users = {a: node for node in reversed(draft.nodes) for a in module_analyses(node)}
        needs = {analysis for analysis in users if not nodes[analysis]["python"]}
        # Passes of wider scope compute what they need as they go; function passes cannot.
        refresh = needs - computed if draft.scope == "function" else set()
        required = (source for node in draft.nodes for source in sources(node, "requires"))
        of_program = (
            {one for one in required if nodes[one]["scope"] == "program"} - computed - users.keys()
        )
        computed |= needs | of_program
        members = [nodes[node] for node in draft.nodes]
        of_python = {a: users[a] for a in sorted(users.keys() - needs)}
        stages.append(
            PipelineStage(
                draft.scope,
                passes=tuple((one["index"], one["name"]) for one in members),
                slices=_slices(draft.scope, [one["path"] for one in members]),
                needs=tuple(sorted({nodes[analysis]["name"] for analysis in needs})),
                refresh=tuple(sorted(nodes[analysis]["name"] for analysis in refresh)),
                nested=draft.scope == "module" and any(one["within"] for one in members),
                python=frozenset(one["name"] for one in members if one["python"]),
                analyses=_with_their_needs(graph, of_python, module_analyses),
                point=draft.point,
                conditions=draft.conditions,
                simplifiers=_simplifiers(graph, draft.nodes) if draft.scope == "cgscc" else None,
                facts=tuple(_facts(one, draft.scope) for one in members),
                stale=frozenset(nodes[one]["name"] for one in of_program if is_stale(one)),
                places=tuple(tuple(one["path"][:2]) for one in members),
                preserved=tuple(tuple(one.get("preserves", ())) for one in members),
                cut=draft.cut,
            )
        )
    return tuple(stages)


def as_record(stage: PipelineStage) -> dict[str, Any]:
    """What a picture shows of a stage, as a recorded graph stores it."""
    cut = stage.cut and {key: value for key, value in stage.cut._asdict().items() if value}
    record = {"scope": stage.scope, "passes": [index for index, _ in stage.passes]}
    return record | ({"cut": cut} if cut else {})


def _facts(node: Mapping[str, Any], scope: str) -> table.PassFacts:
    """A stored graph, which is only drawn, may not say where its passes can run."""
    placement = (tuple(node.get(key, ())) for key in ("runs_on", "unless"))
    return table.of_pass(node["name"], *placement, in_module_stage=scope == "module")


def _with_their_needs(
    graph: _AnyGraph, users: dict[str, str], direct: Callable[[str], frozenset[str]]
) -> tuple[ModuleAnalysis, ...]:
    """`users` has the analyses that passes read, each with the first such pass."""
    nodes, found = graph.nodes, dict[str, ModuleAnalysis]()
    read = {nodes[node]["name"] for node in users}

    def add(node: str, user: tuple[int, str]) -> ModuleAnalysis:
        if (name := nodes[node]["name"]) not in found:
            needed = [add(one, user) for one in sorted(direct(node)) if nodes[one]["python"]]
            needs = dict.fromkeys(other for one in needed for other in (*one.needs, one.name))
            found[name] = ModuleAnalysis(
                name, user, tuple(needs), name in read, nodes[node]["scope"] == "program"
            )
        return found[name]

    for node, user in users.items():
        add(node, (nodes[user]["index"], nodes[user]["name"]))
    return tuple(found.values())


def _conditions(
    graph: _AnyGraph, unit: list[str], analyses: Callable[[str], frozenset[str]]
) -> tuple[str, ...]:
    """A `when` and a module analysis are dealt with between stages, and a nest has none."""
    nodes = graph.nodes
    found = [tuple(re.findall(r"when<([^>]*)>", nodes[node]["guard"] or "")) for node in unit]
    for node, own in zip(unit, found, strict=True):
        repeated = any(adaptor.startswith("fixpoint<") for adaptor in nodes[node]["within"])
        if own != found[0] or (repeated and any(nodes[a]["python"] for a in analyses(node))):
            name = nodes[node]["name"]
            raise Error(f"'{name}' depends on a module analysis, which a repeat cannot recompute")
    return found[0]


def _simplifiers(graph: _AnyGraph, members: list[str]) -> Simplifiers | None:
    """None unless the stage is one walk, and has any."""
    passes = [graph.nodes[node] for node in members]
    walk = [p for p in passes if p["scope"] == "cgscc" or "cgscc" in p["within"]]
    if len({p["path"][0] for p in walk}) > 1:
        return None
    runs = groupby(walk, lambda p: p["scope"] in ("function", "loop"))
    if longest := max((list(run) for inside, run in runs if inside), key=len, default=None):
        return Simplifiers(longest[0]["index"], longest[-1]["index"] + 1, walk[-1]["index"] + 1)
    return None


def _nests(graph: _AnyGraph) -> Iterator[tuple[str, list[str]]]:
    """Runs of passes that no stage boundary can come between, each with its stage's scope."""
    nodes = graph.nodes
    passes = (node for node in nodes if nodes[node]["kind"] == "pass")
    before = {
        n: [m for m, edge in graph.pred[n].items() if edge["kind"] == "order"] for n in passes
    }
    ordered = graphlib.TopologicalSorter(before).static_order()

    def in_function_adaptor(node: str) -> bool:
        within = nodes[node]["within"]
        return bool(within) and within[0].partition("<")[0] == "function"

    def position(node: str) -> list[int]:
        return list(nodes[node]["path"][: 2 if in_function_adaptor(node) else 1])

    for _, group in groupby(ordered, key=position):
        unit = list(group)
        within = [adaptor for node in unit for adaptor in nodes[node]["within"]]
        if in_function_adaptor(unit[0]):
            yield "function", unit
        else:
            yield (
                "cgscc" if "cgscc" in within and within[0] in ("module", "cgscc") else "module",
                unit,
            )


def _slices(scope: str, paths: Sequence[Sequence[int]]) -> tuple[Slice, ...]:
    return tuple(
        (entry, tuple(dict.fromkeys(path[1] for path in inside)) if scope == "function" else ())
        for entry, inside in groupby(paths, key=lambda path: path[0])
    )
