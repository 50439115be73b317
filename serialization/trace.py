"""The trace: the one record of a run, which timing, progress and the recorded graph all read."""

import json
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from graphpm.llvm.source import StrPath
from graphpm.serialization.files import write_file

FORMAT = "graphpm.trace"
VERSION = 1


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


class Trace:
    """Every span of a run, in the order in which their tasks finished."""

    def __init__(self) -> None:
        self.spans: list[Span] = []
        self._start = time.monotonic()

    def pass_times(self) -> dict[str, float]:
        """Seconds by pass name, summed over all workers, the costliest first."""
        totals: dict[str, float] = defaultdict(float)
        for span in self.spans:
            for run in span.passes:
                totals[run.name] += run.seconds
        return dict(sorted(totals.items(), key=lambda item: -item[1]))

    def write(self, path: StrPath) -> None:
        """Writes the Chrome trace format, with a lane for each worker."""
        workers = sorted({span.worker for span in self.spans}, key=lambda name: (len(name), name))
        lanes = {worker: lane for lane, worker in enumerate(workers)}
        events: list[dict[str, Any]] = [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": lane, "args": {"name": worker}}
            for worker, lane in lanes.items()
        ]
        for span in sorted(self.spans, key=lambda span: span.start):
            details = {"module": span.module, **span.details}
            if span.passes:
                details["passes"] = [vars(run) for run in span.passes]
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
        document = {"traceEvents": events, "otherData": {"format": FORMAT, "version": VERSION}}
        write_file(path, json.dumps(document).encode())
