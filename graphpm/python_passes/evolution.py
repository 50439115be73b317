"""LLVM's scalar evolution, and the dependences between accesses that rest on it.

Each query is of the function as it is now, and its answer is a copy.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from graphpm import ir
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.python_passes.analyses import Loop, as_loop
from graphpm.python_passes.declare import function_analysis

_SIGNS = {"add": "+", "mul": "*", "udiv": "/u"}
_CASTS = ("trunc", "zext", "sext", "ptrtoint")


@dataclass(frozen=True, repr=False)
class Expression:
    """A SCEV. `str()` gives it as LLVM prints it, such as `{0,+,4}<nuw><%loop>`."""

    kind: str
    """constant; value, for one that LLVM cannot see into; recurrence; add, mul or udiv; trunc,
    zext, sext or ptrtoint; smax, umax, smin, umin or umin_seq; or vscale."""
    type: ir.Type
    operands: tuple["Expression", ...] = ()
    """Those of a recurrence are its start, its step, the step's step, and so on."""
    value: int | ir.Value | None = None
    """Of a constant or a value."""
    header: ir.Block | None = None
    """Of a recurrence's loop."""
    flags: tuple[str, ...] = field(default=(), compare=False)

    @property
    def loop(self) -> Loop | None:
        """Of a recurrence."""
        header = self.header
        return as_loop(_native.loop_at(header.function, header)) if header else None

    def __str__(self) -> str:
        flags, parts = "".join(f"<{flag}>" for flag in self.flags), map(str, self.operands)
        if self.header:
            return f"{{{',+,'.join(parts)}}}{flags}<{_native.operand_text(self.header)}>"
        if self.kind in _CASTS:
            return f"({self.kind} {self.operands[0].type} {self.operands[0]} to {self.type})"
        if self.operands:
            return f"({f' {_SIGNS.get(self.kind, self.kind)} '.join(parts)}){flags}"
        if isinstance(self.value, ir.Value):
            return _native.operand_text(self.value)
        if self.type == "i1":
            return "true" if self.value else "false"
        return self.kind if self.value is None else str(self.value)

    def __repr__(self) -> str:
        try:
            return f"<Expression {self}>"
        except Error:
            return "<Expression, erased or out of reach>"


@dataclass(frozen=True)
class Evolution:
    """Where LLVM does not know, the answer is None."""

    _function: ir.Function

    def of(self, value: ir.Value, /, at: ir.Block | None = None) -> Expression | None:
        """Of an integer or a pointer. At a block after a loop, it is what the loop leaves."""
        found: Expression | None = _native.evolution(self._function, value, at)
        return found

    def trip_count(self, loop: Loop, /) -> Expression | None:
        """How often its header runs. The type is widened where the count might not fit."""
        return self._counts(loop).trips

    def backedge_count(self, loop: Loop, /) -> Expression | None:
        """One less than the trip count."""
        return self._counts(loop).taken

    def max_trip_count(self, loop: Loop, /) -> int | None:
        """A bound, if there is one below 2**32."""
        return self._counts(loop).most or None

    def trip_multiple(self, loop: Loop, /) -> int:
        """The largest number that is known to divide the trip count."""
        return self._counts(loop).multiple

    def is_invariant(self, value: ir.Value, loop: Loop, /) -> bool:
        return _native.is_invariant(self._function, value, _header(loop))

    def expand(self, expression: Expression, /, before: ir.Instruction) -> ir.Value:
        """Adds the instructions that compute it, unless a value already does."""
        return _native.expand(self._function, expression, before)

    def _counts(self, loop: Loop) -> "_Counts":
        return _Counts(*_native.loop_counts(self._function, _header(loop)))


class _Counts(NamedTuple):
    taken: Expression | None
    trips: Expression | None
    most: int
    multiple: int


def _header(loop: Loop) -> ir.Block:
    if not isinstance(loop, Loop):
        raise Error(f"expected a Loop, not {loop!r}")
    return loop.header


@dataclass(frozen=True)
class Dependence:
    kind: str
    """flow, from a write to a read; anti, from a read to a write; output; or input."""
    is_confused: bool
    """LLVM knows no more than that there may be one, so it has no directions."""
    is_loop_independent: bool
    """It may occur within one iteration."""
    directions: tuple[str, ...]
    """For each loop around both, from the outermost: `<`, `=`, `>`, `<=`, `>=`, `<>` or `*`."""
    distances: tuple[Expression | None, ...]
    """For the same loops, in iterations."""


@dataclass(frozen=True)
class Dependences:
    _function: ir.Function

    def between(self, source: ir.Instruction, sink: ir.Instruction, /) -> Dependence | None:
        """None if they never touch the same memory, in any iterations."""
        found = _native.dependence(self._function, source, sink)
        return Dependence(*found) if found else None


@function_analysis
def evolution(fn: ir.Function) -> Evolution:
    """Scalar evolution: recurrences and symbolic trip counts."""
    return Evolution(fn)


@function_analysis
def dependences(fn: ir.Function) -> Dependences:
    """Dependences between the accesses of loops."""
    return Dependences(fn)
