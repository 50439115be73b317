"""Takes a module through its stages in one worker's memory, and splits those that are worth it.

For a link at -O2 with the whole merge, the plans are:

    merge
    run-passes                      module passes, which are never split
    run-passes                      and so on, for each stage that is too cheap to split
    summarize                       the next stage may be worth splitting, which takes the symbols
    partition, extract, compile     shards.py
    join
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from graphpm.graph.stages import CODEGEN, PipelineStage
from graphpm.plan import memory, steps
from graphpm.plan.goal import Goal
from graphpm.plan.legality import Case, Way, refusal
from graphpm.plan.scheduling.built_in import SERIAL, SMALL, parallel, serial
from graphpm.plan.scheduling.interface import DEFER, Whole
from graphpm.plan.task import INPUT, AnyTask, Task, given
from graphpm.serialization.envelope import Envelope
from graphpm.strategies import python_passes
from graphpm.strategies.protocol import Finished, SplitFailed, Strategy, ask, keys, task
from graphpm.strategies.request import LinkInputs, Request
from graphpm.summary.flags import DEFINED, FUNCTION
from graphpm.summary.module import ModuleSummary, SymbolsNeeded
from graphpm.tasks import whole
from graphpm.tasks.load import merge

if TYPE_CHECKING:
    from graphpm.plan.split import Split

Answer = TypeVar("Answer")

_WORTH_CONVERTING_APART = 1 << 19  # Bytes. Less is converted before Dask could be imported.


class Loading(NamedTuple):
    """The tasks that bring a module into a worker's memory."""

    last: Task[None, ModuleSummary]
    before: Sequence[AnyTask] = ()


def load(request: Request) -> Loading:
    """Reads the module, or merges the link's inputs."""
    if not isinstance(link := request.source, LinkInputs):
        return Loading(task(whole.read)(request.job, given(INPUT, link)))
    envelopes, sizes, converts = link.for_tasks(), link.sizes, list[AnyTask]()
    inputs: list[Envelope | merge.Converted] = [*envelopes]
    in_turn = sum(sizes[n] for n in link.thin) < _WORTH_CONVERTING_APART
    for n in link.thin:
        before = converts[-1].key if converts and in_turn else None
        size = memory.of_module(sizes[n]).likely
        converts.append(
            task(merge.convert, n, site="anywhere", follows=before, memory=size)(envelopes[n])
        )
        inputs[n] = converts[-1].value
    return Loading(
        task(merge.merge)(request.job, inputs, link.resolved, request.goal.merge.why), converts
    )


def build(request: Request, loading: Loading, output: str | None = None) -> Strategy[Finished]:
    """`output` tells the task that writes it from that of an earlier build, whose value is kept."""
    goal = request.goal
    module = yield from ask(*loading)
    passes = request.stages(module.outline.triple)
    stages = (*passes, CODEGEN) if goal.makes_code else passes
    module = yield from python_passes.call_hooks("initializer", request, module)

    while module.position < len(passes):
        position = module.position
        module = yield from python_passes.prepare(stages[position], goal, module)
        if module.position > position:  # Its condition is false.
            continue
        split, module = yield from _decide(stages, goal, module)
        if split is DEFER:
            split, module = yield from _deferring(stages, goal, module)
        if isinstance(split, Whole):
            module = yield from ask(
                task(whole.run_passes, rank=_rank(module))(
                    _whole_steps(passes, split, goal, module)
                )
            )
            continue
        from graphpm.strategies import shards  # A small job does not wait for this.

        if split.makes_code:
            return (yield from shards.compiled(split, goal, module))
        module = yield from shards.spliced(split, goal, module)

    module = yield from python_passes.call_hooks("finalizer", request, module)
    if module.spliced and goal.repeatable and module.forbidden_calls:
        raise SplitFailed(Whole(f"a call to '{module.forbidden_calls[0]}' is left"))
    split, module = (
        (yield from _decide(stages, goal, module)) if goal.makes_code else (Whole(""), module)
    )
    if not isinstance(split, Whole):
        from graphpm.strategies import shards

        return (yield from shards.compiled(split, goal, module))
    written = task(whole.write, output, keep=True, rank=_rank(module))(split.reason)
    if failure := (yield from ask(written)):
        raise SplitFailed(failure)
    return Finished(written.value, was_split=module.spliced)


def _rank(module: ModuleSummary) -> tuple[int, int]:
    """A small module fills the gaps that the shards of large ones leave."""
    return (2 if module.small else 0), 0


def _decide(
    stages: Sequence[PipelineStage], goal: Goal, module: ModuleSummary
) -> Strategy[tuple["Split | Whole", ModuleSummary]]:
    """Whether to split the next stage."""
    if refused := _whole_in_any_case(stages[module.position], goal, module):
        return refused, module
    from graphpm.plan.split import choose  # A small job does not wait for this.

    return (yield from _with_symbols_if_needed(partial(choose, stages, goal), module))


def _deferring(
    stages: Sequence[PipelineStage], goal: Goal, module: ModuleSummary
) -> Strategy[tuple["Split | Whole", ModuleSummary]]:
    """Takes the module past a deferred stage, and decides on the CGSCC stage that follows."""
    from graphpm.plan import deferral  # A small job does not wait for this.

    planning = partial(deferral.plan, stages, goal)
    deferred, module = yield from _with_symbols_if_needed(planning, module)
    at_once = {*module.symbols.having(FUNCTION | DEFINED)} - deferred.waiting(module.symbols)
    why = "these functions cannot wait for the shards of the CGSCC stage"
    first = task(whole.run_on)(steps.on_module(deferred.stage, why), at_once, True)
    between = tuple(
        steps.on_module(one, (refusal(Way.CUT, Case(goal, one)) or DEFER).reason)
        for one in stages[module.position + 1 : deferred.walk]
    )
    second = task(whole.run_passes, after=keys(first))(between)
    module = yield from ask(task(whole.summarize, after=keys(second))(), after=[first, second])

    split, module = yield from _decide(stages, goal, module)
    if not isinstance(split, Whole):
        return split.after(deferred, module.symbols), module
    step = steps.on_module(deferred.stage, split.reason)
    yield [task(whole.run_on)(step, deferred.waiting(module.symbols))]
    return split, module


def _with_symbols_if_needed(
    answer: Callable[[ModuleSummary], Answer], module: ModuleSummary
) -> Strategy[tuple[Answer, ModuleSummary]]:
    """The module lists its symbols only if the answer depends on them."""
    with suppress(SymbolsNeeded):
        return answer(module), module
    module = yield from ask(task(whole.summarize)())
    return answer(module), module


def _whole_in_any_case(stage: PipelineStage, goal: Goal, module: ModuleSummary) -> Whole | None:
    """The answers that need no fresh summary of the module, so that one task can run many
    stages."""
    if goal.schedule is serial:
        return SERIAL
    is_small = goal.schedule is parallel and goal.grain is None and module.small
    return refusal(Way.CUT, Case(goal, stage)) or (SMALL if is_small else None)


def _whole_steps(
    stages: Sequence[PipelineStage], why: Whole, goal: Goal, module: ModuleSummary
) -> tuple[steps.Step, ...]:
    """The next stage, and as many more as are already known to run whole."""
    found = [steps.on_module(stages[module.position], why.reason)]
    for later in stages[module.position + 1 :]:
        known = _whole_in_any_case(later, goal, module)
        if not known or later.conditions or later.analyses:
            break
        found.append(steps.on_module(later, known.reason, if_small=known is SMALL))
    return tuple(found)
