"""Expands a pipeline to the passes that LLVM really builds for it.

The result only describes them. Printed passes omit thresholds and options, so a task never
rebuilds a pipeline from this tree: it has LLVM build the original text, and picks by position.
"""

import difflib
import re
from functools import lru_cache

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.target import Target
from graphpm.passes import registry
from graphpm.passes.tree import Pass, leaves, parse

_ADAPTORS = ("module", "cgscc", "function", "loop", "loop-mssa", "devirt", "require")


@lru_cache(maxsize=64)
def expand(text: str, target: Target) -> tuple[Pass, ...]:
    """Targets add passes of their own, so the answer depends on `target`."""
    try:
        passes = tuple(map(_convert, _native.describe(text, target)))
    except _native.LLVMError as problem:
        raise Error(_explain(str(problem), text)) from None
    if any(leaf.item.text.startswith("machine-function") for leaf in leaves(passes)):
        raise Error("machine passes cannot run in an IR pipeline; code generation runs its own")
    return passes


def validate(text: str) -> None:
    """Fails unless some target knows every pass in `text`."""
    try:
        expand(text, Target(_native.host_triple()))
    except Error:
        if not any(_accepts(triple, text) for triple in _native.target_triples()):
            raise


def _accepts(triple: str, text: str) -> bool:
    try:
        expand(text, Target(triple))
    except Error:
        return False
    return True


def _convert(node: _native.PassNode) -> Pass:
    return Pass(node.text, tuple(map(_convert, node.children)), node.scope)


def _explain(problem: str, text: str) -> str:
    unknown = re.search(r"unknown (?:(\w+) pass|pass name|pipeline name) '(.*)'", problem)
    if not unknown:
        return f"invalid pipeline {text!r}: {problem}" if text else problem
    where, item = unknown[1], parse(unknown[2])[0]
    if item.name in ("require", "invalidate") and item.parameters not in registry.analyses():
        return _unknown("analysis", item.parameters, list(registry.analyses()))
    scope = registry.passes().get(item.name)
    if scope and where and scope != where:
        return f"'{item.name}' is a {scope} pass, and stands among {where} passes in {text!r}"
    if scope or item.name in _ADAPTORS:
        return f"invalid pipeline {text!r}: {problem}"
    return _unknown("pass", item.name, [*registry.passes(), *_ADAPTORS])


def _unknown(kind: str, name: str, known: list[str]) -> str:
    nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.5)
    return f"unknown {kind} '{name}'" + (f"; did you mean '{nearest[0]}'?" if nearest else "")
