"""Estimates of the memory that work takes, in bytes. docs/schedules.md has their basis."""

from collections.abc import Sequence
from typing import NamedTuple

_TASK = 6 << 20  # A context, a target machine and a pass manager.
_INSTRUCTION = 2000


class Need(NamedTuple):
    least: int
    """With less than this, the job is refused."""
    likely: int
    """Modules are worked on side by side only while these add up to no more than the budget."""


def of_shard(instructions: int, debug_info: bool) -> int:
    return _TASK + instructions * _INSTRUCTION * (3 if debug_info else 1)


def of_region(instructions: int, largest_input: int, debug_info: bool) -> int:
    """Its inputs are opened one at a time, and all of an input's metadata may be read."""
    return of_shard(instructions, debug_info) + largest_input * (12 if debug_info else 4)


def of_module(size: int, *, text: bool = False) -> Need:
    """From the size of its input, on one worker. The least is low, because a link never loads
    what is dead, or the copies of an inline function.
    """
    bitcode = size // 6 if text else size
    return Need(_TASK + size + 2 * bitcode, _TASK + size + 32 * bitcode)


def of_regions(sizes: Sequence[int]) -> Need:
    """From the sizes of a link's inputs, of which only one at a time is ever whole in memory."""
    largest = of_module(max(sizes))
    return Need(largest.least, largest.likely + 4 * sum(sizes))
