"""LLVM's analyses, and the classes of their results.

A Python pass lists analyses in `requires`, and gets each result as a further argument. On a module
that `Module.open` has given, you can call an analysis directly, as in `loops(fn)`. docs/analyses.md
has examples and the rules.
"""

# Jedi takes a name as exported only if it has an `as`, when it reads this file as a stub.
from graphpm.python_passes.analyses import Aliases as Aliases
from graphpm.python_passes.analyses import Dominators as Dominators
from graphpm.python_passes.analyses import Loop as Loop
from graphpm.python_passes.analyses import LoopCopy as LoopCopy
from graphpm.python_passes.analyses import Loops as Loops
from graphpm.python_passes.analyses import aliases as aliases
from graphpm.python_passes.analyses import block_frequencies as block_frequencies
from graphpm.python_passes.analyses import branch_probabilities as branch_probabilities
from graphpm.python_passes.analyses import call_graph as call_graph
from graphpm.python_passes.analyses import dominance_frontiers as dominance_frontiers
from graphpm.python_passes.analyses import dominators as dominators
from graphpm.python_passes.analyses import loops as loops
from graphpm.python_passes.analyses import post_dominators as post_dominators
from graphpm.python_passes.analyses import trip_counts as trip_counts
from graphpm.python_passes.evolution import Dependence as Dependence
from graphpm.python_passes.evolution import Dependences as Dependences
from graphpm.python_passes.evolution import Evolution as Evolution
from graphpm.python_passes.evolution import Expression as Expression
from graphpm.python_passes.evolution import dependences as dependences
from graphpm.python_passes.evolution import evolution as evolution
from graphpm.python_passes.queries import MemorySSA as MemorySSA
from graphpm.python_passes.queries import Range as Range
from graphpm.python_passes.queries import TargetCosts as TargetCosts
from graphpm.python_passes.queries import ValueRanges as ValueRanges
from graphpm.python_passes.queries import memory_ssa as memory_ssa
from graphpm.python_passes.queries import target_costs as target_costs
from graphpm.python_passes.queries import value_ranges as value_ranges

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
