"""The first steps of a link by regions: summarize the inputs, merge the summaries, and cut
views."""

from collections.abc import Mapping
from typing import NamedTuple

from graphpm.plan import legality, memory
from graphpm.plan.parts.layout import Part
from graphpm.plan.scheduling.interface import Whole
from graphpm.plan.task import AnyTask
from graphpm.serialization.envelope import Envelope
from graphpm.strategies.protocol import Placement, SplitFailed, Strategy, ask, keys, task
from graphpm.strategies.request import LinkInputs, Request
from graphpm.summary.analyses import Anticipated
from graphpm.summary.module import ModuleSummary
from graphpm.summary.program import Program
from graphpm.tasks.load.merge import Resolved
from graphpm.tasks.load.merged_skeletons import Edited
from graphpm.tasks.load.summaries import (
    SummarizedInput,
    ToSummarize,
    merge_summaries,
    summarize_input,
)
from graphpm.tasks.parts.extract import View, extract_views

BATCH_BYTES = 1 << 18  # Smaller inputs go several to a task.
_VIEWS_IN_A_TASK = 16  # One takes less time than a task does to start.


class Summarized(NamedTuple):
    """The link's inputs as they now are. The lists are of `Ref`s."""

    envelopes: list[Envelope]
    summaries: list[SummarizedInput]
    resolved: Resolved
    edited: Edited | None = None  # If Python passes have.
    pending: tuple[AnyTask, ...] = ()  # The tasks that make the summaries, until they have run.


def summarize(request: Request, inputs: LinkInputs) -> Summarized:
    """After an edit of one file there is one task, which does not wait for Dask to be imported."""
    envelopes, digests = inputs.for_tasks(), inputs.digests or [""] * len(inputs.envelopes)
    sizes = {n: 0 if n in inputs.summarized else size for n, size in enumerate(inputs.sizes)}
    tasks, summaries, tags = list[AnyTask](), list[SummarizedInput](), inputs.tags or list(sizes)
    for batch in batches(sizes):
        size = sum(map(sizes.__getitem__, batch))
        needed = memory.of_module(size).likely // 2
        placement = Placement(site="anywhere", keep=True, rank=(0, -size), memory=needed)
        wanted = [ToSummarize(tags[n], envelopes[n], digests[n]) for n in batch]
        tasks.append(made := task(summarize_input, batch[0], **placement)(request.job, wanted))
        summaries += (made.value[n] for n in range(len(batch)))
    return Summarized(envelopes, summaries, inputs.resolved, pending=tuple(tasks))


def batches(sizes: Mapping[int, int]) -> list[list[int]]:
    found, filled = [list[int]()], 0
    for number, size in sizes.items():
        if filled and size and filled + size > BATCH_BYTES:
            found.append([])
            filled = 0
        found[-1].append(number)
        filled += size
    return list(filter(None, found))


def merged(
    request: Request, link: Summarized, anticipated: Anticipated
) -> Strategy[Program | Whole]:
    """The program, or why it must be merged whole. The merged skeletons stay on their worker."""
    merging = task(merge_summaries)(
        request.job, link.summaries, link.resolved, anticipated, link.edited
    )
    program, goal = (yield from ask(merging, after=link.pending)), request.goal
    if isinstance(program, Whole):
        if link.edited:
            raise SplitFailed(program)
        legality.require_whole_merge_allowed(goal, program)
        return program
    if not link.edited:
        stages = request.stages(program.outline.triple)
        return legality.against_regions(goal, stages, as_module(program)) or program
    # A call that a pass has added to a missing function fails the link in any case.
    module = ModuleSummary(program.outline, listed=program.symbols)
    if refused := legality.refusal(legality.Way.REGIONS, legality.Case(goal, module=module)):
        raise SplitFailed(refused)
    return program


def as_module(program: Program) -> ModuleSummary:
    """For the rules of `plan/legality.py`."""
    return ModuleSummary(
        program.outline, forbidden_calls=program.forbidden_calls, listed=program.symbols
    )


def cut_views(
    begin: AnyTask, parts: Mapping[int, Part], label: str = "", *, keep: bool = False
) -> tuple[list[AnyTask], dict[int, View]]:
    """A chain of tasks that cuts these parts' views in turn, and each one's view."""
    tasks, views, numbers = [begin], dict[int, View](), list(parts)
    for first in range(0, len(numbers), _VIEWS_IN_A_TASK):
        batch = numbers[first : first + _VIEWS_IN_A_TASK]
        cutting = task(extract_views, f"{label}{first}", after=keys(tasks[-1]), keep=keep)
        tasks.append(made := cutting(tuple(parts[n] for n in batch)))
        views |= {n: made.value[place] for place, n in enumerate(batch)}
    return tasks, views
