"""Asks the schedule about a module's next stages, and lays out the shards that it answers with."""

from collections.abc import Sequence
from functools import partial

from graphpm.errors import Error, explain
from graphpm.frozen import frozen
from graphpm.graph.stages import PipelineStage
from graphpm.plan import legality
from graphpm.plan.goal import Goal
from graphpm.plan.parts import cgscc, shards, units
from graphpm.plan.parts.shards import Layout
from graphpm.plan.scheduling import answers
from graphpm.plan.scheduling.built_in import CHEAP, grain_for, parallel
from graphpm.plan.scheduling.interface import Answer, Stage, Summary, Whole
from graphpm.summary.module import ModuleSummary


@frozen
class Split:
    """Some stages, and the shards that are to go through them."""

    stages: tuple[PipelineStage, ...]
    layout: Layout
    grain: int
    preview: tuple[str, ...]  # Passes whose findings on the whole module the shards are told.
    needs: tuple[str, ...]  # LLVM's module analyses that the shards are to have.
    alone: bool  # No shard can come to name a symbol that it did not name at first.
    stable_names: bool  # Locals are renamed, so that an edit elsewhere keeps a shard's cache key.
    whole_units: bool  # No compile unit of the debug info is divided.
    left: bool  # Some functions stay in the module, and go through the stages there.

    @property
    def makes_code(self) -> bool:
        return self.stages[-1].scope == "codegen"

    @property
    def has_python(self) -> bool:
        return any(stage.python for stage in self.stages)


def choose(stages: Sequence[PipelineStage], goal: Goal, module: ModuleSummary) -> Split | Whole:
    """`stages` are all of the pipeline's, with those that are over."""
    ahead = _candidates(stages[module.position :], goal, module)
    if not ahead:
        return Whole(goal.one_object)
    count = legality.extent(ahead, module, stages[: module.position])
    if isinstance(count, Whole):
        return count
    ahead = ahead[:count]
    if not goal.repeatable and ahead[0].scope != "codegen" and module.forbidden_calls:
        return Whole(f"the calls to '{module.forbidden_calls[0]}' must be optimized away")

    stage, outline = _as_scheduled(ahead), module.outline
    whole_units = outline.debug_info and (goal.unusual_dwarf or not outline.plain_dwarf)
    find = units.of_calls if stage.scope == "cgscc" else units.of_functions
    if stage.makes_code:
        find = partial(units.of_objects, whole_units=whole_units)
    summary = Summary(module, goal.grain, find)
    groups = _ask(goal, stage, summary, module)
    if isinstance(groups, Whole):
        return groups
    alone = not (stage.has_python or stage.scope == "cgscc")
    return Split(
        tuple(ahead),
        _layout(stage, ahead[0], summary, groups),
        grain_for(stage, summary),
        *_facts_to_send(ahead),
        alone=alone,
        stable_names=alone and not goal.real_names,
        whole_units=whole_units,
        left=not stage.makes_code and bool(units.left_whole(module.symbols)),
    )


def _candidates(
    stages: Sequence[PipelineStage], goal: Goal, module: ModuleSummary
) -> Sequence[PipelineStage]:
    # Finalizers see the module whole, after its last pass.
    if stages[-1].scope == "codegen" and (goal.one_object or "finalizer" in module.hooks):
        stages = stages[:-1]
    checked = (n for n, stage in enumerate(stages, 1) if stage.python & goal.checked_after)
    return stages[: next(checked, None)]


def _as_scheduled(stages: Sequence[PipelineStage]) -> Stage:
    costs = (one.cost for stage in stages if stage.scope != "module" for one in stage.facts)
    return Stage(
        stages[0].scope,
        tuple(name for stage in stages for _, name in stage.passes),
        makes_code=stages[-1].scope == "codegen",
        has_python=any(stage.python for stage in stages),
        cost=sum(CHEAP if cost is None else cost for cost in costs),
    )


def _ask(
    goal: Goal, stage: Stage, summary: Summary, module: ModuleSummary
) -> list[list[int]] | Whole:
    if goal.schedule is parallel:
        return _groups(parallel(stage, summary), stage, summary)
    _ = module.symbols  # A user's schedule is asked only once, so it must lack nothing.
    try:
        return _groups(goal.schedule(stage, summary), stage, summary)
    except Exception as problem:
        name = getattr(goal.schedule, "__name__", goal.schedule)
        culprit = f"{goal.name}: schedule '{name}', on a {stage.scope} stage"
        cause = None if isinstance(problem, Error) else problem
        raise Error(f"{culprit}: {explain(problem)}") from cause


def _groups(answer: Answer, stage: Stage, summary: Summary) -> list[list[int]] | Whole:
    if answer is None or isinstance(answer, Whole):
        return answer or Whole("the schedule left it whole")
    groups = answers.checked(answer, summary._units, by_calls=stage.scope == "cgscc")
    return groups or Whole("there is no function to spread")


def _layout(
    stage: Stage, first: PipelineStage, summary: Summary, groups: list[list[int]]
) -> Layout:
    found, grain = summary._units, grain_for(stage, summary)
    if stage.makes_code:
        return shards.for_code(found, groups, grain)
    if stage.scope == "cgscc":
        spread = grain if first.simplifiers else None
        return cgscc.for_walking(found, groups, spread, all_data=stage.has_python)
    return shards.for_splicing(found.symbols, groups, all_data=stage.has_python)


def _facts_to_send(stages: Sequence[PipelineStage]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """`Split.preview` and `Split.needs`."""
    carried = {analysis for stage in stages for analysis in stage.carried}
    wanted = {a for stage in stages for a in stage.needs if a not in stage.unavailable}
    # A shard cannot wait to hear what function-attrs finds in the others, so it is told what that
    # finds now. The passes in between keep all of that true, and seldom add to it.
    later = (one for stage in stages[1:] if stage.scope == "cgscc" for one in stage.facts)
    preview = sorted({f"cgscc({one.name})" for one in later if one.refines})
    # These stages ask for the analyses themselves, and later ones count on that.
    if stages[0].scope == "cgscc" or any(stage.only_computes_carried for stage in stages):
        preview += (f"require<{analysis}>" for analysis in sorted(wanted))
    # A Python pass on another shard could make what is carried false.
    python = any(stage.python for stage in stages)
    return tuple(preview), tuple(sorted(wanted - carried if python else wanted))
