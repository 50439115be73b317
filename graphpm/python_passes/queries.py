"""LLVM's MemorySSA, value ranges and costs. Each query is of the function as it is now."""

from dataclasses import dataclass
from typing import Literal

from graphpm import ir
from graphpm.llvm import _native
from graphpm.python_passes.declare import function_analysis

_State = ir.Instruction | ir.Block | None


@dataclass(frozen=True)
class MemorySSA:
    """A state of memory is given as what makes it: an instruction that writes, a block at whose
    start several states meet, or None for the memory on entry."""

    _function: ir.Function

    def defining(self, access: ir.Instruction, /) -> _State:
        """The state just before it, whatever memory that has changed."""
        return _native.last_write(self._function, access)

    def clobber(self, access: ir.Instruction, /) -> _State:
        """The nearest state before it that may have changed the memory which it touches."""
        return _native.clobber(self._function, access)

    def incoming(self, block: ir.Block, /) -> dict[ir.Block, _State]:
        """The states that meet there, by predecessor. Empty if the block has no MemoryPhi."""
        return _native.memory_phi(self._function, block)


@dataclass(frozen=True)
class Range:
    """What an integer can be. The bounds are inclusive."""

    minimum: int
    maximum: int
    unsigned_minimum: int
    unsigned_maximum: int
    zeros: int
    """A mask of the bits that are known to be 0."""
    ones: int


@dataclass(frozen=True)
class ValueRanges:
    _function: ir.Function

    def of(self, value: ir.Value, /, at: ir.Instruction | None = None) -> Range | None:
        """With `at`, the branches and assumptions that lead there count too. It holds unless the
        value is poison. None where LLVM finds that the place is never reached."""
        found = _native.integer_facts(self._function, value, at)
        return Range(*found) if found else None


@dataclass(frozen=True)
class TargetCosts:
    """For the function's own processor and features."""

    _function: ir.Function

    def of(
        self,
        instruction: ir.Instruction,
        /,
        kind: Literal["throughput", "latency", "code-size", "size-latency"] = "throughput",
    ) -> int | None:
        """None if the target cannot do it."""
        return _native.cost(self._function, instruction, kind)

    def is_legal(self, type: ir.Type | str, /) -> bool:
        """Whether the target has registers for it."""
        return _native.is_legal_type(self._function, type)

    @property
    def register_bits(self) -> int:
        return _native.register_bits(self._function, False)

    @property
    def vector_bits(self) -> int:
        """Of the fixed vectors that it prefers."""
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
