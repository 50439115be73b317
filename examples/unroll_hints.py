"""Chooses how far LLVM unrolls each innermost loop, from its trip count and its cost.

graphpm opt -O2 -load-pass-plugin=unroll_hints.py program.bc -o out.bc
"""

import graphpm as gp
from graphpm import analyses
from graphpm.ir import Function


@gp.function_pass(
    at="vectorizer-start",
    requires=[analyses.loops, analyses.evolution, analyses.target_costs],
    preserves=[gp.CFG],
)
def unroll_hints(
    fn: Function,
    loops: analyses.Loops,
    evolution: analyses.Evolution,
    costs: analyses.TargetCosts,
    *,
    budget: int = 200,
) -> None:
    """Unrolls by the largest factor that leaves no remainder and stays within the budget."""
    chosen = {}
    for loop in loops:
        trips = evolution.trip_count(loop)
        if loop.children or not trips or any(name.startswith("unroll") for name in loop.hints):
            continue
        size = sum(costs.of(one, "code-size") or 0 for one in loop.instructions)
        multiple = evolution.trip_multiple(loop)
        if factors := [n for n in range(2, 17) if multiple % n == 0 and n * size <= budget]:
            chosen[loop] = max(factors)
            gp.emit((fn.name, str(trips), max(factors)))
    for loop, factor in chosen.items():  # After the questions, as each edit has LLVM start anew.
        loop.set_hints({"unroll.count": factor})


@unroll_hints.finalizer
def _(module: gp.ir.Module, records: list[tuple[str, str, int]]) -> None:
    for name, trips, factor in records:
        print(f"{name}: {trips} trips, unrolled by {factor}")
