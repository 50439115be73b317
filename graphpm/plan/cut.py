"""Asks the schedule how to cut a program into regions, and completes its answer with the data."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from graphpm.graph.stages import PipelineStage
from graphpm.plan.goal import Goal
from graphpm.plan.parts import regions
from graphpm.plan.scheduling.built_in import CHEAP, parallel
from graphpm.plan.scheduling.interface import Stage, Summary, Whole
from graphpm.plan.scheduling.units import Units
from graphpm.plan.split import ask_schedule
from graphpm.summary.flags import FUNCTION
from graphpm.summary.module import ModuleSummary
from graphpm.summary.program import Program


class Cut(NamedTuple):
    groups: list[list[int]]  # Each region's definitions, with the remainder last.
    may_shard: bool = True  # Unless the schedule has asked for the program whole.


def choose(stages: Sequence[PipelineStage], goal: Goal, program: Program, units: Units) -> Cut:
    by_default = cache(lambda: regions.cut(program, units, goal.grain or regions.DEFAULT_GRAIN))
    if goal.schedule is parallel:
        return Cut(by_default())
    symbols, module = program.symbols, ModuleSummary(program.outline, listed=program.symbols)

    def functions(groups: Sequence[Sequence[int]]) -> list[list[int]]:
        return list(
            filter(None, ([s for s in group if symbols.flags[s] & FUNCTION] for group in groups))
        )

    summary = Summary(module, goal.grain, lambda _: units, goal.merge.size)
    summary._default_cut = lambda: [
        [symbols.labels[s] for s in one] for one in functions(by_default()[:-1])
    ]
    summary._file_of = lambda symbol: program.inputs[program.origins[symbol]].source
    groups = ask_schedule(goal, _as_scheduled(stages), summary, module)
    if isinstance(groups, Whole):
        everything = sorted(s for unit in (*units.members, *units.data) for s in unit)
        return Cut([everything, units.remainder], may_shard=False)
    if functions(groups) == functions(by_default()[:-1]):
        return Cut(by_default())
    return Cut([*units.with_data(groups, by_default()[:-1]), units.remainder])


def _as_scheduled(stages: Sequence[PipelineStage]) -> Stage:
    return Stage(
        "program",
        tuple(name for stage in stages for _, name in stage.passes),
        makes_code=True,
        has_python=any(stage.python for stage in stages),
        cost=sum(
            CHEAP if one.cost is None else one.cost for stage in stages for one in stage.facts
        ),
    )
