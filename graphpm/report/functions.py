"""What the trace says of single functions: their cost, and the changes to those it followed."""

import heapq
import re
from collections import defaultdict
from typing import Any

from graphpm.llvm import _native
from graphpm.serialization.trace import Trace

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
        for change in span.changes:
            if _renumbered(change.before) == _renumbered(change.after):
                continue
            before, after = (texts.setdefault(t, len(texts)) for t in (change.before, change.after))
            steps[change.function, span.module].append(
                {"name": change.name, "scope": span.category, "before": before, "after": after}
            )
    numbered = [[lines.setdefault(line, len(lines)) for line in _lines(text)] for text in texts]
    mangled = sorted({symbol for line in lines for symbol in _MANGLED.findall(line)})
    return {
        "demangled": [(symbol, _native.demangle(symbol[1:])) for symbol in mangled],
        "lines": list(lines),
        "texts": numbered,
        "functions": [_named(*key) | {"steps": own} for key, own in steps.items()],
    }


def _renumbered(text: str) -> str:
    """Attribute groups and metadata are numbered across the module, so a change to one function
    shows in the text of others. This numbers them within the text."""
    seen: dict[str, int] = {}
    return _MODULE_WIDE_NUMBER.sub(lambda m: f"{m[0][0]}{seen.setdefault(m[0], len(seen))}", text)


def _named(symbol: str, module: str) -> dict[str, Any]:
    name = _native.demangle(symbol)
    return {"name": name, "module": module} | ({} if name == symbol else {"symbol": symbol})


def _lines(text: str) -> list[str]:
    return text.strip("\n").split("\n") if text else []
