"""The tasks that cut parts: shards from a module, and regions' views from the merged summaries.

They run where that module is in memory, while earlier parts are already being compiled.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, cast

from graphpm.cache.keys import reads_files
from graphpm.graph.stages import CODEGEN, LIVENESS, PipelineStage
from graphpm.llvm import _native
from graphpm.llvm.source import Source
from graphpm.observe.log import Log, TaskResult
from graphpm.observe.watcher import this_task
from graphpm.plan import steps
from graphpm.plan.parts.layout import Part, Roles
from graphpm.plan.split import Split
from graphpm.serialization.envelope import Envelope
from graphpm.summary.module import Outline
from graphpm.tasks.context import TaskContext
from graphpm.tasks.job import Job
from graphpm.tasks.load.merge import left_by_thin_lto
from graphpm.tasks.load.merged_skeletons import MergedSkeletons
from graphpm.tasks.loaded import LoadedModule, OpenSplit
from graphpm.tasks.parts.join import JoinPlan
from graphpm.tasks.parts.work import PartWork
from graphpm.tasks.stages import refresh


class View(NamedTuple):
    """What each symbol is to one region: see native/parts/view.h."""

    bitcode: bytes

    @property
    def nbytes(self) -> int:
        return len(self.bitcode)


def partition(context: TaskContext, split: Split) -> TaskResult[PartWork, None]:
    """Gives the module's symbols their roles, and works out what all its shards share."""
    loaded, log = context.open()
    assert loaded.symbols
    cacheable = not (split.makes_code and reads_files(loaded.symbols))
    refresh(loaded.module, split.stages[0].refresh, log)
    with log.span("partition", "split", grain=split.grain, shards=len(split.layout.parts)) as span:
        work = _for_shards(loaded, split)
        work = work.with_cache_of(loaded.job) if cacheable else work
        this_task.watcher.follower.split(loaded.symbols.names, split.layout.roles.names, span)
        begin_split(loaded.module, split)
        loaded.open_split, loaded.symbols = OpenSplit(split), None
        span.details["sent"] = (*split.needs, *work.values)
        span.details |= {"covers": _covered(split.stages), "found": split.program_analyses}
    return log.done(work, loaded.module)


def begin_split(module: _native.IRModule, split: Split) -> None:
    module.begin_split(
        split.layout.roles, split, ",".join(split.preview), "globals-aa" in split.needs
    )


def _covered(stages: Sequence[PipelineStage]) -> list[int | str]:
    """For the trace: the indices of their passes, and "codegen"."""
    indices = (index for stage in stages for index, _ in stage.passes)
    return [*indices, *(stage.scope for stage in stages if stage.scope == "codegen")]


def _for_shards(loaded: LoadedModule, split: Split) -> PartWork:
    job, outline, stages = loaded.job, loaded.module.outline(), split.stages
    missing = tuple(loaded.forbidden_calls() if split.makes_code and len(stages) > 1 else ())
    return PartWork(
        replace(job.recipe, libraries=tuple(Source(x.name, b"") for x in job.recipe.libraries)),
        steps.on_shard(stages),
        loaded.target,
        job.code_target(outline) if split.makes_code else None,
        outline.identifier,
        analyses=split.analyses_at_start,
        deferred=steps.Step(split.deferred) if split.deferred else None,
        states=loaded.host.states,
        values={
            one.name: loaded.host.values[one.name] for one in stages[0].analyses if one.is_read
        },
        keep_ir=split.makes_code and job.keep_ir,
        has_value_names=outline.has_value_names,
        has_debug_info="llvm.dbg.cu" in outline.named_metadata,
        lists_uses=any(LIVENESS in stage.stale for stage in stages),
        forbidden=missing or None,
        missing=missing,
        audit=job.audit,
    )


def extract(context: TaskContext, number: int) -> TaskResult[Envelope, None]:
    loaded, log = context.open()
    assert loaded.open_split
    layout = loaded.open_split.split.layout
    with log.span("extract", "split", shard=number) as span:
        bitcode = loaded.module.extract(number, layout.parts[number])
        span.details["bytes"] = len(bitcode)
        owned = tuple(layout.roles.names[symbol] for symbol in layout.parts[number].owned)
    return log.done(Envelope(loaded.name, loaded.triple, owned, (), bitcode))


def prepare_regions(
    context: TaskContext,
    job: Job,
    round_: steps.Round,
    outline: Outline,
    details: Mapping[str, object],
    maps: str = "",
    results: Mapping[str, bytes] | None = None,
    split: Split | None = None,
) -> TaskResult[PartWork, None]:
    """Works out what all the parts of one round share. `details` are for the trace, and `PartWork`
    explains the rest."""
    log = Log(context.module)
    is_last = "shards" in details
    covers = _covered([*(step.stage for step in round_.steps), *[CODEGEN] * is_last])
    with log.span("partition" if is_last else "prepare", "split", covers=covers, **details):
        work = PartWork(
            job.recipe,
            round_.steps,
            job.optimizer_target(outline.triple),
            job.code_target(outline),
            "ld-temp.o",
            analyses=round_.cached,
            maps=maps,
            results=results or {},
            split=split,
            lowering=tuple(left_by_thin_lto(job.recipe, outline.features) if outline.thin else ()),
            keep_ir=job.keep_ir,
            forbidden=(),
            missing=job.missing,
            audit=job.audit,
        )
        return log.done(work if outline.reads_files else work.with_cache_of(job))


def begin_views(
    context: TaskContext, roles: Roles, findings: dict[int, int], for_python: bool = False
) -> TaskResult[None, None]:
    """Gives the merged summaries' symbols their roles, and what the program analyses have found."""
    merged, log = _summaries(context)
    with log.span("describe", "split"):
        merged.begin_views(roles, findings, for_python)
    return log.done(None)


def extract_views(context: TaskContext, regions: Sequence[Part]) -> TaskResult[list[View], None]:
    merged, log = _summaries(context)
    with log.span("extract", "split") as span:
        views = [View(merged.view(region)) for region in regions]
        span.details |= {} if merged.is_merged else {"reused": True}
    return log.done(views)


def release(context: TaskContext) -> TaskResult[JoinPlan, None]:
    """After the last part is cut: works out the plan for the join, and frees the module."""
    kept, log = context.open()
    with log.span("describe", "split"):
        plan = JoinPlan(**(kept if isinstance(kept, MergedSkeletons) else kept.module).join_plan())
    context.free(log)
    with log.span("free", "io"):
        _native.release_free_memory()
    return log.done(plan)


def _summaries(context: TaskContext) -> tuple[MergedSkeletons, Log]:
    kept, log = context.open()
    return cast(MergedSkeletons, kept), log
