"""LLVM's analyses of control flow, aliases and calls, as Python values.

Each but `aliases` is a copy of what LLVM computed, so no edit can make it point at freed memory.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar, cast

from graphpm import ir
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.python_passes.declare import CFG, function_analysis, module_analysis

if TYPE_CHECKING:
    from networkx import DiGraph

_ALIASING = ("no", "may", "partial", "must")
_HINT = "llvm.loop."
_Value = TypeVar("_Value", bound=ir.Value)


@dataclass(frozen=True)
class Dominators:
    """A dominator tree or a post-dominator tree. It leaves out unreachable blocks."""

    parents: dict[ir.Block, ir.Block | None]
    """The immediate dominator of each block, which is `None` for a root."""
    _post: bool = False
    _function: ir.Function | None = field(default=None, repr=False, compare=False)

    def dominates(
        self, first: ir.Block | ir.Instruction, second: ir.Block | ir.Instruction, /
    ) -> bool:
        """Whether every path from the entry to `second` goes through `first`. For post-dominators,
        it is every path from `second` to an exit. Each of the two is a block or an instruction."""
        if not all(isinstance(one, ir.Block | ir.Instruction) for one in (first, second)):
            raise Error(f"only blocks and instructions dominate, and not {first!r} or {second!r}")
        above, below = (x.block if isinstance(x, ir.Instruction) else x for x in (first, second))
        for block in (above, below):
            if block not in self.parents and self._function and block.function != self._function:
                raise Error(f"{block!r} is not in {self._function!r}, whose tree this is")
        if above == below:
            if isinstance(first, ir.Instruction) and isinstance(second, ir.Instruction):
                return first == second or first.comes_before(second) != self._post
            return True
        if below not in self.parents or above not in self.parents:
            return below not in self.parents  # No path reaches it.
        start, end = self._spans[above]
        return start <= self._spans[below][0] < end

    @cached_property
    def _spans(self) -> dict[ir.Block, tuple[int, int]]:
        """Each subtree's range in a depth-first numbering."""
        children: dict[ir.Block | None, list[ir.Block]] = {}
        for block, parent in self.parents.items():
            children.setdefault(parent, []).append(block)
        order, pending = [], list(children[None])
        while pending:
            order.append(pending.pop())
            pending += children.get(order[-1], ())
        sizes: dict[ir.Block, int] = {}
        for block in reversed(order):
            sizes[block] = 1 + sum(sizes[child] for child in children.get(block, ()))
        return {block: (start, start + sizes[block]) for start, block in enumerate(order)}


@dataclass(frozen=True)
class Loop:
    """A natural loop, as it was when it was found."""

    header: ir.Block
    """The block through which the loop is entered."""
    blocks: frozenset[ir.Block] = field(repr=False)
    """All of its blocks, with those of its inner loops."""
    preheader: ir.Block | None = field(repr=False)
    """The one block outside the loop that leads to the header and nowhere else, or `None` if there
    is no such block."""
    latch: ir.Block | None = field(repr=False)
    """The one block in the loop that branches back to the header, or `None` if there are
    several."""
    exits: frozenset[ir.Block] = field(repr=False)
    """The blocks outside the loop that it can branch to."""
    depth: int
    """How deeply it is nested, which is 1 for an outermost loop."""
    children: tuple["Loop", ...] = field(repr=False, compare=False)
    """The loops directly inside it."""

    @property
    def function(self) -> ir.Function:
        """The function that it is in."""
        return self.header.function

    @property
    def instructions(self) -> list[ir.Instruction]:
        """The instructions of all of its blocks, in the function's order."""
        return [i for b in self.function.blocks if b in self.blocks for i in b.instructions]

    @property
    def hints(self) -> dict[str, Any]:
        """Its `llvm.loop` metadata as a dictionary, such as `{"unroll.count": 4, "mustprogress":
        True}`."""
        return {name: _hint_value(node) for name, node in self._notes() if name}

    def set_hints(self, hints: Mapping[str, int | bool | None], /) -> None:
        """Adds these hints, or replaces those of the same names. A hint that is given as `None` is
        removed.

        They are stored as the `llvm.loop` metadata of the latch's terminator.
        """
        given = {name.removeprefix(_HINT): value for name, value in hints.items()}
        parts: list[Any] = [None, *(node for name, node in self._notes() if name not in given)]
        module = self.header.module
        for name, value in given.items():
            # LLVM is not uniform: most switches take an i1, and the others count by being there.
            switch = name.endswith(".enable") and not name.startswith("unroll")
            if isinstance(value, bool) and switch:
                parts.append((_HINT + name, module.constant("i1", value)))
            elif value is not None and value is not False:
                parts.append((_HINT + name,) if value is True else (_HINT + name, value))
        node = module.node(parts, distinct=True)
        for branch in self._back_edges():
            branch.metadata["llvm.loop"] = node

    def clone(self, condition: ir.Value | bool, /) -> "LoopCopy":
        """Adds a copy of the loop and its inner loops, which runs instead of it if the condition is
        true.

        The condition is an `i1` that is computed before the loop. Each of the two loops gets a
        preheader of its own, and phis in the exits merge their results. This changes control flow,
        so a loop pass cannot do it.

        A loop cannot be cloned if it has a `convergent` or `noduplicate` call, or a block whose
        address is taken.
        """
        copies = _native.clone_loop(self.header, condition)
        header = cast(ir.Block, copies[self.header])
        return LoopCopy(as_loop(_native.loop_at(self.function, header)), copies)

    def _back_edges(self) -> list[ir.Instruction]:
        latches = (block for block in self.header.predecessors if block in self.blocks)
        if not (found := [block.terminator for block in latches if block.terminator]):
            raise Error("that loop's edges have changed since it was found")
        return found

    def _notes(self) -> Iterator[tuple[str, ir.Metadata]]:
        """Each with its name, which is empty for a source location."""
        node = self._back_edges()[0].metadata.get("llvm.loop")
        for note in node.operands[1:] if node else ():
            if isinstance(note, ir.Metadata):
                name = note.operands[0] if note.kind == "tuple" and note.operands else ""
                yield (name.removeprefix(_HINT) if isinstance(name, str) else ""), note


@dataclass(frozen=True, eq=False)
class LoopCopy:
    """What `Loop.clone` has made."""

    loop: Loop
    """The new loop."""
    _copies: dict[ir.Value, ir.Value] = field(repr=False)

    def of(self, original: _Value, /) -> _Value:
        """The copy of a block or an instruction of the original loop. A value from outside the loop
        is shared by both, and is returned as it is."""
        if not isinstance(original, ir.Value):
            raise Error(f"expected a value, not {original!r}")
        return cast(_Value, self._copies.get(original, original))


def _hint_value(node: ir.Metadata) -> Any:
    match node.operands[1:]:
        case []:
            return True
        case [ir.Constant() as number]:
            return bool(number.value) if number.type == "i1" else number.value
        case nodes:
            return nodes


def as_loop(described: tuple[Any, ...]) -> Loop:
    header, blocks, preheader, latch, exits, depth, inner = described
    children = tuple(map(as_loop, inner))
    return Loop(header, frozenset(blocks), preheader, latch, frozenset(exits), depth, children)


@dataclass(frozen=True)
class Loops:
    """The loops of a function. Iterating gives them all, each before the loops inside it, and
    `len()` counts them."""

    outermost: tuple[Loop, ...]
    """The loops that are inside no other."""

    def __iter__(self) -> Iterator[Loop]:
        pending = list(reversed(self.outermost))
        while pending:
            loop = pending.pop()
            yield loop
            pending += reversed(loop.children)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Loops) and set(self) == set(other)

    def containing(self, block: ir.Block) -> Loop | None:
        """The innermost loop that has the block, or `None` if it is in no loop."""
        return self._innermost.get(block)

    @cached_property
    def _innermost(self) -> dict[ir.Block, Loop]:
        return {block: loop for loop in self for block in loop.blocks}


@dataclass(frozen=True)
class Aliases:
    """Answers alias queries about the function as it is now.

    A size is in bytes. A size of `None` means that the access may be at any offset from the
    pointer.
    """

    _function: ir.Function

    def alias(
        self, a: ir.Value, b: ir.Value, /, size_a: int | None = None, size_b: int | None = None
    ) -> str:
        """Whether two places in memory overlap: `"no"`, `"may"`, `"partial"` or `"must"`.

        Each is a pointer, or else a load, a store or an atomic, which stands for the memory that it
        touches. If both values are pointers, they are taken as pointers even if they are loads; use
        `overlap` for that case.

        The TBAA metadata of loads and stores counts too.
        """
        return _ALIASING[_native.alias(self._function, a, size_a, b, size_b, False)]

    def overlap(self, a: ir.Instruction, b: ir.Instruction, /) -> str:
        """Whether the memory that two instructions touch overlaps, even if both are loads of
        pointers. The answers are those of `alias`."""
        return _ALIASING[_native.alias(self._function, a, None, b, None, True)]

    def may_read(self, by: ir.Instruction, pointer: ir.Value, /, size: int | None = None) -> bool:
        """Whether the instruction `by` may read the memory at `pointer`."""
        return bool(_native.mod_ref(self._function, by, pointer, size) & 1)

    def may_write(self, by: ir.Instruction, pointer: ir.Value, /, size: int | None = None) -> bool:
        """Whether the instruction `by` may write the memory at `pointer`."""
        return bool(_native.mod_ref(self._function, by, pointer, size) & 2)


@function_analysis(reads=CFG)
def dominators(fn: ir.Function) -> Dominators:
    """The function's dominator tree."""
    return Dominators(_native.dominators(fn), _function=fn)


@function_analysis(reads=CFG)
def post_dominators(fn: ir.Function) -> Dominators:
    """The function's post-dominator tree."""
    return Dominators(_native.post_dominators(fn), _post=True, _function=fn)


@function_analysis(reads=CFG, name="loop-tree")
def loops(fn: ir.Function) -> Loops:
    """The function's natural loops.

    In a pipeline's text and in graphs, this analysis is called `loop-tree`.
    """
    return Loops(tuple(map(as_loop, _native.loops(fn))))


@function_analysis
def block_frequencies(fn: ir.Function) -> dict[ir.Block, float]:
    """How often each block runs for one run of the entry, by profile or estimate."""
    return _native.block_frequencies(fn)


@function_analysis
def branch_probabilities(fn: ir.Function) -> dict[tuple[ir.Block, ir.Block], float]:
    """How likely each edge is to be taken from its block, by profile or estimate."""
    return _native.branch_probabilities(fn)


@function_analysis(reads=CFG)
def dominance_frontiers(fn: ir.Function) -> dict[ir.Block, frozenset[ir.Block]]:
    """For each reachable block, those at which its dominance ends."""
    return _native.dominance_frontiers(fn)


@function_analysis(requires=[loops])
def trip_counts(fn: ir.Function, found: Loops) -> dict[Loop, int | None]:
    """How often each loop's header runs, if that is a constant below `2**32`.

    For any other loop the count is `None`. `evolution` gives symbolic counts.
    """
    counts = _native.trip_counts(fn)
    return {loop: counts[loop.header] or None for loop in found}


@function_analysis
def aliases(fn: ir.Function) -> Aliases:
    """Alias queries: whether two accesses may touch the same memory."""
    return Aliases(fn)


@module_analysis
def call_graph(module: ir.Module) -> "DiGraph[str]":
    """The module's direct calls, as a networkx graph of function names.

    A node says whether its function is `defined`, `local` and `address_taken`, and counts its
    `indirect_calls`. An edge counts its `calls`. Intrinsics are left out.
    """
    from networkx import DiGraph  # Workers that need no graph never load it.

    graph: DiGraph[str] = DiGraph()
    found = {fn: _native.calls(fn) for fn in module.functions if not fn.is_intrinsic}
    for fn, (callees, address_taken) in found.items():
        graph.add_node(
            fn.name,
            defined=not fn.is_declaration,
            local=fn.linkage in ("internal", "private"),
            address_taken=address_taken,
            indirect_calls=callees.count(None),
        )
    for fn, (callees, _) in found.items():
        counts = Counter(name for name in callees if name is not None)
        graph.add_edges_from((fn.name, name, {"calls": calls}) for name, calls in counts.items())
    return graph
