"""LLVM's MemorySSA, value ranges and costs. Each query is of the function as it is now."""

from dataclasses import dataclass
from typing import Literal

from graphpm import ir
from graphpm.llvm import _native
from graphpm.python_passes.declare import function_analysis

_State = ir.Instruction | ir.Block | None


@dataclass(frozen=True)
class MemorySSA:
    """Answers queries of MemorySSA about the function as it is now.

    A state of memory is given as whatever makes it: an instruction that writes, a block at whose
    start several states meet in a MemoryPhi, or `None` for the memory on entry to the function.
    """

    _function: ir.Function

    def defining(self, access: ir.Instruction, /) -> _State:
        """The state of memory just before the access, whether or not it bears on what the access
        touches."""
        return _native.last_write(self._function, access)

    def clobber(self, access: ir.Instruction, /) -> _State:
        """The nearest earlier state that may have changed the memory which the access touches."""
        return _native.clobber(self._function, access)

    def incoming(self, block: ir.Block, /) -> dict[ir.Block, _State]:
        """The states that meet at the start of the block, by predecessor. It is empty if the block
        has no MemoryPhi."""
        return _native.memory_phi(self._function, block)


@dataclass(frozen=True)
class Range:
    """What is known of an integer's value. The bounds are inclusive."""

    minimum: int
    """The least that it can be, read as signed."""
    maximum: int
    """The most that it can be, read as signed."""
    unsigned_minimum: int
    """The least that it can be, read as unsigned."""
    unsigned_maximum: int
    """The most that it can be, read as unsigned."""
    zeros: int
    """A mask of the bits that are known to be 0."""
    ones: int
    """A mask of the bits that are known to be 1."""


@dataclass(frozen=True)
class ValueRanges:
    """Answers queries about the integers of the function as it is now."""

    _function: ir.Function

    def of(self, value: ir.Value, /, at: ir.Instruction | None = None) -> Range | None:
        """The range of an integer, which holds unless the value is poison.

        With `at`, the branches and assumptions that lead to that instruction count too. The answer
        is `None` where LLVM finds that the place is never reached.
        """
        found = _native.integer_facts(self._function, value, at)
        return Range(*found) if found else None


@dataclass(frozen=True)
class TargetCosts:
    """Answers queries of LLVM's cost model, for the function's own processor and features."""

    _function: ir.Function

    def of(
        self,
        instruction: ir.Instruction,
        /,
        kind: Literal["throughput", "latency", "code-size", "size-latency"] = "throughput",
    ) -> int | None:
        """The instruction's cost of that kind, or `None` if the target cannot do it."""
        return _native.cost(self._function, instruction, kind)

    def is_legal(self, type: ir.Type | str, /) -> bool:
        """Whether the target has registers for values of that type."""
        return _native.is_legal_type(self._function, type)

    @property
    def register_bits(self) -> int:
        """The width of the target's scalar registers, in bits."""
        return _native.register_bits(self._function, False)

    @property
    def vector_bits(self) -> int:
        """The width of the fixed-length vectors that the target prefers, in bits."""
        return _native.register_bits(self._function, True)


@function_analysis
def memory_ssa(fn: ir.Function) -> MemorySSA:
    """Which write each access sees."""
    return MemorySSA(fn)


@function_analysis
def value_ranges(fn: ir.Function) -> ValueRanges:
    """The bounds and known bits of integers."""
    return ValueRanges(fn)


@function_analysis
def target_costs(fn: ir.Function) -> TargetCosts:
    """What instructions cost on the target."""
    return TargetCosts(fn)
