"""Chooses a module's next tasks.

A plan reaches as far as it can without knowing what the passes will do to the module. For a link at
-O2, the plans are:

    merge
    run-passes                      module passes, which are never split
    run-passes                      and so on, for each stage that is too cheap to split
    summarize                       the next stage is worth splitting, which takes the symbols
    partition, extract, compile     a task of the last two kinds for each shard
    join

That is with the whole merge. `region_tasks.py` has the plans of a link that does without.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from graphpm.errors import Error
from graphpm.graph.dag import Dag
from graphpm.graph.stages import CODEGEN, ModuleAnalysis, PipelineStage, derive_stages
from graphpm.plan import memory
from graphpm.plan.goal import CHECKPOINT, HOOKS, INPUT, JOB, RECORDS, Failure, Goal, Plan, State
from graphpm.plan.scheduling import built_in
from graphpm.plan.scheduling.interface import Whole
from graphpm.plan.task import Task
from graphpm.summary.module import ModuleSummary, SymbolsNeeded

_WORTH_CONVERTING_APART = 1 << 19  # Bytes. Less is converted before Dask could be imported.

_stages_of = lru_cache(maxsize=64)(derive_stages)


class WholeStage(NamedTuple):
    stage: PipelineStage
    reason: str
    if_small: bool = False  # The task stops here if the module has grown large enough to split.


def plan(graph: Dag | None, goal: Goal, state: State) -> Plan | None:
    """None once `state.output` is final. `graph` depends on the module's target, and so is not
    needed until the module has been loaded."""
    if state.failure:
        return _do_over(goal, state, state.failure)
    if state.output:
        return _audit(goal, state)
    if state.compiles:
        from graphpm.plan import split_tasks

        return split_tasks.finish_code(state)
    if not (graph and state.module):
        tries_regions = goal.merge and goal.merge.choice != "whole" and not state.whole
        return _regions(goal, state) if tries_regions else Plan(_load(goal, state.whole), state)
    stages = _stages_of(graph, goal.checked_after)
    try:
        return _advance((*stages, CODEGEN) if goal.makes_code else stages, goal, state)
    except SymbolsNeeded:
        return Plan((Task("summarize"),), state)


def _load(goal: Goal, why_whole: str) -> tuple[Task, ...]:
    """Brings the whole module to a worker."""
    if not (merge := goal.merge):
        return (Task("read", inputs=(JOB, INPUT)),)
    inputs, converts = [merge.key(n) for n in range(len(merge.sizes))], list[Task]()
    in_turn = sum(merge.sizes[n] for n in merge.thin) < _WORTH_CONVERTING_APART
    for n in merge.thin:
        before = converts[-1].key if converts and in_turn else None
        size = memory.of_module(merge.sizes[n]).likely
        converts.append(Task("convert", n, (), (inputs[n],), (), before, "anywhere", memory=size))
        inputs[n] = converts[-1].key
    arguments = (*merge.arguments, merge.linked_as, why_whole or merge.why)
    return (*converts, Task("merge", None, arguments, (JOB, *inputs)))


def _regions(goal: Goal, state: State) -> Plan:
    from graphpm.plan import region_tasks  # A small link does not wait for this.

    if not state.program:
        return region_tasks.summarize(goal, replace(state, in_regions=True))
    step = region_tasks.plan(goal, state, state.program)
    if not isinstance(step, Failure):
        return step
    return _do_over(goal, state, step.reason, is_limit=step.is_limit)


def _advance(stages: Sequence[PipelineStage], goal: Goal, state: State) -> Plan:
    module = state.module
    assert module
    stage = stages[module.position] if module.position < len(stages) else None
    if "initializer" in module.hooks:
        return _hooks("initializer", state)
    if not stage or stage.scope == "codegen":
        if "finalizer" in module.hooks:
            return _hooks("finalizer", state)
        if module.spliced and goal.repeatable and module.forbidden_calls:
            return _do_over(goal, state, f"a call to '{module.forbidden_calls[0]}' is left")
    if not stage:
        return _write(state, "")
    for condition in stage.conditions:
        if condition not in module.conditions:
            return Plan((Task("decide", None, (stage, condition)),), state)
        if not module.conditions[condition]:
            return Plan((Task("skip", None, (stage,)),), state)
    if missing := [one for one in stage.analyses if one.name not in module.analyses]:
        return Plan(_analyses(missing, goal, module), state)

    decision = _always_whole(stage, goal, state) or _split(stages, goal, state)
    if isinstance(decision, Plan):
        return decision
    if stage.scope == "codegen":
        return _write(state, decision.reason)
    whole = [WholeStage(stage, decision.reason)]
    for later in stages[module.position + 1 :]:
        known = _always_whole(later, goal, state)
        if not known or later.scope == "codegen" or later.conditions or later.analyses:
            break
        whole.append(WholeStage(later, known.reason, known is built_in.SMALL))
    return Plan((Task("run-passes", None, (tuple(whole),)),), state)


def _always_whole(stage: PipelineStage, goal: Goal, state: State) -> Whole | None:
    """The answers that need no fresh summary, so that one task can run many stages."""
    assert state.module
    if goal.schedule is built_in.serial:
        return built_in.SERIAL
    if reason := state.unsplit or goal.unsplit:
        return Whole(reason)
    if goal.inlines_whole and stage.inlines:
        return Whole(goal.inlines_whole)
    if stage.scope == "module":
        return built_in.MODULE_STAGE
    if goal.schedule is built_in.parallel and goal.grain is None and state.module.small:
        return built_in.SMALL
    return None


def _split(stages: Sequence[PipelineStage], goal: Goal, state: State) -> Plan | Whole:
    from graphpm.plan import split, split_tasks  # A small job does not wait for these.

    assert state.module
    chosen = split.choose(stages, goal, state.module)
    return chosen if isinstance(chosen, Whole) else split_tasks.plan(chosen, goal, state)


def _hooks(kind: str, state: State) -> Plan:
    """They run in the caller, on a copy, so that they can print and fill its variables."""
    copy = Task("copy-for-hooks", None, (kind,))
    call = Task("call-hooks", inputs=(HOOKS, RECORDS, copy.key), site="caller")
    return Plan((copy, call, Task("take-states", inputs=(call.key,))), state)


def _analyses(
    missing: Sequence[ModuleAnalysis], goal: Goal, module: ModuleSummary
) -> tuple[Task, ...]:
    """Those that need nothing of each other run side by side, each on a copy of the module."""
    independent = any(first.name not in later.needs for first, later in combinations(missing, 2))
    if not independent or goal.schedule is built_in.serial or (module.small and not goal.grain):
        return (Task("analyze", None, (tuple(missing),)),)
    copy, tasks = Task("copy-for-analyses"), dict[str, Task]()
    for one in missing:
        needed = tuple(name for name in one.needs if name in tasks)
        tasks[one.name] = Task(
            "analyze-copy",
            one.name,
            (one, needed),
            (copy.key, *(tasks[name].key for name in needed)),
            site="anywhere",
            memory=memory.of_shard(module.instructions, module.outline.debug_info),
            python=True,
        )
    keys = tuple(task.key for task in tasks.values())
    return (copy, *tasks.values(), Task("take-analyses", None, (tuple(tasks),), keys))


def _write(state: State, reason: str) -> Plan:
    task = Task("write", "unsplit" if state.audited else None, (reason,))
    return Plan((task,), replace(state, output=task.key, values=state.values | {task.key}))


def _reload(goal: Goal, state: State, why_whole: str) -> tuple[Task, ...]:
    """Empty if that would repeat a pass's side effects."""
    if CHECKPOINT.key in state.values:
        return (Task("restore", inputs=(JOB, CHECKPOINT.key)),)
    return _load(goal, why_whole) if goal.repeatable else ()


def _do_over(goal: Goal, state: State, failure: str, *, is_limit: bool = True) -> Plan:
    cause = failure.splitlines()[0]
    if state.in_regions and goal.merge:
        if is_limit and not state.was_split and goal.merge.choice == "regions":
            raise Error(f"--merge regions cannot work, because {cause}")
        why = f"it is done over, as in regions {cause}" if state.was_split else cause
        # Shards go through the same join, and could fail in the same way.
        again = State(whole=why, unsplit=why * state.was_split)
        return Plan(_load(goal, why), again, undoes=True)
    if state.unsplit or not (tasks := _reload(goal, state, state.whole)):
        raise Error(f"{goal.name}: {failure}")
    return Plan(tasks, State(unsplit=f"it is done over unsplit, as in shards {cause}"), undoes=True)


def _audit(goal: Goal, state: State) -> Plan | None:
    """Builds a split link once more, unsplit, and compares the two objects."""
    if state.audited:
        compare = Task("compare", inputs=(state.audited, state.output), site="caller")
        over = State(output=state.audited, values=frozenset([state.audited]))
        return Plan((compare,), over, undoes=True)
    if not (goal.compares and state.was_split):
        return None
    tasks = _reload(goal, state, "--audit compares")
    if not tasks or goal.incomparable:
        reason = goal.incomparable or "a pass of yours would have to run twice"
        warn = Task("cannot-compare", None, (reason,), site="caller")
        return Plan((warn,), replace(state, was_split=False))
    kept = frozenset([state.output])
    again = State(values=kept, unsplit="--audit compares", audited=state.output)
    return Plan(tasks, again, marks=True)
