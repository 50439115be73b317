"""What an edit does: which passes it matches, and how new ones are nested.

A pass goes into the innermost of its neighbour's adaptors that can hold it. Those further in are
split around it.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.passes import facts
from graphpm.passes.tree import Pass, parse, unparse
from graphpm.pipeline.nesting import Adaptor, BuiltPass, Identity, Placed, nests, printed, row_of

MOVES = ("move-before", "move-after")
CHANGES = ("at", "without", "replace", "before", "after", *MOVES)  # As a pipeline's text has them.
_SCOPES = ("module", "cgscc", "function", "loop")
_AROUND = {"cgscc": "cgscc({})", "function": "function({})", "loop": "function(loop-mssa({}))"}
_Chain = tuple[Adaptor, ...]


class Edit(NamedTuple):
    action: str  # "before", "after", "replace", or one of MOVES.
    name: str  # Of a pass or an adaptor, or its whole text.
    occurrence: int  # Counted from zero; negative for all.
    text: str  # The new passes. For a move, the pass to move, as in "licm#1".

    @property
    def passes(self) -> str:
        return "" if self.action in MOVES else self.text


class Unmatched(Error):
    """The pipeline lacks what an edit names."""


class _Match(NamedTuple):
    start: int
    end: int
    within: _Chain
    guard: str


class Editor:
    """`describe` gives the passes that LLVM builds from a text, or raises `LLVMError`."""

    def __init__(self, passes: Sequence[Pass], describe: Callable[[str], Sequence[Pass]]) -> None:
        self.row = row_of(passes, 0)
        self.spares: list[str] = []
        self._describe = describe

    def place_of(self, identity: Identity) -> tuple[str, int] | None:
        """The name and occurrence that match that pass now."""
        alike = [one.identity for one in self.row if one.built.item.name == identity[1]]
        return (identity[1], alike.index(identity)) if identity in alike else None

    def apply(self, edit: Edit) -> None:
        if edit.action in MOVES:
            return self._move(edit)
        # From the end, so that the positions of the others hold.
        matches = self._matching(edit.name, edit.occurrence, nested=edit.action != "replace")
        at_end = edit.action == "after"
        for match in sorted(matches, key=lambda m: (m.end, m.start) if at_end else m[:1])[::-1]:
            start = match.end if at_end else match.start
            end = match.end if edit.action == "replace" else start
            try:
                self.row[start:end] = self._new(parse(edit.text), match)
            except _native.LLVMError as problem:
                raise _native.LLVMError(f"at {edit.name}: {problem}") from None

    def _matching(self, name: str, occurrence: int, *, nested: bool = True) -> list[_Match]:
        def find(row: Sequence[Placed], depth: int, start: int) -> Iterator[_Match]:
            for adaptor, inside in nests(row, depth):
                own = adaptor or inside[0]
                matches = name in _names(own.built, inside[0].within[:depth])
                if matches or ("(" in name and name == printed(inside, depth)):
                    yield _Match(start, start + len(inside), inside[0].within[:depth], own.guard)
                if adaptor and (nested or occurrence >= 0 or not matches):
                    yield from find(inside, depth + 1, start)
                start += len(inside)

        found = list(find(self.row, 0, 0))
        if len(found) <= max(occurrence, 0):
            how_many = f"only {len(found)} of" if found else "no"
            raise Unmatched(f"it has {how_many} '{name}' to edit")
        return found if occurrence < 0 else [found[occurrence]]

    def _new(self, passes: Sequence[Pass], beside: _Match) -> list[Placed]:
        """Together if they all fit where the neighbour is, and otherwise each where it fits."""
        if not passes:
            return []
        if len(passes) > 1:
            try:
                if together := self._built(passes, beside.within, beside.guard):
                    return together
            except _native.LLVMError:
                pass
            return [one for item in passes for one in self._new([item], beside)]
        *inner, top = _outwards(beside.within)
        for within in inner:
            try:
                if found := self._built(passes, within, beside.guard):
                    return found
            except _native.LLVMError:
                continue
        return self._built(passes, top, beside.guard)

    def _built(self, passes: Sequence[Pass], within: _Chain, guard: str) -> list[Placed]:
        """Empty if they could be built there, and could not run."""
        scope = within[-1].holds if within else "module"
        if scope != "loop":  # LLVM would give them an adaptor without MemorySSA.
            passes = [*map(_with_memory_ssa, passes)]
        elif not all(_suits(item, within[-1]) for item in passes):
            return []
        text = _AROUND.get(scope, "{}").format(unparse(passes))
        row = row_of(self._describe(text), len(self.spares) + 1)
        self.spares.append(text)
        outer = _AROUND.get(scope, "").count("(")
        return [_put(one, within, one.within[outer:], guard) for one in row]

    def _move(self, edit: Edit) -> None:
        name, _, number = edit.text.rpartition("#")
        (source,), (target,) = self._matching(name, int(number)), self._matching(*edit[1:3])
        if source.within != self.row[source.start].within or source == target:
            raise Unmatched(f"'{name}' cannot be moved there")
        moved = self.row[source.start]
        place = target.end if edit.action == "move-after" else target.start
        self.row.insert(place, _moved(moved, target))
        del self.row[source.start + (place <= source.start)]


def _names(built: BuiltPass, within: _Chain) -> tuple[str, ...]:
    """A wrapper that has nothing but its walk of the SCCs goes by the name of that."""
    if built.is_wrapper:
        return ("cgscc",) if len(built.children) == 1 else ()
    if built.implied and (built.item.name != "cgscc" or len(within[-1].built.children) == 1):
        return ()
    return built.item.name, built.item.text


def _outwards(within: _Chain) -> Iterator[_Chain]:
    """The places for a neighbour, innermost first. A wrapper has just one walk of the SCCs, so it
    is split where that is."""
    for depth in range(len(within), -1, -1):
        if depth == len(within) or not within[depth].built.implied:
            yield within[:depth]


def _with_memory_ssa(item: Pass) -> Pass:
    needs = item.name in facts.NEED_MEMORY_SSA
    return Pass("function", (Pass("loop-mssa", (item,)),)) if needs else item


def _suits(item: Pass, loops: Adaptor) -> bool:
    has_memory_ssa = loops.built.item.name == "loop-mssa"
    return item.name not in (facts.DROP_MEMORY_SSA if has_memory_ssa else facts.NEED_MEMORY_SSA)


def _put(one: Placed, within: _Chain, own: _Chain, guard: str) -> Placed:
    """It runs under the conditions of its neighbour, and then its own."""

    def both(inner: str) -> str:
        return ",".join(filter(None, (guard, inner)))

    own = tuple(adaptor._replace(guard=both(adaptor.guard)) for adaptor in own)
    return one._replace(within=(*within, *own), guard=both(one.guard))


def _moved(one: Placed, beside: _Match) -> Placed:
    item, own = one.built.item, [adaptor._replace(guard="") for adaptor in one.within]
    one, scope = one._replace(guard=""), item.scope or "module"
    wrapper = [adaptor for adaptor in own if adaptor.built.is_wrapper or adaptor.built.implied]
    if item.name == "inline" and wrapper and not any(a.built.implied for a in beside.within):
        return _put(one, (), tuple(wrapper), beside.guard)  # That has its thresholds.
    for within in _outwards(beside.within):
        holds = within[-1].holds if within else "module"
        fits = _SCOPES.index(holds) <= _SCOPES.index(scope)
        if fits and (holds != "loop" or _suits(item, within[-1])):
            break
    needed = {"cgscc": ["cgscc"], "function": ["function"], "loop": ["function", "loop"]}
    levels = [s for s in needed.get(scope, ()) if _SCOPES.index(s) > _SCOPES.index(holds)]
    texts = [own[-1].built.item.text if level == "loop" else level for level in levels]
    fresh = tuple(Adaptor(BuiltPass(Pass(t)), s, "") for t, s in zip(texts, levels, strict=True))
    return _put(one, within, fresh, beside.guard)
