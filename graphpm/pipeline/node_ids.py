"""Turns a node's id, such as "53:gvn", into the name and occurrence that an edit stores.

An id holds a pass's position, and edits move passes. So the pass is found in the pipeline that the
id came from, and followed through each later edit. Only LLVM's managers know what an edit matches,
so it is tried with a marker in place of its passes, to see where that lands.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from graphpm.errors import Error
from graphpm.llvm.target import Target
from graphpm.passes.tree import Pass, leaves
from graphpm.pipeline.expansion import expand
from graphpm.pipeline.recipe import Edit, Recipe

_MARKER = "require<pass-instrumentation>"  # It can stand in any scope, and nobody has a use for it.


class NodeId(str):
    """Knows its graph, as the same text may be another pass's id before an edit or elsewhere."""

    edits: tuple[Edit, ...]
    target: Target

    @classmethod
    def of(cls, text: str, recipe: Recipe, target: Target) -> "NodeId":
        node = cls(text)
        node.edits, node.target = recipe.edits, target
        return node


def is_id(name: str) -> bool:
    return bool(re.match("[0-9]+:", name))


def resolve(node: str, recipe: Recipe, host: Target) -> tuple[str, int]:
    """Plain text belongs to the earliest pipeline that has it, starting with the unedited one."""
    number, _, name = node.partition(":")
    versions = [replace(recipe, edits=recipe.edits[:n]) for n in range(len(recipe.edits) + 1)]
    target = host
    if isinstance(node, NodeId) and node.edits == recipe.edits[: len(node.edits)]:
        versions, target = versions[len(node.edits) :], node.target
    index = int(number)
    having = (n for n, one in enumerate(versions) if names(one, target)[index:][:1] == [name])
    if (first := next(having, None)) is None:
        raise Error(
            f"the pipeline has no pass '{node}': {_instead(index, name, versions[0], target)}"
        )
    for later in versions[first + 1 :]:
        if (moved := _moves(later, target).get(index)) is None:
            raise Error(f"an earlier edit has removed '{node}'")
        index = moved
    # An adaptor that starts with this pass may match too, and is counted first.
    starts = _marked(recipe, Edit("before", name, -1, ""), target)
    return name, max(n for n, start in enumerate(starts) if start == index)


def names(recipe: Recipe, target: Target) -> list[str]:
    return [item.name for item in _passes(recipe, target)]


def _instead(index: int, name: str, recipe: Recipe, target: Target) -> str:
    found = names(recipe, target)
    there = f"'{found[index]}' is there" if index < len(found) else f"it has only {len(found)}"
    others = ", ".join(f"{n}:{name}" for n, one in enumerate(found) if one == name)
    return there + (f"; it has {others}" if others else "")


@lru_cache(maxsize=256)  # A chain of edits asks about each earlier one again.
def _moves(recipe: Recipe, target: Target) -> dict[int, int]:
    """The old and the new position of each pass that outlasts the recipe's last edit."""
    edit, earlier = recipe.edits[-1], replace(recipe, edits=recipe.edits[:-1])
    # A plugin's pass leaves its own extension point once an edit names it.
    withdrawn = {one.text for one in earlier.attached if one not in recipe.attached}
    old = [n for n, name in enumerate(names(earlier, target)) if name not in withdrawn]
    earlier = replace(earlier, extensions=recipe.attached, offered=())
    if edit.action == "replace":
        starts, ends = (
            _marked(earlier, edit._replace(action=side), target) for side in ("before", "after")
        )
        removed = {n for span in zip(starts, ends, strict=True) for n in range(*span)}
        old = [index for n, index in enumerate(old) if n not in removed]
    enclosed = edit._replace(text=",".join(filter(None, (_MARKER, edit.text, _MARKER))))
    edited = _passes(replace(earlier, edits=(*earlier.edits, enclosed)), target)
    bounds = _positions(edited)
    added = {n for span in zip(bounds[::2], bounds[1::2], strict=True) for n in range(*span)}
    new = (n for n in range(len(edited) - len(bounds)) if n not in added)
    return dict(zip(old, new, strict=True))


def _marked(recipe: Recipe, edit: Edit, target: Target) -> list[int]:
    """The positions at which the edit would insert."""
    edits = (*recipe.edits, edit._replace(text=_MARKER))
    return _positions(_passes(replace(recipe, edits=edits), target))


def _positions(passes: Sequence[Pass]) -> list[int]:
    """Of the markers, counting only the other passes."""
    found = (n for n, item in enumerate(passes) if item.text == _MARKER)
    return [n - markers for markers, n in enumerate(found)]


def _passes(recipe: Recipe, target: Target) -> list[Pass]:
    return [leaf.item for leaf in leaves(expand(recipe, target))]
