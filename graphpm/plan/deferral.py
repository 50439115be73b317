"""Lets a function stage run in the shards of the CGSCC stage that follows it.

In `default<O2>`, `function(mem2reg,instcombine,simplifycfg)` comes just before the inliner's walk.
It is too cheap to pay for shards of its own, and would keep all but one core idle. Only
`always-inline` is between the two. So the stage runs at once on the functions that `always-inline`
reads or edits, and is *deferred* for all the others, until their shards begin the walk.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from graphpm.graph.stages import PipelineStage
from graphpm.plan.goal import Goal
from graphpm.plan.legality import Case, Way, refusal
from graphpm.plan.scheduling.built_in import is_worth_shards, parallel
from graphpm.plan.split import Split, as_scheduled
from graphpm.summary.flags import ALWAYS_INLINE, BLOCK_ADDRESS, DEFINED, FUNCTION
from graphpm.summary.module import ModuleSummary
from graphpm.summary.symbols import Symbols


class Deferred(NamedTuple):
    stage: PipelineStage
    walk: int  # The position of the CGSCC stage.
    names: frozenset[str]  # Of the functions that have yet to go through `stage`.

    def waiting(self, symbols: Symbols) -> set[int]:
        return {f for f in symbols.having(FUNCTION | DEFINED) if symbols.names[f] in self.names}

    def added_to(self, split: Split, symbols: Symbols) -> Split:
        waiting, parts = self.waiting(symbols), []
        for part in split.layout.parts:
            assert part.walk
            own = tuple(function for function in part.owned if function in waiting)
            parts.append(replace(part, walk=part.walk._replace(deferred=own)))
        return replace(split, layout=replace(split.layout, parts=parts), deferred=self.stage)


def choose(stages: Sequence[PipelineStage], goal: Goal, module: ModuleSummary) -> Deferred | None:
    """Whether to defer the module's next stage. It may raise `SymbolsNeeded`."""
    stage, *later = stages[module.position :]
    skipped = bool(later and later[0].facts and all(p.only_always_inline for p in later[0].facts))
    walks = later[skipped : skipped + 1]
    if goal.schedule is not parallel or stage.scope != "function":
        return None
    if not walks or walks[0].scope != "cgscc" or (module.small and goal.grain is None):
        return None
    for one in (stage, *walks):
        if refusal(Way.CUT | Way.SPLICE, Case(goal, one, module)):
            return None
    if refusal(Way.DEFER, Case(goal, stage, module, later[: skipped + 1])):
        return None
    if goal.grain is None and not is_worth_shards(as_scheduled(walks), module.instructions):
        return None
    symbols = module.symbols
    inlined = set(symbols.having(ALWAYS_INLINE))
    movable = symbols.having(FUNCTION | DEFINED, without=ALWAYS_INLINE | BLOCK_ADDRESS)
    names = {symbols.names[f] for f in movable if inlined.isdisjoint(symbols.refs[f])}
    return Deferred(stage, module.position + 1 + skipped, frozenset(names - {""}))
