"""The trace: the one record of a run, which timing, the recorded graph and the report all read.

The fields of `PassRun`, `Change` and `TaskRun` are the keys of the stored format.
"""

import graphlib
import heapq
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, TypeVar

from graphpm.llvm.source import Source, StrPath
from graphpm.serialization import shapes
from graphpm.serialization.files import write_file
from graphpm.serialization.versions import GRAPH, TRACE

if TYPE_CHECKING:
    from networkx import DiGraph

Record = TypeVar("Record", "PassRun", "Change", "TaskRun")

CALLER = "main"
"""In place of a worker's name, for what the calling process does itself."""


@dataclass
class PassRun:
    """What one pass of a pipeline did during one span."""

    index: int
    """The pass's position among the pipeline's passes, as in its id in the graph."""
    name: str
    """The name of the pass."""
    runs: int
    """How many times it ran. A function pass runs once for each function."""
    changes: int
    """How many of those runs changed the IR. Under `detail=True`, the IR is compared around each
    run. Otherwise this goes by what the pass says, as it does for a loop pass in a function of over
    2,000 instructions."""
    seconds: float
    """The time that those runs took, with the analyses that they had computed."""
    computed: dict[str, dict[str, int]]
    """How often each analysis was computed. The outer key says what asked for it: another analysis,
    or `""` for the pass itself."""
    invalidated: dict[str, int]
    """How often the pass invalidated each analysis."""
    skipped: dict[str, int] = field(default_factory=dict)
    """How often the pass was skipped, by the reason."""
    growth: int = 0
    """The number of instructions that it added, less those that it removed. It is measured only
    under `detail=True`."""
    analysis_seconds: dict[str, float] = field(default_factory=dict)
    """The part of `seconds` that went to each analysis. It is measured only under `detail=True`."""
    claims: int = 0
    """How many of its runs said that they do not preserve all analyses. It is by this that analyses
    are invalidated."""


@dataclass
class Change:
    """What one pass did to a function that the run was asked to `follow`."""

    name: str
    """The name of the pass."""
    function: str
    """The name of the function."""
    before: str
    """The function's IR before the pass."""
    after: str
    """The function's IR after the pass, which is empty if the function is gone."""
    index: int | None = None
    """The pass's position, as in its id in the graph. It is `None` in a trace that has none."""


@dataclass
class Span:
    """One step on one worker, such as reading a module or running some passes on a shard."""

    name: str
    """A label for people to read, which may change between releases."""
    category: str
    """The scope of the passes that it ran, or another kind of work, such as `"split"`, `"merge"` or
    `"link"`."""
    module: str
    """The name of the module that it worked on."""
    worker: str
    """The name of the thread or process that ran it."""
    start: float
    """When it started, in seconds. Only the differences between the spans of one trace have a
    meaning."""
    seconds: float = 0.0
    """How long it took by the clock."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further facts about the step, such as its `shard` or whether the `cache` had it.
    docs/formats.md lists the keys."""
    passes: list[PassRun] = field(default_factory=list)
    """What each pass did in this step."""
    functions: dict[str, float] = field(default_factory=dict)
    """The seconds spent on each function. They are measured only under `detail=True`."""
    changes: list[Change] = field(default_factory=list)
    """Each change that it made to a followed function."""
    task: int | None = None
    """The position of its task in `Trace.tasks`, or `None` if it belongs to no task."""
    cpu_seconds: float | None = None
    """Its CPU time, which a busy machine does not stretch. It is `None` in a trace that has no CPU
    times."""


@dataclass
class TaskRun:
    """One task of a run: work that went to one worker as a whole, and is made of spans."""

    name: str
    """A label for people to read, which may change between releases."""
    seconds: float
    """How long it took by the clock."""
    after: list[int]
    """The tasks that it had to wait for, by their positions in `Trace.tasks`."""
    cpu_seconds: float | None = None
    """Its CPU time. It is `None` in a trace that has no CPU times."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further facts about the task, such as the `bytes` that it made. docs/formats.md lists the
    keys."""


def length(step: Span | TaskRun) -> float:
    """The seconds that it would take with a core to itself. An older trace has no CPU times."""
    return step.seconds if step.cpu_seconds is None else step.cpu_seconds


def in_plan_order(spans: Iterable[Span]) -> list[Span]:
    """Each after those that it waited for, whatever the clocks of a cluster's hosts say."""
    return sorted(spans, key=lambda span: (span.task is None, span.task or 0, span.start))


def pass_runs(spans: Iterable[Span]) -> Iterator[PassRun]:
    """A Python module or program analysis is computed in steps of its own, before the pass that
    needs it. Here that pass has their time, as it has that of any other analysis."""
    mapping: defaultdict[tuple[str, str], float] = defaultdict(float)
    for span in in_plan_order(spans):
        if span.category == "analysis" and span.name.startswith("map "):
            mapping[span.module, span.name.removeprefix("map ")] += span.seconds
        for run in span.passes:
            if span.category != "analysis" or span.name not in run.analysis_seconds:
                yield run
                continue
            seconds = span.seconds + mapping.pop((span.module, span.name), 0.0)
            nested = {name: s for name, s in run.analysis_seconds.items() if name != span.name}
            own = {span.name: max(0.0, seconds - sum(nested.values()))}
            yield replace(run, seconds=seconds, analysis_seconds=nested | own)


@dataclass(frozen=True)
class Scaling:
    """What more workers would give a run, if each task took as long on any number of them."""

    work: float
    """The seconds of CPU time, summed over all tasks."""
    critical_path: float
    """The seconds of the longest chain of tasks that wait for one another. No number of workers
    makes the run shorter than this."""
    speed_ups: dict[int, float]
    """The predicted speed-up over one worker, by the number of workers."""


def critical_path(tasks: Sequence[TaskRun]) -> set[int]:
    """The longest chain of tasks that wait for one another."""
    finish: dict[int, float] = {}
    waits = {number: task.after for number, task in enumerate(tasks)}
    for number in graphlib.TopologicalSorter(waits).static_order():
        finish[number] = length(tasks[number]) + max((finish[n] for n in waits[number]), default=0)
    chain, candidates = set(), list(finish)
    while candidates:
        last = max(candidates, key=finish.__getitem__)
        chain.add(last)
        candidates = waits[last]
    return chain


class Trace:
    """The record of a run: what ran on which worker, for how long, and what had to wait for
    what."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        """Every step of the run as a `Span`, module by module."""
        self.tasks: list[TaskRun] = []
        """Every task of the run as a `TaskRun`."""
        self._start = time.monotonic()
        self._file = ""  # That it was read from.
        self._graphs: Callable[[], list[dict[str, Any]]] = list
        """The recorded graph of each pipeline that ran, as node-link data."""
        self._notes: dict[str, str] = {}
        """Why an option had no effect: the "cache", its part for whole "modules", or the "jobs"."""

    def task_graph(self) -> "DiGraph[str]":
        """The graph of the tasks that ran and of their inputs, with the bytes that went along each
        edge. docs/formats.md lists its attributes."""
        from graphpm.serialization.task_graph import task_graph  # It loads networkx.

        return task_graph(self.tasks, self.spans, critical_path(self.tasks))

    def _repr_html_(self) -> str:
        from graphpm.report import notebook

        return notebook.frame(self, "timeline")

    def pass_times(self) -> dict[str, float]:
        """The seconds that each pass took, by its name, summed over all workers. The costliest
        comes first. Code generation is not among them: its time is that of the spans whose
        `category` is `"codegen"`."""
        totals: dict[str, float] = defaultdict(float)
        for run in pass_runs(self.spans):
            totals[run.name] += run.seconds
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    def scaling(self, workers: Iterable[int] = (2, 4, 8, 16, 32, 64, 128, 256)) -> Scaling:
        """Predicts the run's speed-up on each of these numbers of workers, by replaying its
        tasks."""
        work = sum(map(length, self.tasks))
        speed_ups = {count: work / self._replay(count) if work else 1.0 for count in workers}
        return Scaling(
            work, sum(length(self.tasks[n]) for n in critical_path(self.tasks)), speed_ups
        )

    def _replay(self, workers: int) -> float:
        """How long the tasks take if each free worker takes, of those that are ready, the one
        that really started first."""
        starts = {span.task: span.start for span in reversed(self.spans)}
        ranks = [(starts.get(number, 0.0), number) for number in range(len(self.tasks))]
        followers = defaultdict(list)
        for number, task in enumerate(self.tasks):
            for earlier in task.after:
                followers[earlier].append(number)
        unmet = [len(task.after) for task in self.tasks]
        ready = sorted(ranks[number] for number, count in enumerate(unmet) if not count)
        running: list[tuple[float, int]] = []
        now = 0.0
        while ready or running:
            while ready and len(running) < workers:
                _, number = heapq.heappop(ready)
                heapq.heappush(running, (now + length(self.tasks[number]), number))
            now, finished = heapq.heappop(running)
            for follower in followers[finished]:
                unmet[follower] -= 1
                if not unmet[follower]:
                    heapq.heappush(ready, ranks[follower])
        return now

    @classmethod
    def read(cls, path: StrPath) -> "Trace":
        """The trace in a file that `write` or `--trace` has written."""
        source, trace = Source.read(path), cls()
        trace._start = 0.0
        try:
            document = json.loads(source.data)
            about, events = document["otherData"], document["traceEvents"]
            TRACE.check(about, source.name)
            for graph in about["graphs"]:
                GRAPH.check(graph["graph"], source.name)
            trace.tasks = [_known(TaskRun, task) for task in about["tasks"]]
            trace._notes = dict(about.get("notes", ()))
            trace._graphs = list(about["graphs"]).copy
            lanes = {event["tid"]: event["args"]["name"] for event in events if event["ph"] == "M"}
            for event in (event for event in events if event["ph"] == "X"):
                details = event["args"]
                where = details.pop("module"), lanes[event["tid"]]
                passes = [_known(PassRun, run) for run in details.pop("passes", ())]
                changes = [_known(Change, change) for change in details.pop("changes", ())]
                functions, task = details.pop("functions", {}), details.pop("task")
                times = event["ts"] / 1e6, event["dur"] / 1e6
                span = Span(event["name"], event["cat"], *where, *times, details, passes, functions)
                span.changes, span.task = changes, task
                span.cpu_seconds = event["tdur"] / 1e6 if "tdur" in event else None
                trace.spans.append(span)
            trace._validate()
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            raise TRACE.damaged(source.name) from None
        trace._file = source.name
        return trace

    def _validate(self) -> None:
        shapes.require((self.spans, self.tasks), tuple[list[Span], list[TaskRun]])
        shapes.require(self._notes, dict[str, str])
        for graph in self._graphs():
            shapes.require([graph["nodes"], graph["edges"]], list[list[dict[str, Any]]])
        named = [n for task in self.tasks for n in (*task.after, *task.details.get("reads", ()))]
        named += (span.task for span in self.spans if span.task is not None)
        if not set(named) <= set(range(len(self.tasks))):
            raise IndexError("there is no such task")
        critical_path(self.tasks)  # It raises a ValueError if they wait for one another.

    def write(self, path: StrPath) -> None:
        """Writes the trace in Chrome's format, with a lane for each worker. Perfetto and
        `chrome://tracing` open it."""
        workers = sorted({span.worker for span in self.spans}, key=lambda name: (len(name), name))
        lanes = {worker: lane for lane, worker in enumerate(workers)}
        events: list[dict[str, Any]] = [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": lane, "args": {"name": worker}}
            for worker, lane in lanes.items()
        ]
        for span in sorted(self.spans, key=lambda span: span.start):
            details = {"module": span.module, "task": span.task, **span.details}
            inside = {
                "passes": list(map(_stored, span.passes)),
                "functions": span.functions,
                "changes": [
                    {k: v for k, v in vars(one).items() if v is not None} for one in span.changes
                ],
            }
            details |= {key: value for key, value in inside.items() if value}
            events.append(
                {
                    "ph": "X",
                    "name": span.name,
                    "cat": span.category,
                    "pid": 1,
                    "tid": lanes[span.worker],
                    "ts": round((span.start - self._start) * 1e6),
                    "dur": round(span.seconds * 1e6),
                    "args": details,
                }
            )
            if span.cpu_seconds is not None:
                events[-1]["tdur"] = round(span.cpu_seconds * 1e6)
        tasks = [{k: v for k, v in vars(one).items() if v not in (None, {})} for one in self.tasks]
        about = TRACE.header | {"tasks": tasks} | ({"notes": self._notes} if self._notes else {})
        document = {"traceEvents": events, "otherData": about | {"graphs": self._graphs()}}
        write_file(path, json.dumps(document).encode())


def _stored(run: PassRun) -> dict[str, Any]:
    return {key: value for key, value in vars(run).items() if value or key != "claims"}


def _known(kind: type[Record], stored: dict[str, Any]) -> Record:
    """A later release may add keys within a version."""
    return kind(**{one.name: stored[one.name] for one in fields(kind) if one.name in stored})
