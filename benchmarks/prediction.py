"""Predicts a link's time on more cores, by one method for graphpm and for lld's ThinLTO.

The link runs on one core, and writes its own trace. Its tasks are then replayed on N workers at the
times that they took. Whatever is in no task counts as serial, and so does the time to link an empty
program, which stands for the start-up that no trace has.
"""

import json
from dataclasses import dataclass
from pathlib import Path

from graphpm.serialization.trace import TaskRun, Trace

_BACK_END = "Run ThinLTO backend thread (in-process)"


@dataclass(frozen=True)
class Model:
    trace: Trace
    serial: float

    def seconds(self, cores: int) -> float:
        scaling = self.trace.scaling([cores])
        return self.serial + scaling.work / scaling.speed_ups[cores]


def of_graphpm(path: Path, start_up: float) -> Model:
    """From what `--trace` has written."""
    trace = Trace.read(path)
    extent = max(s.start + s.seconds for s in trace.spans) - min(s.start for s in trace.spans)
    between = extent - sum(span.seconds for span in trace.spans)
    return Model(trace, start_up + max(0, between))


def of_thin_lto(path: Path, start_up: float) -> Model:
    """From what lld's `--time-trace` has written. On several cores lld starts the largest modules
    first, so here the longest go first."""
    events = [one for one in json.loads(path.read_text())["traceEvents"] if one["ph"] == "X"]
    whole = max(one["dur"] for one in events if one["name"] == "ExecuteLinker") / 1e6
    modules = [one["dur"] / 1e6 for one in events if one["name"] == _BACK_END]
    trace = Trace()
    trace.tasks = [TaskRun("lld", whole - sum(modules), [])]
    trace.tasks += (TaskRun("module", seconds, [0]) for seconds in sorted(modules, reverse=True))
    return Model(trace, start_up)
