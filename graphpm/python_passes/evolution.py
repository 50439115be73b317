"""LLVM's scalar evolution, and the dependences between accesses that rest on it.

Each query is of the function as it is now, and its answer is a copy.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from graphpm import ir
from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.python_passes.analyses import Loop, as_loop
from graphpm.python_passes.declare import function_analysis

_SIGNS = {"add": "+", "mul": "*", "udiv": "/u"}
_CASTS = ("trunc", "zext", "sext", "ptrtoint")


@dataclass(frozen=True, repr=False)
class Expression:
    """An expression of scalar evolution, which LLVM calls a SCEV. `str()` gives it as LLVM prints
    it, such as `{0,+,4}<nuw><%loop>`."""

    kind: str
    """What it is: a `constant`; a `value` that LLVM cannot see into; a `recurrence`; one of the
    operations `add`, `mul`, `udiv`, `smax`, `umax`, `smin`, `umin` and `umin_seq`; one of the casts
    `trunc`, `zext`, `sext` and `ptrtoint`; or `vscale`."""
    type: ir.Type
    """The type of its result."""
    operands: tuple["Expression", ...] = ()
    """The expressions that it is made of. Those of a recurrence are its start, its step, the step's
    step, and so on."""
    value: int | ir.Value | None = None
    """The number of a `constant`, or the IR of a `value`. For other kinds it is `None`."""
    header: ir.Block | None = None
    """The header of a recurrence's loop. For other kinds it is `None`."""
    flags: tuple[str, ...] = field(default=(), compare=False)
    """What is known about its overflow, such as `nuw` and `nsw`."""

    @property
    def loop(self) -> Loop | None:
        """The loop of a recurrence. For other kinds it is `None`."""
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


_Term = Expression | ir.Value | int


@dataclass(frozen=True)
class Evolution:
    """Answers queries of scalar evolution about the function as it is now. Where LLVM does not
    know, the answer is `None`.

    Arithmetic takes expressions or values of one width, and wraps around as IR's does. One of two
    operands may be an `int`, which takes the width of the other. It adds no instructions.
    """

    _function: ir.Function

    def of(self, value: ir.Value, /, at: ir.Block | None = None) -> Expression | None:
        """The expression for an integer or a pointer. If `at` is a block after a loop, it is the
        value that the loop leaves."""
        found: Expression | None = _native.evolution(self._function, value, at)
        return found

    def trip_count(self, loop: Loop, /) -> Expression | None:
        """How often the loop's header runs. The type is widened where the count might not fit."""
        return self._counts(loop).trips

    def backedge_count(self, loop: Loop, /) -> Expression | None:
        """How often the loop branches back to its header, which is one less than the trip count."""
        return self._counts(loop).taken

    def max_trip_count(self, loop: Loop, /) -> int | None:
        """An upper bound on the trip count, if LLVM knows one below `2**32`."""
        return self._counts(loop).most or None

    def trip_multiple(self, loop: Loop, /) -> int:
        """The largest number that is known to divide the trip count."""
        return self._counts(loop).multiple

    def is_invariant(self, value: ir.Value, loop: Loop, /) -> bool:
        """Whether the value is the same in every iteration of the loop."""
        return _native.is_invariant(self._function, value, _header(loop))

    def add(self, a: _Term, b: _Term, /) -> Expression:
        """The sum of two integers, or a pointer that is moved by a number of bytes."""
        return self._combine("add", a, b)

    def subtract(self, a: _Term, b: _Term, /) -> Expression | None:
        """The difference `a - b`, which for pointers is in bytes. It is `None` only for two
        pointers with different bases."""
        found: Expression | None = _native.combine_expressions(self._function, "sub", a, b)
        return found

    def multiply(self, a: _Term, b: _Term, /) -> Expression:
        """The product of two integers."""
        return self._combine("mul", a, b)

    def divide(self, a: _Term, b: _Term, /) -> Expression:
        """The quotient of two integers, which are read as unsigned."""
        return self._combine("udiv", a, b)

    def minimum(self, a: _Term, b: _Term, /, *, signed: bool) -> Expression:
        """The lesser of two integers or two pointers."""
        return self._combine("smin" if signed else "umin", a, b)

    def maximum(self, a: _Term, b: _Term, /, *, signed: bool) -> Expression:
        """The greater of two integers or two pointers."""
        return self._combine("smax" if signed else "umax", a, b)

    def cast(
        self,
        opcode: Literal["trunc", "zext", "sext", "ptrtoint"],
        a: Expression | ir.Value,
        type: ir.Type | str,
        /,
    ) -> Expression:
        """The expression as an integer of that type. If it has the type already, it is
        unchanged."""
        found: Expression = _native.cast_expression(self._function, opcode, a, type)
        return found

    def compare(
        self, predicate: str, a: _Term, b: _Term, /, at: ir.Instruction | None = None
    ) -> bool | None:
        """`True` if a predicate of `icmp`, such as `slt`, always holds, and `False` if it never
        does. With `at`, the branches that lead to that instruction count too."""
        return _native.compare_expressions(self._function, predicate, a, b, at)

    def at_iteration(self, recurrence: Expression | ir.Value, iteration: _Term, /) -> Expression:
        """The value of a recurrence in one iteration of its loop. The first is 0, and the last is
        the `backedge_count`."""
        found: Expression = _native.at_iteration(self._function, recurrence, iteration)
        return found

    def expand(self, expression: Expression, /, before: ir.Instruction) -> ir.Value:
        """A value that computes the expression. The instructions for it are added ahead of
        `before`, unless the function already has such a value."""
        return _native.expand(self._function, expression, before)

    def _combine(self, kind: str, a: _Term, b: _Term) -> Expression:
        found: Expression = _native.combine_expressions(self._function, kind, a, b)
        return found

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
    """How two instructions may touch the same memory."""

    kind: str
    """One of `flow` from a write to a read, `anti` from a read to a write, `output` between writes,
    and `input` between reads."""
    is_confused: bool
    """Whether LLVM knows only that there may be a dependence. It then has no directions."""
    is_loop_independent: bool
    """Whether it may occur within one iteration."""
    directions: tuple[str, ...]
    """Its direction in each loop around both instructions, from the outermost: `<`, `=`, `>`, `<=`,
    `>=`, `<>` or `*`."""
    distances: tuple[Expression | None, ...]
    """Its distance in iterations in each of the same loops, or `None` where that is not known."""


@dataclass(frozen=True)
class Dependences:
    """Answers queries of dependence analysis about the function as it is now."""

    _function: ir.Function

    def between(self, source: ir.Instruction, sink: ir.Instruction, /) -> Dependence | None:
        """The dependence from `source` to `sink`, or `None` if they never touch the same memory in
        any iterations.

        When LLVM does not know, it gives one that `is_confused`. LLVM 23 may need a bound on the
        trip count to find a direction and a distance that LLVM 22 finds without one.
        """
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
