"""Tells the user when a long link has gained little from the other cores, and why."""

from collections import defaultdict

from graphpm.plan.scheduling.built_in import SERIAL
from graphpm.serialization.trace import Trace, critical_path, length

_LONG = 10  # Seconds on the critical path.
_MOSTLY = 0.7  # Its share of all the work.


def note(trace: Trace) -> str:
    """One line, or nothing. A busy machine and `-j1` do not count, as they are no property of the
    link."""
    work = sum(map(length, trace.tasks))
    serial = critical_path(trace.tasks) if work >= _LONG else set()
    seconds = sum(length(trace.tasks[number]) for number in serial)
    if seconds < max(_LONG, _MOSTLY * work):
        return ""
    reasons = defaultdict[str, float](float)
    for span in (span for span in trace.spans if span.task in serial):
        if "shard" in span.details:
            reasons["one part is much larger than the rest"] += length(span)
        elif reason := span.details.get("whole"):
            reasons[reason] += length(span)
    why = max(reasons, key=reasons.__getitem__, default="")
    if not why or why == SERIAL.reason:
        return ""
    return f"{seconds:.0f} s of this link's {work:.0f} s of work ran on one core, because {why}"
