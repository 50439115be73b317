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

# Each with the narrowest scope that it can stand in.
ADAPTORS = {
    "module": "module",
    "cgscc": "module",
    "devirt": "cgscc",
    "function": "module",
    "loop": "function",
    "loop-mssa": "function",
    "require": "module",
    "fixpoint": "function",
    "only": "function",
    "when": "module",
}


@cache
def entries(kind: str) -> tuple[tuple[str, str, str], ...]:
    """The name, scope and parameters of all "passes" or "analyses"."""
    found = []
    scope = None
    for line in _native.pass_registry().splitlines():
        if not line.startswith(" "):
            scope = _SCOPES.get(line.split()[0]) if f" {kind}" in line else None
        elif scope:
            name, _, parameters = line.strip().partition("<")
            found.append((name, scope, parameters.removesuffix(">")))
    return tuple(found)


@cache
def _registered(kind: str) -> dict[str, str]:
    """Scopes by name. A name that several scopes share gets the innermost."""
    return {name: scope for name, scope, _ in entries(kind)}


def passes() -> dict[str, str]:
    return _registered("passes")


def analyses() -> dict[str, str]:
    return _registered("analyses")
