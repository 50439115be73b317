"""LLVM's analyses, and the classes of their results.

A Python pass lists analyses in `requires`, and gets each result as a further argument. On a module
that `Module.open` has given, you can call an analysis directly, as in `loops(fn)`. docs/analyses.md
has examples and the rules.
"""

from graphpm.python_passes.analyses import (
    Aliases,
    Dominators,
    Loop,
    LoopCopy,
    Loops,
    aliases,
    block_frequencies,
    branch_probabilities,
    call_graph,
    dominance_frontiers,
    dominators,
    loops,
    post_dominators,
    trip_counts,
)
from graphpm.python_passes.evolution import (
    Dependence,
    Dependences,
    Evolution,
    Expression,
    dependences,
    evolution,
)
from graphpm.python_passes.queries import (
    MemorySSA,
    Range,
    TargetCosts,
    ValueRanges,
    memory_ssa,
    target_costs,
    value_ranges,
)

__all__ = [
    "Aliases",
    "Dependence",
    "Dependences",
    "Dominators",
    "Evolution",
    "Expression",
    "Loop",
    "LoopCopy",
    "Loops",
    "MemorySSA",
    "Range",
    "TargetCosts",
    "ValueRanges",
    "aliases",
    "block_frequencies",
    "branch_probabilities",
    "call_graph",
    "dependences",
    "dominance_frontiers",
    "dominators",
    "evolution",
    "loops",
    "memory_ssa",
    "post_dominators",
    "target_costs",
    "trip_counts",
    "value_ranges",
]
