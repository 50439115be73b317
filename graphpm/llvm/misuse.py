"""Says what is wrong with the arguments of a call into the bridge, in the words of `ir.pyi`."""

import ast
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from graphpm.errors import Error


class WrongArguments(Error, TypeError):
    """Of the wrong kind or number."""


def explain(
    problem: TypeError, name: str, given: Sequence[object], named: Mapping[str, object]
) -> None:
    """Raises in place of nanobind's own complaint, and lets any other be."""
    if "incompatible function arguments" not in str(problem):
        return
    owner, _, member = name.rpartition(".")
    declared = _declaration(owner, member)
    static = isinstance(declared, ast.FunctionDef) and "staticmethod" in ast.unparse(declared)
    shown = [*map(_brief, given[not static :]), *(f"{k}={_brief(v)}" for k, v in named.items())]
    if isinstance(declared, ast.FunctionDef):
        takes = ast.unparse(declared.args).removeprefix("self").removeprefix(", ")
    else:
        takes = ast.unparse(declared.annotation) if declared else ""
    who = name if owner else "this analysis"
    wanted = f"takes ({takes}), and not" if declared else "cannot take"
    raise WrongArguments(f"{who} {wanted} ({', '.join(shown)})".replace(": _", ": ")) from None


@cache
def _declaration(owner: str, member: str) -> ast.FunctionDef | ast.AnnAssign | None:
    """A property's setter comes after its getter."""
    found: ast.FunctionDef | ast.AnnAssign | None = None
    for kind in _interface().body:
        for item in kind.body if isinstance(kind, ast.ClassDef) and kind.name == owner else ():
            if isinstance(item, ast.FunctionDef) and item.name == member:
                found = item
            if isinstance(item, ast.AnnAssign) and ast.unparse(item.target) == member:
                found = item
    return found


@cache
def _interface() -> ast.Module:
    return ast.parse((Path(__file__).parent.parent / "ir.pyi").read_text())


def _brief(value: object) -> str:
    return repr(value) if len(repr(value)) < 60 else f"a {type(value).__name__}"
