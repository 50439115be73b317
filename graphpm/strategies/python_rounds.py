"""Python's passes and program analyses in a link by regions.

The trap is the imports. A pass must edit each function once, and a region that inlines the function
must inline the edited body. So Python runs only on a definition's owner, in a round of its own.

- Before any of LLVM's passes, the owners are the link's inputs. Those that it edits are summarized
  again, and the link goes on as if they had been compiled so.
- Later, the owners are the regions, which wait as bitcode between rounds. Each is then told
  which of its imports are out of date, and which attributes have become false.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar, cast

from graphpm.graph.stages import ModuleAnalysis
from graphpm.llvm import _native
from graphpm.plan import memory
from graphpm.plan.parts import shown
from graphpm.plan.parts.layout import Layout, Part, Roles
from graphpm.plan.scheduling.interface import Whole
from graphpm.plan.steps import Round
from graphpm.plan.task import AnyTask
from graphpm.strategies import summaries
from graphpm.strategies.protocol import Placement, SplitFailed, Strategy, ask, task
from graphpm.strategies.request import Request
from graphpm.strategies.summaries import Summarized
from graphpm.summary import edits as graphs
from graphpm.summary import flags as bits
from graphpm.summary.analyses import Anticipated
from graphpm.summary.edits import Edits, RegionGraph
from graphpm.summary.module import Outline
from graphpm.summary.program import Program
from graphpm.tasks.between_stages import reduce_values
from graphpm.tasks.load.merge import Resolutions
from graphpm.tasks.load.merged_skeletons import Edited
from graphpm.tasks.parts.extract import begin_views, prepare_regions
from graphpm.tasks.parts.opener import PartSource
from graphpm.tasks.parts.paused import Resumed, optimize_region
from graphpm.tasks.parts.visit import (
    InputToVisit,
    RegionToVisit,
    Visit,
    Visitable,
    look_up_visits,
    visit_parts,
)

Value = TypeVar("Value")

_WORTH_PROCESSES = 1 << 20  # Bytes of bitcode. Python is done with less before they could start.
_BYTES_PER_INSTRUCTION = 16
_AS_MERGED = Anticipated(liveness=False, read_only_variables=False, inferred_attributes=False)


class PythonRounds:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._results: dict[str, bytes] = {}  # Of the program analyses that are up to date.
        self._count = 0  # Tells the tasks of one round from those of another.

    def on_inputs(self, link: Summarized, rounds: list[Round]) -> Strategy[Summarized | Whole]:
        """Runs the rounds that come before LLVM's first pass, and takes them off the list."""
        program, parts, pending = None, list[InputToVisit](), list[AnyTask]()
        while rounds[0].is_python or rounds[0].analyses:
            if not program:
                found = yield from summaries.merged(self._request, link, _AS_MERGED)
                if isinstance(found, Whole):
                    return found
                program, link = found, link._replace(pending=())
                parts, pending = self._inputs_to_visit(program, link)
                yield pending
            sizes = {n: program.inputs[one.number].size for n, one in enumerate(parts)}
            yield from self._analyze(rounds[0].analyses, program.outline, parts, sizes)
            if not rounds[0].is_python:
                rounds[0] = rounds[0]._replace(analyses=())
                break
            edited, visits = yield from self._run(rounds.pop(0), program.outline, parts, sizes)
            if edited:
                _check_declarations(visits, program, bits.WAS_STATIC)
                link, program = (
                    _with_edits(link, program, [one.number for one in parts], edited, visits),
                    None,
                )
        return link

    def on_regions(
        self,
        program: Program,
        layout: Layout,
        rounds: Sequence[Round],
        sources: Sequence[PartSource],
        placements: Mapping[int, Placement],
        before: Sequence[AnyTask],
    ) -> Strategy[list[Resumed]]:
        """Runs all the rounds but the last, and gives the regions as they are for that. `before`
        are the tasks that the first waits for."""
        regions, found = list[Resumed](), list[RegionGraph]()
        sizes = {n: part.size * _BYTES_PER_INSTRUCTION for n, part in enumerate(layout.parts)}
        how = [shown.of_region(program, part) for part in layout.parts]
        for own in rounds:
            if own.is_python or own.analyses:
                dead = (
                    graphs.dead(found, _roots(program))
                    if own.follows_globaldce
                    else [[]] * len(how)
                )
                adopted = _adopted(program, layout, found)
                parts = [
                    RegionToVisit(n, one, how[n]._replace(dead=(*dead[n],), adopted=(*adopted[n],)))
                    for n, one in enumerate(regions)
                ]
                yield from self._analyze(own.analyses, program.outline, parts, sizes)
            if own.is_python:
                edited, visits = yield from self._run(own, program.outline, parts, sizes)
                _check_declarations(visits, program, bits.LOCAL)
                found = [visit.graph or graph for visit, graph in zip(visits, found, strict=True)]
                for n, news in enumerate(_news(program, layout, found, visits)):
                    region = Resumed(edited[n]) if n in edited else regions[n]
                    regions[n] = region._replace(news=(*region.news, news)) if any(news) else region
            elif own is not rounds[-1]:
                regions, found = yield from self._optimize(
                    own, program.outline, regions or sources, placements, before
                )
                before = sources = ()  # Which frees the summaries and the views.
        return regions

    def _inputs_to_visit(
        self, program: Program, link: Summarized
    ) -> tuple[list[InputToVisit], list[AnyTask]]:
        planned = shown.of_inputs(program, self._request.goal.runtime)
        begin = task(begin_views)(Roles(program.merged.names, ()), {})
        parts = {place: part for place, (part, _) in planned.items()}
        tasks, views = summaries.cut_views(begin, parts, self._label(), keep=True)
        envelopes, summarized = link.envelopes, link.summaries
        return [
            InputToVisit(n, envelopes[n], summarized[n], views[n], how)
            for n, (_, how) in planned.items()
        ], tasks

    def _optimize(
        self,
        own: Round,
        outline: Outline,
        sources: Sequence[PartSource],
        placements: Mapping[int, Placement],
        before: Sequence[AnyTask],
    ) -> Strategy[tuple[list[Resumed], list[RegionGraph]]]:
        """Takes the regions through a round of LLVM's passes."""
        label = self._label()
        work = task(prepare_regions, site="anywhere")(self._request.job, own, outline, {})
        tasks = [
            task(optimize_region, f"{label}{n}", **placements[n])(work.value, n, source)
            for n, source in enumerate(sources)
        ]
        replies, found = (yield [work, *before, *tasks]), []
        for reply in map(replies.of, tasks):
            if isinstance(reply, Whole):
                raise SplitFailed(reply)
            found.append(reply)
        self._results.clear()
        return [Resumed(one.value) for one in tasks], found

    def _analyze(
        self,
        analyses: Sequence[ModuleAnalysis],
        outline: Outline,
        parts: Sequence[Visitable[Any]],
        sizes: Mapping[int, int],
    ) -> Strategy[None]:
        for one in analyses:
            if one.name not in self._results:
                _, visits = yield from self._visit(Round(), one.name, outline, parts, sizes)
                mapped, known = [visit.values for visit in visits], dict(self._results)
                reducing = task(reduce_values, one.name, kind="reduce", site="caller")
                self._results[one.name] = yield from ask(
                    reducing(self._request.job, one, mapped, known)
                )

    def _run(
        self,
        own: Round,
        outline: Outline,
        parts: Sequence[Visitable[Value]],
        sizes: Mapping[int, int],
    ) -> Strategy[tuple[dict[int, Value], list[Visit]]]:
        """Runs a round of Python's passes, and drops the analyses that they have invalidated."""
        edited, visits = yield from self._visit(own, "", outline, parts, sizes)
        changed = {index for visit in visits for index in visit.changed}
        (step,) = own.steps
        for (index, _), kept in zip(step.stage.passes, step.stage.preserved, strict=True):
            if index in changed:
                self._results = {name: one for name, one in self._results.items() if name in kept}
        return edited, visits

    def _visit(
        self,
        own: Round,
        maps: str,
        outline: Outline,
        parts: Sequence[Visitable[Value]],
        sizes: Mapping[int, int],
    ) -> Strategy[tuple[dict[int, Value], list[Visit]]]:
        """Gives the parts that were edited, by their places in the list, and each one's reply."""
        goal, label = self._request.goal, self._label()
        preparing = task(prepare_regions, site="anywhere", keep=True)
        on_inputs = any(isinstance(one, InputToVisit) for one in parts)
        names = [maps] if maps else [name for step in own.steps for _, name in step.stage.passes]
        details = {"parts": "inputs" if on_inputs else "regions", "python": names}
        work = preparing(self._request.job, own, outline, details, maps, dict(self._results))
        everything = list(range(len(parts)))
        looking = task(look_up_visits, f"{label}0", kind="look-up", site="anywhere", keep=True)
        found = looking(work.value, [] if goal.numbering else list(parts))
        hits = yield from ask(found, after=[work])
        done = {n: (found.value[n], visit) for n, visit in enumerate(hits) if visit}

        missed = summaries.batches({n: sizes[n] for n in everything if n not in done})
        total = sum(sizes[n] for batch in missed for n in batch)
        apart = len(missed) > 1 and (total > _WORTH_PROCESSES or bool(goal.grain))
        tasks = []
        for batch in missed:
            size, kind = sum(map(sizes.__getitem__, batch)), "map" if maps else "python-passes"
            placement = Placement(
                site="anywhere",
                keep=True,
                rank=(0, -size),
                memory=memory.of_module(size).likely,
                python=apart,
            )
            visiting = task(visit_parts, f"{label}{batch[0]}", kind=kind, **placement)
            tasks.append(visiting(work.value, [parts[n] for n in batch], not goal.numbering))
        replies = yield tasks
        for batch, one in zip(missed, tasks, strict=True):
            done |= {
                n: (one.value[k], cast(Visit, replies.of(one)[k])) for k, n in enumerate(batch)
            }

        visits = [done[n][1] for n in everything]
        if failure := next((visit.failure for visit in visits if visit.failure), None):
            raise SplitFailed(failure, shards_could=True)
        return {n: cast(Value, done[n][0]) for n in everything if visits[n].changed}, visits

    def _label(self) -> str:
        self._count += 1
        return f"{self._count}."


def _check_declarations(visits: Sequence[Visit], program: Program, local: int) -> None:
    """A part cannot see all of the program's symbols. In the merged module, a pass that declares a
    local's name gets that local, and one that gives a name another type gets an error."""
    declared = {pair for visit in visits for pair in visit.edits.declared.items()}
    symbols, kinds = program.merged, dict[str, int]()
    locals_ = {symbols.names[s] for s in symbols.having(local)} if declared else set()
    for name, kind in sorted(declared):
        if name in locals_:
            why = "is local to another part"
        elif kinds.setdefault(name, program.kinds.get(name, kind)) != kind:
            why = "another part has as another kind or type"
        else:
            continue
        raise SplitFailed(Whole(f"a pass has declared '{name}', which {why}"), shards_could=True)


def _adopted(program: Program, layout: Layout, found: Sequence[RegionGraph]) -> list[list[str]]:
    """For each region, the `available_externally` functions that it shows to Python. They have no
    owner, so each goes to the first region that still has its body."""
    left = set(program.symbols.having(bits.IMPORT_ONLY, without=bits.VARIABLE))
    adopted = []
    for part, graph in zip(layout.parts, found, strict=True):
        own = [s for s in part.imported if s in left and program.names[s] in graph.refs]
        left.difference_update(own)
        adopted.append([program.names[s] for s in own])
    return adopted


def _with_edits(
    link: Summarized,
    program: Program,
    places: Sequence[int],
    edited: Mapping[int, Any],
    visits: Sequence[Visit],
) -> Summarized:
    envelopes, summarized, resolutions = (
        [*link.envelopes],
        [*link.summaries],
        [*link.resolved.resolutions],
    )
    in_general = {name: letters.replace("p", "") for own in resolutions for name, letters in own}
    for n, value in edited.items():
        place = places[n]
        envelopes[place], summarized[place] = value[0], value[1]
        resolutions[place] = _resolved(visits[n].symbols, resolutions[place], in_general)

    earlier = link.edited.edits if link.edited else Edits()
    marks, called = dict(earlier.marks), {*earlier.other_arguments}
    for edits in (visit.edits for visit in visits):
        marks |= {
            f: _native.widest_mark([marks[f], m]) if f in marks else m
            for f, m in edits.marks.items()
        }
        called.update(edits.other_arguments)
    symbols = program.merged
    statics = {
        (program.origins[s], program.static_names[s]): symbols.names[s]
        for s in symbols.having(bits.WAS_STATIC, without=bits.PRIVATE)
    }
    edits = Edits(marks, other_arguments=sorted(called))
    return Summarized(
        envelopes,
        summarized,
        replace(link.resolved, resolutions=resolutions),
        Edited(edits, statics),
    )


def _resolved(
    names: Sequence[str], before: Resolutions, in_general: Mapping[str, str]
) -> Resolutions:
    """An input's resolutions, with one for each symbol that a pass has declared in it."""
    known: dict[str, list[str]] = {}
    for name, letters in reversed(before):  # Assembly may mention a name a second time.
        known.setdefault(name, []).append(letters)
    return [
        (name, known[name].pop() if known.get(name) else in_general.get(name, "")) for name in names
    ]


def _roots(program: Program) -> set[str]:
    """The symbols that may be used though no IR names them."""
    symbols = program.symbols
    kept = bits.NAMED_SECTION | bits.LIBRARY_NAME | bits.RUNTIME_NAME
    roots = (s for s, flags in enumerate(symbols.flags) if flags & kept or not flags & bits.LOCAL)
    return {program.names[s] for s in (*roots, *symbols.assembly.named)}


def _news(
    program: Program, layout: Layout, found: Sequence[RegionGraph], visits: Sequence[Visit]
) -> list[Edits]:
    """For each region, what it must hear of the edits in the others."""
    marks = sorted({mark for visit in visits for mark in visit.edits.marks.values()})
    affected = (
        graphs.with_callers(found, [visit.edits.marks for visit in visits]) if marks else set()
    )
    widest = _native.widest_mark(marks)
    attributes = {name: text for visit in visits for name, text in visit.edits.attributes.items()}
    called = {name for visit in visits for name in visit.edits.other_arguments}

    def for_region(part: Part, visit: Visit) -> Edits:
        foreign = [program.names[s] for s in (*part.imported, *part.visible)]
        stale = (name for name in foreign if name not in visit.edits.attributes)
        known = (*foreign, *(program.names[s] for s in part.owned))
        return Edits(
            {name: widest for name in foreign if name in affected},
            {name: attributes[name] for name in stale if name in attributes},
            [name for name in known if name in called],
        )

    return list(map(for_region, layout.parts, visits))
