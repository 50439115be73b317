"""Who did what and when, in seconds from the first step of the run."""

import heapq
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from graphpm.graph.placement import kind_of_parts, splits
from graphpm.llvm.names import readable
from graphpm.report.activity import by_task, end_of
from graphpm.serialization.trace import CALLER, Span, Trace, critical_path, length
from graphpm.strategies.fallback import AUDIT_COMPARES
from graphpm.tasks.load.merge import NAME

_LISTED = 5  # Passes and functions a step. The rest would be most of the page's size.
# Details that have views or words of their own.
_ELSEWHERE = ("changed", "hashes", "inlined", "dropped", "renamed", "covers", "parts", "shard")


def in_order(trace: Trace) -> list[Span]:
    return sorted(trace.spans, key=lambda span: span.start)


def describe(trace: Trace) -> dict[str, Any] | None:
    if not trace.spans:
        return None
    spans = in_order(trace)
    origin = spans[0].start
    by_worker: dict[str, list[tuple[float, float, int | None]]] = defaultdict(list)
    for own in by_task(spans):
        first, end = spans[own[0]], max(end_of(spans[number]) for number in own)
        by_worker[first.worker].append((first.start - origin, end - origin, first.task))
    split_of = splits(spans)
    workers = sorted(by_worker, key=lambda name: (name != CALLER, len(name), name))
    lanes = {worker: number for number, worker in enumerate(workers)}
    modules = {name: n for n, name in enumerate(dict.fromkeys(span.module for span in spans))}
    critical = critical_path(trace.tasks)
    return {
        "elapsed": max(map(end_of, spans)) - origin,
        "criticalPath": sum(length(trace.tasks[number]) for number in critical),
        "work": sum(map(length, spans)),
        "hasCpu": any(span.cpu_seconds is not None for span in spans),
        "merge": merge_of(trace),
        "speedUps": list(trace.scaling((2, 4, 8, 16, 64)).speed_ups.items()),
        "modules": list(modules),
        "merged": NAME,
        "lanes": [
            {
                "name": name,
                "tasks": by_worker[name],
                "busy": _covered(by_worker[name]),
                "isWorker": name != CALLER,
            }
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
                "cpu": round(length(span), 6),
                "task": span.task,
                **_extras(span, span.task in critical, split_of.get(id(span))),
            }
            for span in spans
        ],
    }


def merge_of(trace: Trace) -> dict[str, str] | None:
    """Which merge a link took in the end, and why."""
    chosen = [span.details for span in in_order(trace) if "merge" in span.details]
    own = [one for one in chosen if one["why"] != AUDIT_COMPARES] or chosen
    return {key: own[-1][key] for key in ("merge", "why")} if own else None


def _extras(span: Span, critical: bool, split: Span | None) -> dict[str, Any]:
    passes: dict[str, float] = defaultdict(float)
    for run in span.passes:
        passes[run.name] += run.seconds
    extras = {
        "critical": critical,
        "part": "shard" in span.details and f"{kind_of_parts(split)[:-1]} {span.details['shard']}",
        "details": {key: value for key, value in span.details.items() if key not in _ELSEWHERE},
        "passes": _costliest(passes),
        "functions": [(readable(name), s) for name, s in _costliest(span.functions)],
    }
    return {key: value for key, value in extras.items() if value}


def _costliest(seconds: Mapping[str, float]) -> list[tuple[str, float]]:
    return heapq.nlargest(_LISTED, seconds.items(), key=lambda item: item[1])


def _covered(tasks: Sequence[tuple[float, float, int | None]]) -> float:
    """The caller's threads share a lane, so its tasks can overlap."""
    total, reached = 0.0, 0.0
    for start, end, _ in tasks:
        total += max(reached, end) - max(reached, start)
        reached = max(reached, end)
    return total
