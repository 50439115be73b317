"""Turns a node's id, such as "53:gvn", into the name and occurrence that an edit stores.

An id holds a pass's position, and edits move passes. So the pass is found in the pipeline that the
id came from, and then looked for among the passes as they are now.
"""

import re
from dataclasses import replace

from graphpm.errors import Error
from graphpm.llvm.target import Target
from graphpm.passes.tree import leaves
from graphpm.pipeline.editing import Edit
from graphpm.pipeline.expansion import expand
from graphpm.pipeline.recipe import Recipe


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
    first = next((one for one in versions if names(one, target)[index:][:1] == [name]), None)
    if not first:
        raise Error(
            f"the pipeline has no pass '{node}': {_instead(index, name, versions[0], target)}"
        )
    if not (place := recipe.editor(target).place_of(first.editor(target).row[index].identity)):
        raise Error(f"an earlier edit has removed or replaced '{node}'")
    return place


def names(recipe: Recipe, target: Target) -> list[str]:
    return [leaf.item.name for leaf in leaves(expand(recipe, target))]


def _instead(index: int, name: str, recipe: Recipe, target: Target) -> str:
    found = names(recipe, target)
    there = f"'{found[index]}' is there" if index < len(found) else f"it has only {len(found)}"
    others = ", ".join(f"{n}:{name}" for n, one in enumerate(found) if one == name)
    return there + (f"; it has {others}" if others else "")
