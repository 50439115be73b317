"""Every analysis that reads out one of LLVM's, with LLVM's own name for that.

The name gives the analysis its edges in the graph, and `requires` takes it for the first here.
"""

from functools import cache
from typing import Any

from graphpm.python_passes.declare import Analysis


@cache
def built_in() -> dict[Analysis[Any], str]:
    from graphpm.python_passes import analyses, evolution, queries  # Most runs need none of them.

    return {
        analyses.aliases: "aa",
        analyses.block_frequencies: "block-freq",
        analyses.branch_probabilities: "branch-prob",
        analyses.call_graph: "callgraph",
        analyses.dominance_frontiers: "domfrontier",
        analyses.dominators: "domtree",
        analyses.loops: "loops",
        analyses.post_dominators: "postdomtree",
        analyses.trip_counts: "scalar-evolution",
        evolution.dependences: "da",
        evolution.evolution: "scalar-evolution",
        queries.memory_ssa: "memoryssa",
        queries.target_costs: "target-ir",
        queries.value_ranges: "lazy-value-info",
    }
