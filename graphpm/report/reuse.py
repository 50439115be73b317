"""What came from the cache, and for each shard or region that did not, why."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphpm.llvm.names import readable
from graphpm.serialization.trace import Span, Trace, length

_NAMED = 40  # Symbols for each kind of change.
OTHER_SETTINGS = "the pipeline, its options or graphpm have changed"
_CHANGES = {
    "settings": OTHER_SETTINGS,
    "edited": "changed",
    "added": "new here",
    "removed": "gone from here",
    "copies": "changed among what it may inline or read from elsewhere",
    "attributes": "with other attributes, among the functions that it calls",
    "lines": "moved in the source, which changes debug info",
}


class Part(NamedTuple):
    """A shard or a region that was looked up. It counts once, however often it is compiled."""

    kind: str
    task: int
    reused: bool
    seconds: float
    spans: list[Span]


def parts(trace: Trace) -> list[Part]:
    steps: defaultdict[int | None, list[Span]] = defaultdict(list)
    for span in trace.spans:
        steps[span.task].append(span)
    found: list[tuple[int, list[Span]]] = []
    latest: dict[tuple[str, str], list[Span]] = {}
    for number, task in enumerate(trace.tasks):
        own = steps[number]
        if any("cache" in span.details and "shard" in span.details for span in own):
            key = own[0].module, task.name
            if key in latest and any("again" in span.details for span in own):
                latest[key] += own
            else:
                latest[key] = [*own]
                found.append((number, latest[key]))
    return [
        Part(
            "region" if trace.tasks[number].name.startswith("region") else "shard",
            number,
            all(span.details.get("cache") != "miss" for span in own),
            sum(map(length, own)),
            own,
        )
        for number, own in found
    ]


def modules(trace: Trace) -> list[Span]:
    """The look-ups of whole modules, and of the whole program."""
    return [s for s in trace.spans if "cache" in s.details and "shard" not in s.details]


def tally(trace: Trace) -> tuple[int, int, str] | None:
    """How many were reused, of how many, and of what. A module whose shards were looked up was a
    miss, and it is they that count."""
    found, whole = parts(trace), modules(trace)
    split = {part.spans[0].module for part in found}
    whole = [span for span in whole if span.module not in split]
    hits = sum(p.reused for p in found) + sum(s.details["cache"] == "hit" for s in whole)
    kinds = sorted({f"{part.kind}s" for part in found} | {"modules" for _ in whole})
    return (hits, len(found) + len(whole), " and ".join(kinds)) if kinds else None


def describe(trace: Trace) -> dict[str, Any]:
    return {
        "tally": tally(trace),
        "off": trace._notes.get("cache"),
        "onlyShards": trace._notes.get("modules"),
        "modules": [(span.module, span.details["cache"] == "hit") for span in modules(trace)],
        "parts": [
            {
                "kind": part.kind,
                "task": part.task,
                "reused": part.reused,
                "seconds": part.seconds,
                "reasons": reasons(part),
            }
            for part in parts(trace)
        ],
    }


def reasons(part: Part) -> list[dict[str, Any]]:
    """Each has its words, the symbols that they are about, and how many more of those there are."""
    details = [span.details for span in part.spans]
    again = [_reason(one["again"], ()) for one in details if "again" in one]
    changed = next((one["changed"] for one in details if "changed" in one), None)
    if part.reused or (again and details[0].get("cache") == "hit" and not changed):
        return again
    if changed is None:
        return [_reason("the cache has no earlier one with these functions", ()), *again]
    found = [_reason(text, changed[key]) for key, text in _CHANGES.items() if key in changed]
    if not found and any(one.get("inputs") for one in details):
        found = [
            _reason("its own symbols are the same, and it takes callees from other shards", ())
        ]
    unknown = "its symbols are the same, so types or metadata have changed, or it was pruned"
    return [*(found or [_reason(unknown, ())]), *again]


def _reason(text: str, symbols: Sequence[str]) -> dict[str, Any]:
    return {
        "text": text,
        "names": [readable(symbol) for symbol in symbols[:_NAMED]],
        "more": max(0, len(symbols) - _NAMED),
    }
