"""What the trace says of single functions: their cost, and the changes to those it followed."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from graphpm.llvm.names import plain, readable
from graphpm.serialization.trace import Span, Trace

_LISTED = 5000  # So that the page's size has a bound, however large the program.
_MODULE_WIDE_NUMBER = re.compile(r"[#!]\d+")
_MANGLED = re.compile(r"@_[ZR][\w.$]+")


def costs(trace: Trace) -> dict[str, Any]:
    """Locals of several modules can share a name, so a function is known by its module too."""
    seconds: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0.0, 0.0])
    for span in trace.spans:
        for symbol, time in span.functions.items():
            seconds[symbol, span.module][span.category == "codegen"] += time
    costliest = heapq.nlargest(_LISTED, seconds.items(), key=lambda item: sum(item[1]))
    return {
        "count": len(seconds),
        "costliest": [
            _named(*key) | {"passes": passes, "codegen": codegen}
            for key, (passes, codegen) in costliest
        ],
    }


def changes(trace: Trace) -> dict[str, Any]:
    """Most lines outlive many passes, so each is stored once, and a text is a list of numbers."""
    lines: dict[str, int] = {}
    texts: dict[str, int] = {}
    steps: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for span in sorted(trace.spans, key=lambda span: span.start):
        for function, step in _steps(span):
            for side in step.keys() & {"before", "after"}:
                step[side] = texts.setdefault(step[side], len(texts))
            own = steps[function, span.module]
            if "into" in step and own and "into" in own[-1] and own[-1]["name"] == step["name"]:
                own[-1]["into"] = [*dict.fromkeys(own[-1]["into"] + step["into"])]
            elif len(step) > 1 or not (own and own[-1].get("after") == texts.get("", -1)):
                own.append(step | {"scope": span.category})
    numbered = [[lines.setdefault(line, len(lines)) for line in _lines(text)] for text in texts]
    mangled = sorted({symbol for line in lines for symbol in _MANGLED.findall(line)})
    return {
        "demangled": [(symbol, readable(symbol[1:])) for symbol in mangled],
        "lines": list(lines),
        "texts": numbered,
        "functions": [_named(*key) | {"steps": own} for key, own in steps.items()],
    }


def _steps(span: Span) -> Iterator[tuple[str, dict[str, Any]]]:
    """A step has a diff, or the callers that the function went `into`, or neither if it is the end
    of one that no shard kept."""
    inlined = defaultdict(list)
    for function, caller, name, position in span.details.get("inlined", ()):
        inlined[position].append((function, {"name": name, "into": [readable(caller)]}))
    for position, one in enumerate(span.changes):
        yield from inlined[position]
        if _renumbered(one.before) != _renumbered(one.after):
            yield one.function, {"name": one.name, "before": one.before, "after": one.after}
    yield from inlined[len(span.changes)]
    yield from ((function, {"name": span.name}) for function in span.details.get("dropped", ()))


def _renumbered(text: str) -> str:
    """Attribute groups and metadata are numbered across the module, so a change to one function
    shows in the text of others. This numbers them within the text."""
    seen: dict[str, int] = {}
    return _MODULE_WIDE_NUMBER.sub(lambda m: f"{m[0][0]}{seen.setdefault(m[0], len(seen))}", text)


def _named(symbol: str, module: str) -> dict[str, Any]:
    name, symbol = readable(symbol), plain(symbol)
    return {"name": name, "module": module} | ({} if name == symbol else {"symbol": symbol})


def _lines(text: str) -> list[str]:
    return plain(text).strip("\n").split("\n") if text else []
