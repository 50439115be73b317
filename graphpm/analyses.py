"""LLVM's analyses, for a Python pass's `requires`."""

from graphpm.python_passes.analyses import (
    Aliases,
    Dominators,
    Loop,
    Loops,
    aliases,
    block_frequencies,
    call_graph,
    dominators,
    loops,
    post_dominators,
    trip_counts,
)

__all__ = [
    "Aliases",
    "Dominators",
    "Loop",
    "Loops",
    "aliases",
    "block_frequencies",
    "call_graph",
    "dominators",
    "loops",
    "post_dominators",
    "trip_counts",
]
