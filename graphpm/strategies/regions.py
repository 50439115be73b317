"""A link that has no merged module.

    summarize-input 0 -\\                                  /-> region 0 -\\
    summarize-input 1 ---> merge-summaries -> extract-views --> region 1 ---> join
    summarize-input 2 -/                                  \\-> region 2 -/

A region learns what each symbol is from its view. It reads bodies straight from the inputs, or from
the excerpts that come with their summaries. An input that many regions read is first cut into a
slice for each. A large region is cut into shards after the inliner, each with a task of its own.
Python's passes add rounds: see `python_rounds.py`.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from graphpm.graph.stages import (
    INFERRED_ATTRIBUTES,
    LIVENESS,
    PARAMETER_RANGES,
    PROMOTED_ARGUMENTS,
    READ_ONLY_VARIABLES,
)
from graphpm.plan import cut, memory, steps
from graphpm.plan.goal import Order
from graphpm.plan.parts import region_shards, slices
from graphpm.plan.parts.layout import Layout
from graphpm.plan.parts.region_inputs import Region
from graphpm.plan.parts.regions import DEFAULT_GRAIN, lay_out
from graphpm.plan.scheduling.interface import Whole
from graphpm.plan.scheduling.units import of_objects
from graphpm.plan.split import of_regions
from graphpm.plan.task import AnyTask, Task
from graphpm.serialization.envelope import Envelope
from graphpm.strategies import parts, summaries
from graphpm.strategies.protocol import Finished, Placement, Strategy, keys, task
from graphpm.strategies.request import LinkInputs, Request
from graphpm.strategies.summaries import Summarized
from graphpm.summary.analyses import Anticipated, findings
from graphpm.summary.edits import Edits
from graphpm.summary.program import Program
from graphpm.tasks.load.summaries import SummarizedInput
from graphpm.tasks.parts.compile import Compiled, compile_
from graphpm.tasks.parts.extract import begin_views, prepare_regions, release
from graphpm.tasks.parts.join import Code, JoinPlan
from graphpm.tasks.parts.opener import PartSource
from graphpm.tasks.parts.region import RegionSource
from graphpm.tasks.parts.region_shards import compile_shard, cut_region
from graphpm.tasks.parts.slices import Slice, slice_input
from graphpm.tasks.parts.work import PartWork


class _LastPlan(NamedTuple):
    before: list[AnyTask]
    regions: list[Task[object, Compiled]]  # With their shards.
    to_join: tuple[PartWork, JoinPlan, list[Code]]


def link(request: Request, inputs: LinkInputs) -> Strategy[Finished | Whole]:
    """Returns why the program must be merged whole, if its summaries show that it must."""
    last = yield from _plan(request, inputs)  # The model of the program is freed as this returns.
    if isinstance(last, Whole):
        return last
    replies = yield [*last.before, *last.regions]
    results, (work, plan, codes) = [replies.of(one) for one in last.regions], last.to_join
    del last  # Its tasks hold the summaries.
    return (yield from parts.joined(work, plan, codes, results))


def _plan(request: Request, inputs: LinkInputs) -> Strategy[_LastPlan | Whole]:
    """Runs all that comes before the plan that makes the regions' objects."""
    goal, stages = request.goal, request.stages(inputs.envelopes[0].triple)
    rounds, link = steps.on_regions(stages), summaries.summarize(request, inputs)
    if len(rounds) > 1 or rounds[0].is_python or rounds[0].analyses:
        from graphpm.strategies.python_rounds import PythonRounds  # A relink does not wait for it.

        python = PythonRounds(request)
        if isinstance(edited := (yield from python.on_inputs(link, rounds)), Whole):
            return edited
        link = edited
    anticipated = _anticipated(rounds)
    program = yield from summaries.merged(request, link, anticipated)
    if isinstance(program, Whole):
        return program

    units, has_rounds = of_objects(program.symbols), len(rounds) > 1
    groups, may_shard = cut.choose(stages, goal, program, units)
    layout, regions = lay_out(program, groups, units, goal.runtime if has_rounds else None)
    placements = _placed(request, inputs, program, layout, regions)
    begin = task(begin_views)(layout.roles, findings(program.symbols), has_rounds)
    cutting, views = summaries.cut_views(begin, {n: layout.parts[n] for n in placements})
    released = task(release, kind="release-summaries", after=keys(*cutting), keep=True)()
    slicing, read = _inputs_of(request, link, program, regions, placements)
    assembled = [RegionSource(region, views[n], read[n]) for n, region in enumerate(regions)]
    before, sources = [*cutting, released, *slicing], list[PartSource](assembled)
    audit = (
        [_audit(request, inputs, link, program, assembled, anticipated)] if goal.compares else []
    )
    if has_rounds:
        sources = [
            *(
                yield from python.on_regions(
                    program, layout, rounds, sources, placements, before + audit
                )
            )
        ]
        before = audit = []

    details = {
        "shards": len(regions),
        "grain": goal.grain or DEFAULT_GRAIN,
        "merge": "regions",
        "why": goal.merge.why,
        "found": anticipated.names,
    }
    large = region_shards.choose(goal, program, layout) if may_shard else {}
    split = of_regions(rounds, goal, summaries.as_module(program))
    work = task(prepare_regions, site="anywhere", keep=True)(
        request.job, rounds[-1], program.outline, details, "", None, split
    )
    tasks, compiles = list[Task[object, Compiled]](), list[Task[Code, Compiled]]()
    for n, source in enumerate(sources):
        if split and n in large:
            first, *own = _in_shards(work.value, n, source, large[n], placements[n], program)
            tasks += first, *own
        else:
            own = [task(compile_, n, kind="region", **placements[n])(work.value, n, source)]
            tasks += own
        compiles += own
    codes = [one.value for one in compiles]
    return _LastPlan([work, *before, *audit], tasks, (work.value, released.value, codes))


def _in_shards(
    work: PartWork,
    number: int,
    source: PartSource,
    sharding: region_shards.Sharding,
    placement: Placement,
    program: Program,
) -> tuple[Task[object, Compiled], *tuple[Task[Code, Compiled], ...]]:
    """The task that takes a large region through the inliner, and those that finish its shards."""
    first: Placement = {**placement, "keep": False}
    cutting = task(cut_region, number, kind="region", **first)(work, number, source, sharding)
    each = memory.of_shard(sharding.size // sharding.count, program.outline.debug_info)
    later: Placement = {**placement, "memory": each}
    return cutting, *(
        task(compile_shard, f"{number}.{n}", kind="region-shard", **later)(
            work, number, cutting.value[n]
        )
        for n in range(sharding.count)
    )


def _inputs_of(
    request: Request,
    link: Summarized,
    program: Program,
    regions: Sequence[Region],
    placements: Mapping[int, Placement],
) -> tuple[list[AnyTask], dict[int, list[Envelope | SummarizedInput | Slice]]]:
    """The tasks that slice large inputs, and what each region reads for each of its inputs."""
    tasks, cut_for = list[AnyTask](), dict[tuple[int, int], Slice]()
    starts = {number: place for place, number in enumerate(placements)}

    def unsliced(place: int, from_excerpt: bool) -> Envelope | SummarizedInput:
        return (link.summaries if from_excerpt else link.envelopes)[place]

    for one in slices.plan(program.inputs, regions):
        source = unsliced(one.place, one.from_excerpt)
        needed = memory.of_module(one.size).likely // 2
        # Slices take memory until they are read, so they are cut just before the first is.
        rank = placements[min(one.wanted, key=starts.__getitem__)]["rank"]
        cutting = task(slice_input, len(tasks), site="anywhere", rank=rank, memory=needed)
        tasks.append(made := cutting(request.job, source, tuple(one.wanted.values())))
        cut_for |= {(number, one.place): made.value[n] for n, number in enumerate(one.wanted)}
    return tasks, {
        number: [
            cut_for.get((number, one.place)) or unsliced(one.place, one.from_excerpt)
            for one in region.inputs
        ]
        for number, region in enumerate(regions)
    }


def _anticipated(rounds: Sequence[steps.Round]) -> Anticipated:
    """The program analyses that the graph's stages require, which are found on the summaries. Those
    do not hold for what follows a Python pass, so only the first round counts. The last two would
    outlast that round, and a Python pass may add calls of its own."""
    required = {analysis for step in rounds[0].steps for analysis in step.stage.stale}
    return Anticipated(
        liveness=LIVENESS in required,
        read_only_variables=READ_ONLY_VARIABLES in required,
        inferred_attributes=INFERRED_ATTRIBUTES in required,
        parameter_ranges=PARAMETER_RANGES in required and len(rounds) == 1,
        promoted_arguments=PROMOTED_ARGUMENTS in required and len(rounds) == 1,
    )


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


def _audit(
    request: Request,
    inputs: LinkInputs,
    link: Summarized,
    program: Program,
    sources: list[RegionSource],
    anticipated: Anticipated,
) -> Task[None, None]:
    from graphpm.tasks.audit.views import Claims, audit_cut

    names, origins = program.merged.names, program.origins
    statics = {(origins[s], own): names[s] for s, own in enumerate(program.static_names) if own}
    claims = Claims(
        names,
        program.names,
        [*program.aliases],
        statics,
        [(names[function], own) for function, own in program.ranges.items()],
        anticipated,
        link.edited.edits if link.edited else Edits(),
    )
    auditing = task(
        audit_cut, site="anywhere", rank=(2, 0), memory=memory.of_module(sum(inputs.sizes)).likely
    )
    return auditing(request.job, link.envelopes, link.resolved, claims, sources)
