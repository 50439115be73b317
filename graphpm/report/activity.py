"""When each worker was busy, and why at times no more than one was.

A worker is busy from the first step of a task to its last. So a step *holds* its worker until the
task's next step starts, which may be later than its own end.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from graphpm.graph.placement import kind_of_parts, splits
from graphpm.serialization.trace import CALLER, Span, TaskRun

WHOLE_STAGES = "stages that ran whole"
_WAITING = "starting Dask and workers, scheduling and moving data"
_BY_TASK = {
    "resolve": "lld reads the inputs before anything else can start",
    "summarize-input": "one worker takes a whole input",
    "merge-summaries": "one worker merges all the summaries",
    "merge": "the merge needs all inputs at once",
    "join": "one thread joins the objects",
    "link": "lld comes last",
    "plan": "the next tasks wait for their plan",
}
_BY_CATEGORY = {
    "split": "one worker cuts the parts, and puts them back",
    "io": "one worker reads and writes a module",
    "verify": "the verifier takes the whole module",
    "hooks": "initializers and finalizers run in the calling process",
    "analysis": "the next passes wait for that analysis",
}
_MOVING = ("extract", "splice")  # These steps have a shard's number, and work on the module.


class Cause(NamedTuple):
    what: str  # That ran.
    why: str  # Nothing else did. It is empty if nothing at all ran.


class Stretch(NamedTuple):
    """A time in which at most one task ran."""

    start: float
    seconds: float
    cause: Cause
    step: int  # That ran, or else the one that came next.


def end_of(span: Span) -> float:
    return span.start + span.seconds + float(span.details.get("watching", 0))


def by_task(spans: Sequence[Span]) -> list[list[int]]:
    """The places in `spans` of each task's steps. A step that has no task stands alone."""
    found: defaultdict[object, list[int]] = defaultdict(list)
    for number, span in enumerate(spans):
        found[number if span.task is None else (span.task, span.worker)].append(number)
    return list(found.values())


def is_on_part(span: Span) -> bool:
    return "shard" in span.details and span.name not in _MOVING


class Activity:
    def __init__(self, tasks: Sequence[TaskRun], spans: Sequence[Span]) -> None:
        """`spans` are in the order of their starts."""
        self._tasks, self._spans, self._splits = tasks, spans, splits(spans)
        self.origin, self.end = spans[0].start, max(map(end_of, spans))
        self._held: dict[int, float] = {}
        self._times: dict[int | None, tuple[float, float]] = {}
        self._parts: dict[int | None, Span] = {}
        for own in by_task(spans):
            first, end = spans[own[0]], max(end_of(spans[number]) for number in own)
            self._held |= {n: spans[after].start for n, after in pairwise(own)} | {own[-1]: end}
            self._times[first.task] = first.start, end
            if part := next((spans[n] for n in own if is_on_part(spans[n])), None):
                self._parts[first.task] = part
        self._siblings: defaultdict[tuple[str, int], list[float]] = defaultdict(list)
        for task in self._parts:
            self._siblings[self._split(task)].append(self._times[task][0])
        # For each task in the order of the starts: the earliest that it or a later one was ready.
        begun = [task for task in self._times if task is not None]
        self._starts = [self._times[task][0] for task in begun]
        self._first_ready = [*accumulate(map(self._ready, reversed(begun)), min)][::-1]

    @property
    def has_several_workers(self) -> bool:
        return len({span.worker for span in self._spans} - {CALLER}) > 1

    def first_part(self) -> tuple[float, str] | None:
        """When the work on shards or regions began, and which of those they were."""
        task = min(self._parts, key=self._times.__getitem__, default=-1)
        return (self._times[task][0], self._kind(task)[:-1]) if self._parts else None

    def serial(self) -> Iterator[Stretch]:
        events = [(span.start, False, number) for number, span in enumerate(self._spans)]
        events += ((end, True, number) for number, end in self._held.items())
        running, since = set[int](), self.origin
        for time, _, number in sorted(events):
            if time > since and len(running) < 2:
                step = next(iter(running), number)
                cause = self._cause(self._spans[step], time) if running else Cause(_WAITING, "")
                yield Stretch(since, time - since, cause, step)
            running ^= {number}
            since = time

    def _cause(self, span: Span, until: float) -> Cause:
        if why := span.details.get("whole"):
            what = "code generation in one task" if span.category == "codegen" else WHOLE_STAGES
            return Cause(what, why)
        name = span.name if span.task is None else self._tasks[span.task].name
        if span.task in self._parts:
            return self._of_part(span.task, name, until)
        step = name.partition(" ")[0]
        if step in _BY_TASK:
            return Cause(step, _BY_TASK[step])
        if span.category == "split":
            return Cause("splitting", _BY_CATEGORY["split"])
        return Cause(span.name, _BY_CATEGORY.get(span.category, "it is one task"))

    def _of_part(self, task: int | None, name: str, until: float) -> Cause:
        """Why a task on a shard or a region had no company, just before that time."""
        kind, starts = self._kind(task), self._siblings[self._split(task)]
        following = bisect_left(self._starts, until)
        if following < len(self._starts) and self._first_ready[following] < until:
            why = "other tasks were ready, but waited for their worker, data or memory"
            return Cause(f"{kind} that ran alone", why)
        if starts[-1] >= until:
            return Cause(name, f"the {kind} that were left had to wait for it")
        return Cause(name, f"it outlasted the other {kind}" if starts[1:] else "it is the only one")

    def _ready(self, task: int) -> float:
        ends = (self._times[n][1] for n in self._tasks[task].after if n in self._times)
        return max(ends, default=self.origin)

    def _split(self, task: int | None) -> tuple[str, int]:
        return self._parts[task].module, id(self._splits.get(id(self._parts[task])))

    def _kind(self, task: int | None) -> str:
        return kind_of_parts(self._splits.get(id(self._parts[task])))
