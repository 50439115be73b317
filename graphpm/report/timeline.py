"""Who did what and when, in seconds from the first step of the run."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from graphpm.llvm.names import readable
from graphpm.serialization.trace import CALLER, Span, Trace, critical_path, length
from graphpm.tasks.load.merge import NAME

_LISTED = 5  # Passes and functions a step. The rest would be most of the page's size.
# Details that have views of their own.
_ELSEWHERE = ("changed", "hashes", "inlined", "dropped", "renamed")


def in_order(trace: Trace) -> list[Span]:
    return sorted(trace.spans, key=lambda span: span.start)


def describe(trace: Trace) -> dict[str, Any] | None:
    if not trace.spans:
        return None
    spans = in_order(trace)
    origin = spans[0].start
    by_worker: dict[str, list[Span]] = defaultdict(list)
    for span in spans:
        by_worker[span.worker].append(span)
    workers = sorted(by_worker, key=lambda name: (name != CALLER, len(name), name))
    lanes = {worker: number for number, worker in enumerate(workers)}
    modules = {name: n for n, name in enumerate(dict.fromkeys(span.module for span in spans))}
    critical = critical_path(trace.tasks)
    return {
        "elapsed": max(map(_end, spans)) - origin,
        "criticalPath": sum(length(trace.tasks[number]) for number in critical),
        "work": sum(map(length, spans)),
        "merge": next(
            (
                {k: s.details[k] for k in ("merge", "why")}
                for s in reversed(spans)
                if "merge" in s.details
            ),
            None,
        ),
        "speedUps": list(trace.scaling((2, 4, 8, 16, 64)).speed_ups.items()),
        "modules": list(modules),
        "merged": NAME,
        "lanes": [
            {"name": name, "busy": _covered(by_worker[name]), "isWorker": name != CALLER}
            for name in workers
        ],
        "spans": [
            {
                "name": span.name,
                "category": span.category,
                "module": modules[span.module],
                "lane": lanes[span.worker],
                "start": span.start - origin,
                "seconds": span.seconds,
                "task": span.task,
                **_extras(span, span.task in critical),
            }
            for span in spans
        ],
    }


def _extras(span: Span, critical: bool) -> dict[str, Any]:
    passes: dict[str, float] = defaultdict(float)
    for run in span.passes:
        passes[run.name] += run.seconds
    extras = {
        "critical": critical,
        "details": {key: value for key, value in span.details.items() if key not in _ELSEWHERE},
        "passes": _costliest(passes),
        "functions": [(readable(name), s) for name, s in _costliest(span.functions)],
    }
    return {key: value for key, value in extras.items() if value}


def _costliest(seconds: Mapping[str, float]) -> list[tuple[str, float]]:
    return heapq.nlargest(_LISTED, seconds.items(), key=lambda item: item[1])


def _end(span: Span) -> float:
    return span.start + span.seconds + float(span.details.get("watching", 0))


def _covered(spans: Sequence[Span]) -> float:
    """The caller's threads share a lane, so its spans can overlap."""
    total, reached = 0.0, spans[0].start
    for span in spans:
        end = max(reached, _end(span))
        total += end - max(reached, span.start)
        reached = end
    return total
