"""Lets a function stage run in the shards of the CGSCC stage that follows it.

In `default<O2>`, `function(mem2reg,instcombine,simplifycfg)` comes just before the inliner's walk.
It is too cheap to pay for shards of its own, and would keep all but one core idle. Only
`always-inline` is between the two. So the stage runs at once on the functions that `always-inline`
reads or edits, and is *deferred* for all the others, until their shards begin the walk.
"""

from collections.abc import Sequence
from typing import NamedTuple

from graphpm.graph.stages import PipelineStage
from graphpm.plan.goal import Goal
from graphpm.plan.legality import Case, Way, refusal
from graphpm.summary.flags import ALWAYS_INLINE, BLOCK_ADDRESS, DEFINED, FUNCTION
from graphpm.summary.module import ModuleSummary
from graphpm.summary.symbols import Symbols


class Deferred(NamedTuple):
    stage: PipelineStage
    walk: int  # The position of the CGSCC stage.
    names: frozenset[str]  # Of the functions that have yet to go through `stage`.

    def waiting(self, symbols: Symbols) -> set[int]:
        return {f for f in symbols.having(FUNCTION | DEFINED) if symbols.names[f] in self.names}


def walk_after(stages: Sequence[PipelineStage], goal: Goal, module: ModuleSummary) -> int | None:
    """The position of the CGSCC stage that the module's next stage could be deferred to."""
    stage, *later = stages[module.position :]
    between = bool(later and later[0].facts and all(p.only_always_inline for p in later[0].facts))
    passed = later[: between + 1]
    if stage.scope != "function" or not (passed and passed[-1].scope == "cgscc"):
        return None
    if not passed[-1].inlines or refusal(Way.DEFER, Case(goal, stage, module, passed)):
        return None
    return None if refusal(Way.CUT, Case(goal, passed[-1])) else module.position + len(passed)


def plan(stages: Sequence[PipelineStage], goal: Goal, module: ModuleSummary) -> Deferred:
    """For a module whose next stage is to be deferred. It may raise `SymbolsNeeded`."""
    symbols, walk = module.symbols, walk_after(stages, goal, module)
    assert walk
    inlined = set(symbols.having(ALWAYS_INLINE))
    movable = symbols.having(FUNCTION | DEFINED, without=ALWAYS_INLINE | BLOCK_ADDRESS)
    names = {symbols.names[f] for f in movable if inlined.isdisjoint(symbols.refs[f])}
    return Deferred(stages[module.position], walk, frozenset(names - {""}))
