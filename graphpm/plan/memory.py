"""Estimates of the memory that work takes, in bytes. docs/schedules.md has their basis."""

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


def of_module(size: int, *, text: bool = False) -> Need:
    """From the size of its input, on one worker. The least is low, because a link never loads
    what is dead, or the copies of an inline function.
    """
    bitcode = size // 6 if text else size
    return Need(_TASK + size + 2 * bitcode, _TASK + size + 32 * bitcode)
