"""The trace: the one record of a run, which timing, the recorded graph and the report all read.

The fields of `PassRun`, `Change` and `TaskRun` are the keys of the stored format.
"""

import graphlib
import heapq
import json
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, TypeVar

from graphpm.frozen import frozen
from graphpm.llvm.source import Source, StrPath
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

    index: int  # Its place among the pipeline's passes, as in the graph.
    name: str
    runs: int
    changes: int
    seconds: float
    computed: dict[str, dict[str, int]]  # By what asked: "" for the pass, or an analysis.
    invalidated: dict[str, int]
    skipped: dict[str, int] = field(default_factory=dict)  # By the reason.
    growth: int = 0  # In instructions. This and the next are known only in a detailed run.
    analysis_seconds: dict[str, float] = field(default_factory=dict)  # Part of `seconds`.


@dataclass
class Change:
    """What one pass did to a function that the run was asked to follow."""

    name: str  # The pass's.
    function: str
    before: str
    after: str  # Empty if the function is gone.


@dataclass
class Span:
    """One step on one worker. Times are seconds on the machine's monotonic clock."""

    name: str
    category: str
    module: str
    worker: str
    start: float
    seconds: float = 0.0
    details: dict[str, Any] = field(default_factory=dict)
    passes: list[PassRun] = field(default_factory=list)
    functions: dict[str, float] = field(default_factory=dict)  # Seconds, in a detailed run.
    changes: list[Change] = field(default_factory=list)
    task: int | None = None  # Its task's place in the trace.
    cpu_seconds: float | None = None  # A busy machine stretches `seconds`, and not this.


@dataclass
class TaskRun:
    name: str
    seconds: float
    after: list[int]  # The tasks that it had to wait for, by their places in the trace.
    cpu_seconds: float | None = None
    details: dict[str, Any] = field(default_factory=dict)


def length(step: Span | TaskRun) -> float:
    """The seconds that it would take with a core to itself. An older trace has no CPU times."""
    return step.seconds if step.cpu_seconds is None else step.cpu_seconds


@frozen
class Scaling:
    """What a run's tasks would allow, if each took as long on any number of workers."""

    work: float
    """Seconds of CPU time, summed over all tasks."""
    critical_path: float
    """The seconds of the longest chain of tasks."""
    speed_ups: dict[int, float]
    """Predicted, over one worker, by the number of workers."""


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
    """Every span of a run, module by module, and the tasks that they were part of."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self.tasks: list[TaskRun] = []
        self._start = time.monotonic()
        self._graphs: Callable[[], list[dict[str, Any]]] = list
        """The recorded graph of each pipeline that ran, as node-link data."""
        self._notes: dict[str, str] = {}
        """Why an option had no effect: the "cache", its part for whole "modules", or the "jobs"."""

    def task_graph(self) -> "DiGraph[str]":
        """The graph that really ran: tasks and their inputs, and the bytes on each edge."""
        from graphpm.serialization.task_graph import task_graph  # It loads networkx.

        return task_graph(self.tasks, self.spans, critical_path(self.tasks))

    def _repr_html_(self) -> str:
        from graphpm.report import notebook

        return notebook.frame(self, "timeline")

    def pass_times(self) -> dict[str, float]:
        """Seconds by pass name, summed over all workers, the costliest first."""
        totals: dict[str, float] = defaultdict(float)
        for span in self.spans:
            for run in span.passes:
                totals[run.name] += run.seconds
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    def scaling(self, workers: Iterable[int] = (2, 4, 8, 16, 32, 64, 128, 256)) -> Scaling:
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
        except (ValueError, KeyError, TypeError):
            raise TRACE.damaged(source.name) from None
        return trace

    def write(self, path: StrPath) -> None:
        """Writes the Chrome trace format, with a lane for each worker."""
        workers = sorted({span.worker for span in self.spans}, key=lambda name: (len(name), name))
        lanes = {worker: lane for lane, worker in enumerate(workers)}
        events: list[dict[str, Any]] = [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": lane, "args": {"name": worker}}
            for worker, lane in lanes.items()
        ]
        for span in sorted(self.spans, key=lambda span: span.start):
            details = {"module": span.module, "task": span.task, **span.details}
            inside = {
                "passes": list(map(vars, span.passes)),
                "functions": span.functions,
                "changes": list(map(vars, span.changes)),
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


def _known(kind: type[Record], stored: dict[str, Any]) -> Record:
    """A later release may add keys within a version."""
    return kind(**{one.name: stored[one.name] for one in fields(kind) if one.name in stored})
