"""What came from the cache, and for each shard or region that did not, why."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from graphpm.llvm.names import readable
from graphpm.serialization.trace import Span, Trace, length

_NAMED = 40  # Symbols for each kind of change.
_OF_OWN_SYMBOLS = ("edited", "added", "removed")
_OF_ROUNDS = ("look-up ", "map ", "python-passes ")  # The tasks of `strategies/python_rounds.py`.
OTHER_SETTINGS = "the pipeline, its options or graphpm have changed"
_CHANGES = {
    "settings": OTHER_SETTINGS,
    "edited": "changed",
    "added": "new here",
    "removed": "gone from here",
    "copies": "changed among what it may inline or read from elsewhere",
    "attributes": "with other attributes, among its functions and their callees",
    "lines": "moved in the source, which changes debug info",
    "context": "it names or imports other symbols than before",
    "moved": "it was cut differently, so symbols have moved between it and others",
}


class Part(NamedTuple):
    """A shard or a region that was looked up. It counts once, however often it is compiled."""

    kind: str
    task: int
    reused: bool
    seconds: float
    spans: list[Span]
    changed: dict[str, list[str]] | None  # None if there was no earlier one to compare it with.


class _Moves:
    """Tells the symbols that have only gone from one part to another from those that an edit has
    added, removed or changed. It goes by the hashes that `cache/misses.py` leaves in the trace."""

    def __init__(self, trace: Trace) -> None:
        self._old = defaultdict[tuple[str, str], set[int]](set)
        self._new = defaultdict[tuple[str, str], set[int]](set)
        for span in trace.spans:
            for name, (old, new) in span.details.get("hashes", {}).items():
                self._old[span.module, name].update(old)
                self._new[span.module, name].update(new)

    def changes(self, spans: Iterable[Span]) -> dict[str, list[str]] | None:
        span = next((one for one in spans if one.details.keys() & {"changed", "hashes"}), None)
        if not span:
            return None
        given, hashes = span.details.get("changed"), span.details.get("hashes", {})
        found: dict[str, list[str]] = {}
        for kind, names in ({"added": [*hashes]} if given is None else given).items():
            found |= {} if names else {kind: []}
            for name in names:
                may_move = name in hashes and kind in _OF_OWN_SYMBOLS
                real = self._kind((span.module, name), *hashes[name]) if may_move else kind
                found.setdefault(real, []).append(name)
        if given is None and found.keys() <= {"added"}:
            return None
        # The strings of an edited function have no hashes, and it may be that none was edited.
        for kind in ("added", "removed") if hashes and "edited" not in found else ():
            if names := [name for name in found.pop(kind, ()) if name in hashes]:
                found[kind] = names
        return found | ({"moved": []} if "moved" in found else {})

    def _kind(self, key: tuple[str, str], old: list[int], new: list[int]) -> str:
        gone, come = self._old[key] - self._new[key], self._new[key] - self._old[key]
        if come.intersection(new):
            return "edited" if gone else "added"
        return "removed" if gone.intersection(old) and not come else "moved"


def parts(trace: Trace) -> list[Part]:
    steps: defaultdict[int | None, list[Span]] = defaultdict(list)
    for span in trace.spans:
        steps[span.task].append(span)
    found: list[tuple[int, list[Span]]] = []
    latest: dict[tuple[str, str], list[Span]] = {}
    for number, task in enumerate(trace.tasks):
        own = steps[number]
        looked_up = any("cache" in span.details and "shard" in span.details for span in own)
        if looked_up and not task.name.startswith(_OF_ROUNDS):
            key = own[0].module, task.name
            if key in latest and any("again" in span.details for span in own):
                latest[key] += own
            else:
                latest[key] = [*own]
                found.append((number, latest[key]))
    moves = _Moves(trace)
    return [
        Part(
            "region" if trace.tasks[number].name.startswith("region ") else "shard",
            number,
            all(span.details.get("cache") != "miss" for span in own),
            sum(map(length, own)),
            own,
            moves.changes(own),
        )
        for number, own in found
    ]


def python_rounds(trace: Trace) -> list[dict[str, Any]]:
    """In a link by regions, each round of Python passes or of a program analysis: how many of its
    parts came from the cache, how many it ran on, and the input files among those."""
    found: list[dict[str, Any]] = []
    for span in sorted(trace.spans, key=lambda span: span.task or 0):
        task, details = trace.tasks[span.task or 0], span.details
        if "python" in details:
            about = {"names": details["python"], "on": details["parts"]}
            found.append(about | {"reused": set(), "ran": set(), "files": {}})
        elif found and "shard" in details and task.name.startswith(_OF_ROUNDS[1:]):
            found[-1]["ran"].add(details["shard"])
            found[-1]["files"] |= dict(task.details.get("inputs", ()))
        elif found and details.get("cache") == "hit" and task.name.startswith(_OF_ROUNDS[0]):
            found[-1]["reused"].add(details["shard"])
    return [
        one
        | {"reused": len(one["reused"]), "ran": len(one["ran"]), "files": [*one["files"]][:_NAMED]}
        for one in found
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
        "rounds": python_rounds(trace),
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
    if any(one.get("after_inlining") == "hit" for one in details):
        again.append(
            _reason("after the inliner it was the same as before, so its code is reused", ())
        )
    changed = part.changed
    if part.reused or (again and details[0].get("cache") == "hit" and not changed):
        return again
    if region := next((one for one in details if "of_region" in one), None):
        return [_reason(f"this much of region {region['shard']} is new after the inliner", ())]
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
