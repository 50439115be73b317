"""A built pipeline as a row of passes, each with the adaptors around it.

In that form an edit is an edit of a list. Neighbours that have an adaptor in common are inside one
instance of it, so a module pass between two function passes splits their nest, and the nest closes
again if that pass goes. `arrangement` tells the bridge how to put LLVM's own objects in that order.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, groupby, pairwise
from typing import NamedTuple

from graphpm.passes.tree import Pass, unparse


@dataclass(frozen=True, eq=False)
class BuiltPass:
    """A pass or an adaptor, and where the bridge finds it. See editing.h."""

    item: Pass
    address: str = ""  # Empty for an adaptor that is made from its text.
    children: tuple["BuiltPass", ...] = ()
    implied: bool = False  # The inliner's wrapper makes it, as it runs.

    @property
    def is_wrapper(self) -> bool:
        return any(child.implied for child in self.children) and not self.implied


class Adaptor(NamedTuple):
    built: BuiltPass
    holds: str  # The scope of the passes in it.
    guard: str  # With the guards of those around it.


Identity = tuple[int, str, int]
"""A pass's source, its name, and how many of that name come before it there."""


class Placed(NamedTuple):
    built: BuiltPass
    identity: Identity
    within: tuple[Adaptor, ...]
    guard: str


def row_of(passes: Sequence[Pass], source: int) -> list[Placed]:
    numbers, seen = count(), Counter[str]()

    def build(item: Pass, parent: Pass | None = None, parent_implied: bool = False) -> BuiltPass:
        address = f"{source}.{next(numbers)}"
        walks = bool(parent) and (parent.text, item.text) == ("module", "cgscc")  # type: ignore[union-attr]
        implied = walks or (parent_implied and item.name == "devirt")
        if implied and parent:
            item = replace(item, guard=parent.guard)
        return BuiltPass(
            item, address, tuple(build(c, item, walks) for c in item.children), implied
        )

    def place(built: BuiltPass, within: tuple[Adaptor, ...]) -> Iterator[Placed]:
        # Each `when` has a number, which must differ between sources too.
        parts = (built.item.guard or "").split(",")
        guard = ",".join(f"{p[:-1]}.{source}>" if p[:5] == "when<" else p for p in parts)
        for child in built.children:
            yield from place(child, (*within, Adaptor(built, child.item.scope or "", guard)))
        if not built.children:
            seen[name := built.item.name] += 1
            yield Placed(built, (source, name, seen[name] - 1), within, guard)

    return [one for item in passes for one in place(build(item), ())]


def nests(row: Sequence[Placed], depth: int) -> Iterator[tuple[Adaptor | None, list[Placed]]]:
    """What stands at that depth: each adaptor with its passes, and each pass by itself."""
    for adaptor, group in groupby(row, lambda one: one.within[depth:][:1]):
        if adaptor:
            yield adaptor[0], list(group)
        else:
            yield from ((None, [one]) for one in group)


class _Node(NamedTuple):
    built: BuiltPass
    guard: str
    children: tuple["_Node", ...]

    @property
    def intact(self) -> bool:
        same = tuple(child.built for child in self.children) == self.built.children
        return same and all(child.intact for child in self.children)


def _tree(row: Sequence[Placed], depth: int = 0) -> Iterator[_Node]:
    for adaptor, inside in nests(row, depth):
        if not adaptor:
            yield _Node(inside[0].built, inside[0].guard, ())
            continue
        children = tuple(_tree(inside, depth + 1))
        if not adaptor.built.is_wrapper:
            yield _Node(adaptor.built, adaptor.guard, children)
        elif walks := [n for n, child in enumerate(children) if child.built.implied]:
            # The inliner's wrapper holds just one walk of the SCCs, so each gets a copy of it.
            for start, end in pairwise([0, *walks[1:], len(children)]):
                yield _Node(adaptor.built, adaptor.guard, children[start:end])
        else:
            yield from children


def printed(row: Sequence[Placed], depth: int = 0) -> str:
    def describe(node: _Node) -> Pass:
        return Pass(node.built.item.text, tuple(map(describe, node.children)))

    return unparse([*map(describe, _tree(row, depth))])


def arrangement(row: Sequence[Placed]) -> tuple[str, tuple[tuple[str, str], ...]]:
    """The text and the labels that editing.h describes."""

    def text(node: _Node) -> str:
        built = node.built
        if node.intact and not built.implied:
            return f"built<{built.address}>"
        inside = ",".join(map(text, node.children))
        if built.implied:
            return f"walk({inside})" if built.item.name == "cgscc" else inside
        return f"{f'inliner<{built.address}>' if built.is_wrapper else built.item.text}({inside})"

    def labels(nodes: Sequence[_Node], outer: str) -> Iterator[tuple[str, str]]:
        for node in nodes:
            yield node.built.item.point or "", node.guard.removeprefix(outer).lstrip(",")
            yield from labels(node.children, node.guard)

    tree = list(_tree(row))
    return ",".join(map(text, tree)), tuple(labels(tree, ""))
