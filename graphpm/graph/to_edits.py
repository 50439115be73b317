"""Turns a graph into the edits that make it of the pipeline that it was drawn from.

The passes are not rebuilt from their nodes, as LLVM does not print all of their settings. So an
untouched graph has no edits, and is its pipeline.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby, takewhile

from graphpm.errors import Error
from graphpm.graph.ordering import Order, Side, in_order, label
from graphpm.graph.reading import Node
from graphpm.llvm.target import Target
from graphpm.passes.tree import Pass
from graphpm.pipeline import expansion
from graphpm.pipeline.editing import Edit, Editor
from graphpm.pipeline.nesting import Placed
from graphpm.pipeline.recipe import Recipe, adapted, parsed
from graphpm.pipeline.text import resolve

_PLAIN = ("function", "loop", "loop-mssa")  # Adaptors that follow from a pass's scope.


def recipe_for(
    nodes: Mapping[Hashable, Node],
    order: Order,
    base: Recipe,
    target: Target,
    *,
    absent: Collection[Hashable] = (),
    undrawn: Collection[str] = (),
) -> Recipe:
    """`absent` nodes only carry an order. The passes that `undrawn` names attach themselves, and
    were not loaded when the graph was drawn."""
    row = [one for one in base.editor(target).row if one.built.item.name not in undrawn]
    origins, positions = _origins(nodes, row)
    base, texts = _new_texts(nodes, origins, base, absent)
    sides = {n: side for n, side in in_order(order, positions).items() if n not in absent}
    anchors = {n for n, side in sides.items() if side == "stays" and n in origins}
    copies = {n: nodes[n] for n in sides if n not in origins and nodes[n].was}
    if not anchors:
        every = [texts.get(n) or origins[n].built.item.text for n in sides]
        recipe = replace(base, text=_from_nothing(every, base), extensions=(), edits=())
        _check_copies(copies, row, recipe.editor(target).row)
        return recipe

    named = {item.name for text in texts.values() for item in parsed(text)}
    if any(one.text in named for one in base.offered):  # That would withdraw it from its point.
        base = replace(base, extensions=base.attached, offered=())
    writer = _Writer(base.editor(target), origins, texts)
    for before, gap, after in _gaps(list(sides), anchors):
        leading = _going_with_earlier(gap, before, after, sides, nodes)
        writer.put(gap[:leading], "after", before)
        writer.put(gap[leading:], "before", after)
    for node in (n for n in sides if n in anchors and n in texts):
        writer.edit("replace", origins[node], texts[node])
    kept = {origins[n].identity for n in sides if n in origins and (n in anchors or n not in texts)}
    writer.remove([one for one in row if one.identity not in kept])
    _check_copies(copies, row, [one for one in writer.row if one.identity not in kept])
    return replace(base, edits=(*base.edits, *writer.edits))


def _check_copies(
    copies: Mapping[Hashable, Node], own: Sequence[Placed], new: Sequence[Placed]
) -> None:
    """A node that was copied, perhaps from another pipeline's graph, is a new pass of its text.
    That must not lose its condition, or a nest that changes what it does."""
    there = set(enumerate(one.built.item.name for one in own))
    for node, copy in copies.items():
        built = [one for one in new if one.built.item.text == copy.piece]
        if not built:
            continue
        needs = {text for text in copy.within if text.partition("<")[0] not in _PLAIN}
        if copy.was in there and copy.piece != "inline":  # One more of its own may go anywhere.
            needs = set()
        if copy.guarded and not any(one.guard for one in built):
            lost = "under a condition"
        elif not any(needs <= {a.built.item.text for a in one.within} for one in built):
            lost = f"inside {'('.join(copy.within)}(...{')' * len(copy.within)}"
        else:
            continue
        raise Error(
            f"node '{label(node)}' was drawn {lost}, and a copy of it would not run so. Put all "
            "of the passes in one Pipeline and edit its graph, which keeps its 'pipeline' attribute"
        )


def _origins(
    nodes: Mapping[Hashable, Node], row: Sequence[Placed]
) -> tuple[dict[Hashable, Placed], dict[Hashable, int]]:
    """Which of LLVM's passes each node is, and the positions that the nodes had."""
    claims = {n: one.was for n, one in nodes.items() if one.was}
    there = set(enumerate(one.built.item.name for one in row))
    drawn = sorted((n for n in claims if nodes[n].drawn), key=claims.__getitem__)
    if all(claims[n] in there for n in drawn):
        # A copy of a node does not take the place of the node itself.
        ranked = sorted(claims, key=lambda n: (label(n) == "{}:{}".format(*claims[n]), label(n)))
        owners = {claims[n][0]: n for n in ranked if claims[n] in there}
        return {n: row[at] for at, n in owners.items()}, {n: at for at, n in owners.items()}
    # Its text does not give its passes: clang tuned them, or it was written without its edits.
    theirs = [(nodes[n].piece, nodes[n].within) for n in drawn]
    ours = [(one.built.item.text, tuple(a.built.item.text for a in one.within)) for one in row]
    blocks = SequenceMatcher(None, theirs, ours, autojunk=False).get_matching_blocks()
    origins = {drawn[a + n]: row[b + n] for a, b, size in blocks for n in range(size)}
    return origins, {n: position for position, n in enumerate(drawn)}


def _new_texts(
    nodes: Mapping[Hashable, Node],
    origins: Mapping[Hashable, Placed],
    base: Recipe,
    absent: Collection[Hashable],
) -> tuple[Recipe, dict[Hashable, str]]:
    """Of the nodes that are new or changed. The recipe then knows their Python passes."""
    texts: dict[Hashable, str] = {}
    for node, one in nodes.items():
        if node in origins and (
            node in absent or one.piece in (None, origins[node].built.item.text)
        ):
            continue
        try:
            if one.piece is None:
                raise Error("the pipeline has no such pass, and the node has no text")
            found, catalog = resolve([one.piece], base.catalog.members)
            texts[node], base = "".join(found), replace(base, catalog=catalog)
            alone = adapted(parsed(texts[node]), catalog) if found else ""
            expansion.validate(replace(base, text=alone, extensions=(), edits=()))
        except Error as problem:
            raise Error(f"node '{label(node)}': {problem}") from None
    return base, texts


def _from_nothing(texts: Sequence[str], base: Recipe) -> str:
    """Neighbours of one scope share an adaptor."""
    steps = [item for text in filter(None, texts) for item in _step(text, base)]
    merged = []
    for (adaptor, shares), group in groupby(steps, lambda step: (step[0].text, step[1])):
        items = [item for item, _ in group]
        inside = tuple(child for item in items for child in item.children)
        merged += [Pass(adaptor, inside)] if shares else items
    return ",".join(map(str, merged))


def _step(text: str, base: Recipe) -> Iterator[tuple[Pass, bool]]:
    """Its passes among module passes, and whether their adaptor was added for that."""
    whole = adapted(parsed(text), base.catalog)
    return ((item, whole != text) for item in parsed(whole))


def _gaps(
    row: Sequence[Hashable], anchors: Collection[Hashable]
) -> Iterator[tuple[Hashable, list[Hashable], Hashable]]:
    """The runs of other nodes, with the anchors on their two sides. None is an end."""
    before, gap = None, list[Hashable]()
    for node in (*row, None):
        if node is None or node in anchors:
            yield before, gap, node
            before, gap = node, []
        else:
            gap.append(node)


def _going_with_earlier(
    gap: Sequence[Hashable],
    before: Hashable,
    after: Hashable,
    sides: Mapping[Hashable, Side],
    nodes: Mapping[Hashable, Node],
) -> int:
    """How many of them go into the nest of the earlier anchor."""
    if before is None or after is None:
        return 0 if before is None else len(gap)

    def stands_by_earlier(node: Hashable) -> bool:
        own = nodes[node].within
        if sides[node] == "stays":
            return own == nodes[before].within or own != nodes[after].within
        return sides[node] == "after"

    return len(list(takewhile(stands_by_earlier, gap)))


class _Writer:
    """Applies each edit as it is made, since that changes the occurrences that the next counts."""

    def __init__(
        self, editor: Editor, origins: Mapping[Hashable, Placed], texts: Mapping[Hashable, str]
    ) -> None:
        self.edits: list[Edit] = []
        self._editor, self._origins, self._texts = editor, origins, texts

    @property
    def row(self) -> Sequence[Placed]:
        return self._editor.row

    def edit(self, action: str, at: Placed, text: str, *, everywhere: bool = False) -> None:
        name, occurrence = self._place(at)
        self.edits.append(Edit(action, name, -1 if everywhere else occurrence, text))
        self._editor.apply(self.edits[-1])

    def put(self, nodes: Sequence[Hashable], side: str, anchor: Hashable) -> None:
        """Each goes right beside the anchor, so the farthest goes first."""
        for node in reversed(nodes) if side == "after" else nodes:
            if node in self._texts:
                self.edit(side, self._origins[anchor], self._texts[node])
            else:
                moved = "{}#{}".format(*self._place(self._origins[node]))
                self.edit(f"move-{side}", self._origins[anchor], moved)

    def remove(self, passes: Sequence[Placed]) -> None:
        doomed = {one.identity for one in passes}
        for one in passes:
            alike = {p.identity for p in self._editor.row if p.identity[1] == one.identity[1]}
            if one.identity in alike:
                self.edit("replace", one, "", everywhere=alike <= doomed)

    def _place(self, one: Placed) -> tuple[str, int]:
        place = self._editor.place_of(one.identity)
        assert place
        return place
