"""A link that has no merged module.

    summarize-input 0 -\\                                  /-> region 0 -\\
    summarize-input 1 ---> merge-summaries -> extract-views --> region 1 ---> join
    summarize-input 2 -/                                  \\-> region 2 -/

A region learns what each symbol is from its view. It reads bodies straight from the inputs, or from
the excerpts that come with their summaries.
"""

from collections.abc import Sequence
from typing import NamedTuple

from graphpm.graph.stages import INFERRED_ATTRIBUTES, LIVENESS, READ_ONLY_VARIABLES, PipelineStage
from graphpm.plan import legality, memory, steps
from graphpm.plan.goal import Order
from graphpm.plan.parts.layout import Layout
from graphpm.plan.parts.region_inputs import Region
from graphpm.plan.parts.regions import DEFAULT_GRAIN, lay_out
from graphpm.plan.scheduling.interface import Whole
from graphpm.plan.task import AnyTask, Task
from graphpm.strategies import parts
from graphpm.strategies.protocol import Finished, Placement, Strategy, ask, keys, task
from graphpm.strategies.request import LinkInputs, Request
from graphpm.summary.analyses import Anticipated, findings
from graphpm.summary.flags import LOCAL
from graphpm.summary.module import ModuleSummary
from graphpm.summary.program import Program
from graphpm.tasks.load.summaries import (
    SummarizedInput,
    ToSummarize,
    merge_summaries,
    summarize_input,
)
from graphpm.tasks.parts.compile import Compiled, compile_
from graphpm.tasks.parts.extract import View, begin_views, extract_views, prepare_regions, release
from graphpm.tasks.parts.join import Code, JoinPlan
from graphpm.tasks.parts.region import RegionSource
from graphpm.tasks.parts.work import PartWork

_BATCH_BYTES = 1 << 18  # Smaller inputs are summarized several to a task.
_VIEWS_IN_A_TASK = 16  # One takes less time than a task does to start.


class _ToJoin(NamedTuple):
    work: PartWork
    plan: JoinPlan
    codes: list[Code]
    replies: list[Compiled]
    dead: list[str]


def link(request: Request, inputs: LinkInputs) -> Strategy[Finished | Whole]:
    """Returns why the program must be merged whole, if its summaries show that it must."""
    compiled = yield from _compile(request, inputs)  # The summaries are freed as this returns.
    return compiled if isinstance(compiled, Whole) else (yield from parts.joined(*compiled))


def _compile(request: Request, inputs: LinkInputs) -> Strategy[_ToJoin | Whole]:
    goal, job, stages = request.goal, request.job, request.stages(inputs.envelopes[0].triple)
    summarizing, summaries = _summarize(request, inputs)
    merging = task(merge_summaries)(job, summaries, inputs.resolved, _anticipated(stages))
    program = yield from ask(merging, after=summarizing)
    if isinstance(program, Whole):
        legality.require_whole_merge_allowed(goal, program)
        return program
    stages, symbols = request.stages(program.outline.triple), program.symbols
    if refused := legality.against_regions(
        goal, stages, ModuleSummary(program.outline, listed=symbols)
    ):
        return refused

    grain = goal.grain or DEFAULT_GRAIN
    layout, regions = lay_out(program, grain)
    placements = _placed(request, inputs, program, layout, regions)
    details = {"shards": len(regions), "grain": grain, "merge": "regions", "why": goal.merge.why}
    work = task(prepare_regions, site="anywhere", keep=True)(
        job, steps.on_region(stages), program.outline, details
    )
    cutting, views = _cut_views(program, layout, [*placements])
    released = task(release, kind="release-summaries", after=keys(*cutting), keep=True)()
    envelopes = inputs.for_tasks()
    sources = [
        RegionSource(
            region,
            views[n],
            [(summaries if one.from_excerpt else envelopes)[one.place] for one in region.inputs],
        )
        for n, region in enumerate(regions)
    ]
    compiles = [
        task(compile_, n, kind="region", **placements[n])(work.value, n, source)
        for n, source in enumerate(sources)
    ]
    audit = (
        [_audit(request, inputs, program, sources, _anticipated(stages))] if goal.compares else []
    )
    replies = yield [work, *cutting, released, *compiles, *audit]

    # These are exported only for other regions, whose passes may have removed every use.
    dead = [
        program.names[s].removeprefix("\x01")
        for s in layout.roles.exported
        if symbols.flags[s] & LOCAL
    ]
    return _ToJoin(
        work.value,
        released.value,
        [one.value for one in compiles],
        [replies.of(one) for one in compiles],
        dead,
    )


def _anticipated(stages: Sequence[PipelineStage]) -> Anticipated:
    """The program analyses that the graph's stages require, which are found on the summaries."""
    required = {analysis for stage in stages for analysis in stage.stale}
    return Anticipated(
        liveness=LIVENESS in required,
        read_only_variables=READ_ONLY_VARIABLES in required,
        inferred_attributes=INFERRED_ATTRIBUTES in required,
    )


def _summarize(request: Request, inputs: LinkInputs) -> tuple[list[AnyTask], list[SummarizedInput]]:
    """The tasks, and each input's summary. After an edit of one file there is one task, which runs
    while Dask is still being imported."""
    sizes = [0 if n in inputs.summarized else size for n, size in enumerate(inputs.sizes)]
    batches, filled = [list[ToSummarize]()], 0
    for place, envelope in enumerate(inputs.for_tasks()):
        if filled and sizes[place] and filled + sizes[place] > _BATCH_BYTES:
            batches.append([])
            filled = 0
        batches[-1].append(
            ToSummarize(place, envelope, inputs.digests[place] if inputs.digests else "")
        )
        filled += sizes[place]
    tasks, summaries = list[AnyTask](), list[SummarizedInput]()
    for batch in batches:
        size = sum(sizes[one.place] for one in batch)
        needed = memory.of_module(size).likely // 2
        placement = Placement(site="anywhere", keep=True, rank=(0, -size), memory=needed)
        tasks.append(made := task(summarize_input, batch[0].place, **placement)(request.job, batch))
        summaries += (made.value[n] for n in range(len(batch)))
    return tasks, summaries


def _placed(
    request: Request,
    inputs: LinkInputs,
    program: Program,
    layout: Layout,
    regions: Sequence[Region],
) -> dict[int, Placement]:
    symbols, order = program.symbols, request.goal.order
    shards = parts.described(layout, symbols, request.goal.name, "region")
    needed = [
        memory.of_region(
            part.size + symbols.size(part.imported),
            max(
                (program.inputs[one.place].size for one in region.inputs if not one.from_excerpt),
                default=0,
            ),
            program.outline.debug_info,
        )
        for part, region in zip(layout.parts, regions, strict=True)
    ]
    if inputs.summarized and not order:
        order = _edited_first(inputs, program, layout)
    return {n: {**one, "keep": True} for n, one in parts.placed(shards, order, needed).items()}


def _edited_first(inputs: LinkInputs, program: Program, layout: Layout) -> Order:
    """After an edit, most of the other regions are only looked up in the cache."""
    known, origins = inputs.summarized, program.origins
    return lambda shard: (
        -program.symbols.size(
            s for s in layout.parts[shard.number].owned if origins[s] not in known
        )
    )


def _cut_views(
    program: Program, layout: Layout, numbers: Sequence[int]
) -> tuple[list[AnyTask], dict[int, View]]:
    """A chain of tasks that cuts these regions' views in turn, and each one's view."""
    tasks: list[AnyTask] = [task(begin_views)(layout.roles, findings(program.symbols))]
    views: dict[int, View] = {}
    for first in range(0, len(numbers), _VIEWS_IN_A_TASK):
        batch = numbers[first : first + _VIEWS_IN_A_TASK]
        made = task(extract_views, first, after=keys(tasks[-1]))(
            tuple(layout.parts[n] for n in batch)
        )
        tasks.append(made)
        views |= {n: made.value[place] for place, n in enumerate(batch)}
    return tasks, views


def _audit(
    request: Request,
    inputs: LinkInputs,
    program: Program,
    sources: list[RegionSource],
    anticipated: Anticipated,
) -> Task[None, None]:
    from graphpm.tasks.audit.views import Claims, audit_cut

    names, origins = program.merged.names, program.origins
    statics = {(origins[s], own): names[s] for s, own in enumerate(program.static_names) if own}
    claims = Claims(names, program.names, [*program.aliases], statics, anticipated)
    auditing = task(
        audit_cut, site="anywhere", rank=(2, 0), memory=memory.of_module(sum(inputs.sizes)).likely
    )
    return auditing(request.job, inputs.for_tasks(), inputs.resolved, claims, sources)
