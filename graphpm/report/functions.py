"""What the trace says of single functions: their cost, and the changes to those it followed."""

import heapq
import re
from collections import defaultdict
from typing import Any

from graphpm.llvm.names import plain, readable
from graphpm.report.history import histories
from graphpm.serialization.trace import Trace
from graphpm.tasks.load.merge import NAME

_LISTED = 5000  # So that the page's size has a bound, however large the program.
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
    functions = []
    for key, steps in histories(trace).items():
        for step in steps:
            for side in sorted(step.keys() & {"before", "after"}):
                step[side] = texts.setdefault(step[side], len(texts))
        functions.append(_named(*key) | {"steps": steps, "merged": key[1] == NAME})
    numbered = [[lines.setdefault(line, len(lines)) for line in _lines(text)] for text in texts]
    mangled = sorted({symbol for line in lines for symbol in _MANGLED.findall(line)})
    return {
        "demangled": [(symbol, readable(symbol[1:])) for symbol in mangled],
        "lines": list(lines),
        "texts": numbered,
        "functions": functions,
    }


def _named(symbol: str, module: str) -> dict[str, Any]:
    name, symbol = readable(symbol), plain(symbol)
    return {"name": name, "module": module} | ({} if name == symbol else {"symbol": symbol})


def _lines(text: str) -> list[str]:
    return plain(text).strip("\n").split("\n") if text else []
