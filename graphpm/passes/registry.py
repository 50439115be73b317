"""The names of the installed LLVM's passes and analyses."""

from functools import cache

from graphpm.llvm import _native

_SCOPES = {
    "Module": "module",
    "CGSCC": "cgscc",
    "Function": "function",
    "LoopNest": "loop",
    "Loop": "loop",
}


@cache
def _registered(kind: str) -> dict[str, str]:
    """Scopes by name. A name that several scopes share gets the innermost."""
    found: dict[str, str] = {}
    scope = None
    for line in _native.pass_registry().splitlines():
        if not line.startswith(" "):
            scope = _SCOPES.get(line.split()[0]) if f" {kind}" in line else None
        elif scope:
            found[line.strip().partition("<")[0]] = scope
    return found


def passes() -> dict[str, str]:
    return _registered("passes")


def analyses() -> dict[str, str]:
    return _registered("analyses")
