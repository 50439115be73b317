"""The module's own part in a split: it gives its shards away, and may take them back."""

from dataclasses import replace

from graphpm.cache.lookup import reads_files
from graphpm.llvm import _native
from graphpm.llvm.source import Source
from graphpm.observe.log import TaskResult
from graphpm.observe.watcher import this_task
from graphpm.plan.parts.units import left_whole
from graphpm.plan.split import Split
from graphpm.serialization.envelope import Envelope
from graphpm.tasks.context import TaskContext
from graphpm.tasks.describe import symbols_of
from graphpm.tasks.loaded import LoadedModule, OpenSplit
from graphpm.tasks.parts.optimize import Optimized, ShardWork
from graphpm.tasks.whole import refresh, summarized


def partition(context: TaskContext, split: Split) -> TaskResult[ShardWork]:
    """Works out what all the shards share."""
    loaded, log = context.open()
    symbols, layout = loaded.symbols, split.layout
    assert symbols
    refresh(loaded.module, split.stages[0], log)
    with log.span("partition", "split", grain=split.grain, shards=len(layout.shards)) as span:
        work = _shard_work(loaded, split)
        names = symbols.stable_names if split.stable_names else symbols.names
        plan = (
            *(split.makes_code, split.alone, names, layout.exported),
            *(sorted(symbols.assembly.named), layout.loose),
            *(symbols.assembly.preamble if split.makes_code else "", split.whole_units),
            split.has_python,
        )
        loaded.module.begin_split(plan, ",".join(split.preview), "globals-aa" in split.needs)
        loaded.open_split, loaded.symbols = OpenSplit(split, names), None
        span.details["sent"] = (*work.needs, *work.values)
    if split.makes_code and reads_files(symbols):
        work = replace(work, cache=None)
    return log.done(work, loaded.module)


def _shard_work(loaded: LoadedModule, split: Split) -> ShardWork:
    job, outline, stages = loaded.job, loaded.module.outline(), split.stages
    work = ShardWork(
        replace(job.recipe, libraries=tuple(Source(x.name, b"") for x in job.recipe.libraries)),
        stages,
        split.needs,
        loaded.target,
        job.code_target(outline) if split.makes_code else None,
        outline.identifier,
        job.audit,
        loaded.host.states,
        {one.name: loaded.host.values[one.name] for one in stages[0].analyses if one.is_read},
        keep_ir=split.makes_code and job.keep_ir,
        missing=tuple(loaded.forbidden_calls() if split.makes_code and len(stages) > 1 else ()),
    )
    if not job.cache_keys:
        return work
    targets = work.optimizer_target, work.code_target
    settings = work.needs, targets, work.identifier, work.keep_ir, work.missing
    return replace(
        work, cache=job.cache_keys.for_shards(stages, settings, work.states, work.values)
    )


def extract(context: TaskContext, number: int) -> TaskResult[Envelope]:
    loaded, log = context.open()
    assert loaded.open_split
    part, names = loaded.open_split.split.layout.shards[number], loaded.open_split.names
    with log.span("extract", "split", shard=number) as span:
        bitcode = loaded.module.extract(
            number, part.owned, part.readable, part.visible, part.remainder
        )
        span.details["bytes"] = len(bitcode)
        owned = tuple(names[symbol] for symbol in part.owned)
    return log.done(Envelope(loaded.name, loaded.triple, owned, (), bitcode))


def release(context: TaskContext) -> TaskResult["_native._JoinPlan"]:
    """After the last shard for code is extracted."""
    loaded, log = context.open()
    with log.span("describe", "split"):
        plan = loaded.module.join_plan()
    context.free(log)
    return log.done(plan)


def splice(context: TaskContext, number: int, shard: Optimized) -> TaskResult[None]:
    loaded, log = context.open()
    assert loaded.open_split
    with log.span("splice", "split", shard=number):
        loaded.module.splice(number, shard.envelope.bitcode)
    loaded.open_split.runs += shard.runs
    loaded.open_split.inlined.update(shard.inlined)
    return log.done(None)


def rejoin(context: TaskContext) -> TaskResult[None]:
    """After the last splice."""
    loaded, log = context.open()
    over, loaded.open_split = loaded.open_split, None
    assert over
    follower = this_task.watcher.follower
    with log.span("rejoin", "split") as span, follower.dropping(loaded.module, span):
        loaded.module.finish_split(over.split.layout.sweep, dict(over.inlined))
    if over.split.left:
        loaded.drop_alias_facts(over.runs)
        reason = "these functions take the address of a block"
        for stage in (stage for stage in over.split.stages if stage.scope != "module"):
            left = set(left_whole(symbols_of(loaded.module)))
            over.runs += log.run(loaded.host, stage, left, whole=reason).passes
    with log.span("invalidate", "analysis") as span:
        loaded.drop_alias_facts(over.runs)
        span.passes = loaded.invalidate(over.runs)
    loaded.position += len(over.split.stages)
    loaded.spliced = True
    return summarized(loaded, log)
