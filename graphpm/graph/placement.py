"""Where a run's passes ran: on the whole module, in shards, in regions or on the link's inputs.

It is all read from the trace. A `partition` or `prepare` step begins a split, and the module's
later steps that have a `shard` belong to it. docs/formats.md lists the keys of a placement.
"""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from graphpm.serialization.trace import Span, in_plan_order

CODEGEN = "codegen"  # Stands for code generation among the passes' indices.
_SCOPES = ("module", "cgscc", "function")
_LISTED = 8  # Tasks of one placement. A link can have thousands.

Key = int | str
_Part = tuple[str, int]  # A module's name, and the number of a part of it or else -1.


class Place(NamedTuple):
    on: str  # "module", "shards", "regions" or "inputs"
    why: str


def splits(spans: Iterable[Span]) -> dict[int, Span]:
    """For each step on a shard or a region, by its `id`, the step that began its split."""
    found, latest = dict[int, Span](), dict[str, Span]()
    for span in in_plan_order(spans):
        if span.category == "split" and span.name in ("partition", "prepare"):
            latest[span.module] = span
        elif span.details.get("merge") == "whole":  # Regions have been given up.
            latest.pop(span.module, None)
        elif "shard" in span.details and span.module in latest:
            found[id(span)] = latest[span.module]
    return found


def kind_of_parts(split: Span | None) -> str:
    """What the split cuts: "shards", "regions" or "inputs"."""
    if split is None:
        return "shards"
    is_of_regions = split.name == "prepare" or split.details.get("merge") == "regions"
    return str(split.details.get("parts") or ("regions" if is_of_regions else "shards"))


class Placements:
    def __init__(self, spans: Collection[Span], stage_of: Mapping[Key, int]) -> None:
        """`stage_of` has the number of each pass's stage, and of code generation."""
        self._splits, self._stage_of = splits(spans), stage_of
        self._merge = next((s.details["why"] for s in spans if _is_by_regions(s)), "")
        self._steps: defaultdict[Key, list[tuple[Span, float]]] = defaultdict(list)
        self._covering: defaultdict[Key, list[Span]] = defaultdict(list)
        # These three are by the `id` of a split.
        self._parts: defaultdict[int, set[_Part]] = defaultdict(set)
        self._hits: defaultdict[int, dict[_Part, int | None]] = defaultdict(dict)
        self._found: dict[int, Collection[str]] = {}
        first_round: dict[str, Span] = {}
        for span in in_plan_order(spans):
            if split := self._splits.get(id(span)):
                self._parts[id(split)].add(_part(span))
                if span.details.get("cache") == "hit":
                    self._hits[id(split)][_part(span)] = span.task
            for key in span.details.get("covers", ()):
                self._covering[key].append(span)
            if span.details.get("covers"):
                # What is found on the summaries holds until the first round of Python passes.
                is_round = kind_of_parts(span) == "regions"
                user = first_round.setdefault(span.module, span) if is_round else span
                self._found[id(user)] = span.details.get("found", ())
            if span.category == CODEGEN:
                self._steps[CODEGEN].append((span, span.seconds))
            for run in span.passes if span.category in _SCOPES else ():
                if run.runs or run.skipped:
                    self._steps[run.index].append((span, run.seconds))

    def of(self, keys: Collection[Key]) -> list[dict[str, Any]]:
        """One placement for each way in which these passes of one stage ran."""
        steps: defaultdict[Place, list[tuple[Span, float]]] = defaultdict(list)
        begun: defaultdict[Place, list[int]] = defaultdict(list)
        stage = max((self._stage_of[key] for key in keys), default=0)
        places: dict[int, Place] = {}

        def place_of(split: Span) -> Place:
            if id(split) not in places:
                places[id(split)] = self._place(split, stage)
                begun[places[id(split)]].append(id(split))
            return places[id(split)]

        for key in keys:
            for split in self._covering[key]:
                place_of(split)
            for span, seconds in self._steps[key]:
                own = self._splits.get(id(span))
                place = place_of(own) if own else Place("module", span.details.get("whole", ""))
                steps[place].append((span, seconds))
        found = (self._summed(one, steps[one], begun[one]) for one in {**begun, **steps})
        return [one for one in found if one["parts"] or one["cached"]]

    def program_analyses(self, index: int) -> Iterator[tuple[Span, str]]:
        """Those that were found for the parts in which this pass ran, each with its split."""
        for split in self._covering[index]:
            yield from ((split, name) for name in self._found.get(id(split), ()))

    def _place(self, split: Span, stage: int) -> Place:
        on, details = kind_of_parts(split), split.details
        if on == "inputs":
            return Place(on, "the link is by regions, and none of LLVM's passes comes before it")
        if on == "regions":
            return Place(on, "the link is by regions" + f", as {self._merge}" * bool(self._merge))
        covered = (self._stage_of[key] for key in details.get("covers", ()))
        if (first := min(covered, default=stage)) > stage:
            return Place(on, f"the schedule deferred it to the shards of stage {first + 1}")
        if first < stage:
            return Place(on, f"the shards of stage {first + 1} could go on through it")
        return Place(on, f"the schedule split it, at a grain of {details['grain']:,}")

    def _summed(
        self, place: Place, steps: Collection[tuple[Span, float]], begun: Collection[int]
    ) -> dict[str, Any]:
        ran = {_part(span) for span, _ in steps}
        hits = {part: task for split in begun for part, task in self._hits[split].items()}
        seconds = {hits[part]: 0.0 for part in sorted(hits.keys() - ran)[:_LISTED]}
        for span, time in steps:
            seconds[span.task] = seconds.get(span.task, 0.0) + time
        seconds.pop(None, None)
        return place._asdict() | {
            "parts": len(ran),
            "cached": len(hits.keys() - ran),
            "total": len(ran.union(*(self._parts[split] for split in begun))),
            "seconds": sum(time for _, time in steps),
            "workers": len({span.worker for span, _ in steps}),
            "tasks": [[*one] for one in heapq.nlargest(_LISTED, seconds.items(), lambda x: x[1])],
        }


def label(placements: Iterable[Mapping[str, Any]]) -> str:
    """In a few words, such as "one core" or "14 shards"."""
    totals: defaultdict[str, int] = defaultdict(int)
    for one in placements:
        totals[one["on"]] += one["total"]

    def words(on: str, count: int) -> str:
        if on == "module":
            return "one core" if count == 1 else f"{count:,} modules"
        return f"{count:,} {on[:-1] if count == 1 else on}"

    return " + ".join(words(*one) for one in totals.items())


def _part(span: Span) -> _Part:
    return span.module, span.details.get("shard", -1)


def _is_by_regions(span: Span) -> bool:
    return bool(span.details.get("merge") == "regions")
