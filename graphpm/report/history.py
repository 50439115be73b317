"""Puts the history of each followed function together, from the spans of many tasks.

A step has the function's text `before` and `after` a pass, or the callers that it went `into`, or
neither if it is the end of one that no shard or region has kept.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from graphpm.llvm.names import readable
from graphpm.serialization.trace import Span, Trace
from graphpm.strategies.fallback import AUDIT_COMPARES

Step = dict[str, Any]

_MODULE_WIDE_NUMBER = re.compile(r"[#!]\d+")


def histories(trace: Trace) -> dict[tuple[str, str], list[Step]]:
    """By the function's symbol and its module."""
    by_module = defaultdict[str, list[Span]](list)
    for span in sorted(trace.spans, key=lambda span: span.start):
        by_module[span.module].append(span)
    found = defaultdict[tuple[str, str], list[Step]](list)
    for module, spans in by_module.items():
        real_names: dict[str, str] = {}
        for span in _of_the_output(spans):
            real_names |= span.details.get("renamed", {})
            for function, step in _steps(span):
                found[real_names.get(function, function), module].append(step)
    return {key: _in_order(steps) for key, steps in found.items()}


def _of_the_output(spans: Iterable[Span]) -> list[Span]:
    """Without the work that was done over, and without an audit's second build."""
    kept: list[Span] = []
    reloaded = None  # How many spans there were when the module was last loaded.
    for span in spans:
        details = span.details
        if AUDIT_COMPARES in (details.get("why"), details.get("whole")):
            break
        if "again" in details:
            (*_, split) = (0, *(n for n, one in enumerate(kept) if "shards" in one.details))
            kept[split:] = (s for s in kept[split:] if s.details.get("shard") != details["shard"])
        if "merge" in details or (span.name, span.category) == ("read", "io"):
            reloaded = len(kept)
        elif span.passes and reloaded is not None:
            first = span.passes[0].index
            again = (n for n, s in enumerate(kept) if s.passes and s.passes[-1].index >= first)
            del kept[next(again, reloaded) : reloaded]
            reloaded = None
        kept.append(span)
    return kept


def _steps(span: Span) -> Iterator[tuple[str, Step]]:
    def step(name: str, index: int | None = None, **more: object) -> Step:
        node = {} if index is None else {"index": index, "node": f"{index}:{name}"}
        return {"name": name, "scope": span.category, **node, **more}

    inlined = defaultdict(list)
    for function, caller, name, position, *index in span.details.get("inlined", ()):
        inlined[position].append((function, step(name, *index, into=[readable(caller)])))
    for position, one in enumerate(span.changes):
        yield from inlined[position]
        if _renumbered(one.before) != _renumbered(one.after):
            yield one.function, step(one.name, one.index, before=one.before, after=one.after)
    yield from inlined[len(span.changes)]
    yield from ((function, step(span.name)) for function in span.details.get("dropped", ()))


def _in_order(steps: list[Step]) -> list[Step]:
    """Parts inline their copies of a function whenever they happen to run, even after its owner has
    deleted it. So each inliner gets one step, which follows what was done on the way to it."""
    ordered, inliners = list[Step](), dict[object, Step]()
    for step in steps:
        if "into" in step:
            own = inliners.setdefault((step["name"], step.get("index")), step)
            own["into"] = sorted({*own["into"], *step["into"]})
        elif "after" in step or not (ordered and ordered[-1].get("after") == ""):
            ordered.append(step)
    for step in sorted(inliners.values(), key=lambda step: step.get("index", 0)):
        ordered.insert(_place_of_inlining(step, ordered), step)
    return ordered


def _place_of_inlining(inlining: Step, steps: list[Step]) -> int:
    """A walk of the call graph is done with a callee before it comes to the callers."""
    index, in_walk = inlining.get("index", 0), inlining["scope"] == "cgscc"
    for place, step in enumerate(steps):
        is_later = step.get("index", 0) > index and not (in_walk and step["scope"] == "cgscc")
        if is_later or not (step.get("after") or "into" in step):
            return place
    return len(steps)


def _renumbered(text: str) -> str:
    """Attribute groups and metadata are numbered across the module, so a change to one function
    shows in the text of others. This numbers them within the text."""
    seen: dict[str, int] = {}
    return _MODULE_WIDE_NUMBER.sub(lambda m: f"{m[0][0]}{seen.setdefault(m[0], len(seen))}", text)
