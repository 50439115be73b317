"""What a module's Python passes wait for between stages: hooks, conditions and module analyses."""

from collections.abc import Sequence
from itertools import combinations

from graphpm.graph.stages import ModuleAnalysis, PipelineStage
from graphpm.plan import memory
from graphpm.plan.goal import Goal
from graphpm.plan.scheduling.built_in import serial
from graphpm.plan.task import Task
from graphpm.strategies.protocol import Strategy, ask, task
from graphpm.strategies.request import Request
from graphpm.summary.module import ModuleSummary
from graphpm.tasks import between_stages as tasks
from graphpm.tasks import whole

_MAP_GRAIN = 100_000  # Instructions. Each share reads the whole module, so there are only a few.
_MOST_SHARES = 4


def call_hooks(kind: str, request: Request, module: ModuleSummary) -> Strategy[ModuleSummary]:
    """Initializers or finalizers run in the caller, on a copy, so that they can print and fill its
    variables."""
    if kind not in module.hooks:
        return module
    copy = task(tasks.copy_for_hooks)(kind)
    call = task(tasks.call_hooks, site="caller")(request.hooks, tuple(request.records), copy.value)
    return (yield from ask(task(tasks.take_states)(call.value), after=[copy, call]))


def prepare(stage: PipelineStage, goal: Goal, module: ModuleSummary) -> Strategy[ModuleSummary]:
    """Skips the stage if one of its conditions is false. Otherwise computes its analyses."""
    for condition in stage.conditions:
        if condition not in module.conditions:
            module = yield from ask(task(tasks.decide)(stage, condition))
        if not module.conditions[condition]:
            return (yield from ask(task(whole.skip)(stage)))
    if not (missing := tuple(one for one in stage.analyses if one.name not in module.analyses)):
        return module
    in_parallel = goal.schedule is not serial and (goal.grain or not module.small)
    if in_parallel and any(one.is_of_program for one in missing):
        for one in missing:
            module = (
                yield from _map_in_shares(one, goal, module)
                if one.is_of_program
                else ask(task(tasks.analyze)((one,)))
            )
        return module
    independent = any(first.name not in later.needs for first, later in combinations(missing, 2))
    if not (independent and in_parallel):
        return (yield from ask(task(tasks.analyze)(missing)))
    return (yield from _analyze_side_by_side(missing, module))


def _analyze_side_by_side(
    missing: Sequence[ModuleAnalysis], module: ModuleSummary
) -> Strategy[ModuleSummary]:
    """Each runs on a copy of the module, as soon as those that it needs are done."""
    if not module.listed:
        module = yield from ask(task(whole.summarize)())
    size = memory.of_shard(module.instructions, module.outline.debug_info)
    copy, analyses = task(tasks.copy_for_analyses)(), dict[str, Task[bytes, None]]()
    for one in missing:
        needed = [
            tasks.Computed(name, analyses[name].value) for name in one.needs if name in analyses
        ]
        analyze = task(tasks.analyze_copy, one.name, site="anywhere", memory=size, python=True)
        analyses[one.name] = analyze(one, copy.value, needed)
    take = task(tasks.take_analyses)(
        [tasks.Computed(name, one.value) for name, one in analyses.items()]
    )
    return (yield from ask(take, after=[copy, *analyses.values()]))


def _map_in_shares(
    analysis: ModuleAnalysis, goal: Goal, module: ModuleSummary
) -> Strategy[ModuleSummary]:
    """A map may read any initializer, so each share of a program analysis has a copy of the
    module."""
    if not module.listed:
        module = yield from ask(task(whole.summarize)())
    shares = min(module.instructions // (goal.grain or _MAP_GRAIN), _MOST_SHARES)
    if shares < 2:
        return (yield from ask(task(tasks.analyze)((analysis,))))
    size, copy = (
        memory.of_shard(module.instructions, module.outline.debug_info),
        task(tasks.copy_for_analyses)(),
    )
    maps = [
        task(tasks.map_copy, n, kind="map", site="anywhere", memory=size, python=True)(
            analysis.name, copy.value, n, shares
        )
        for n in range(shares)
    ]
    reducing = task(tasks.reduce_on_module, analysis.name, kind="reduce")(
        analysis, [one.value for one in maps]
    )
    return (yield from ask(reducing, after=[copy, *maps]))
