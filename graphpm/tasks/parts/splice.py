"""The tasks that put optimized shards back into their module."""

from graphpm.observe.log import TaskResult
from graphpm.observe.watcher import this_task
from graphpm.plan.scheduling.units import left_whole
from graphpm.plan.steps import Step
from graphpm.summary.module import ModuleSummary
from graphpm.tasks.context import TaskContext
from graphpm.tasks.describe import symbols_of
from graphpm.tasks.parts.optimize import Optimized
from graphpm.tasks.stages import Portion, run_stages
from graphpm.tasks.whole import summarized


def splice(context: TaskContext, number: int, shard: Optimized) -> TaskResult[None, None]:
    loaded, log = context.open()
    assert loaded.open_split
    with log.span("splice", "split", shard=number):
        loaded.module.splice(number, shard.envelope.bitcode)
    loaded.open_split.runs += shard.runs
    loaded.open_split.inlined.update(shard.inlined)
    return log.done(None)


def rejoin(context: TaskContext) -> TaskResult[None, ModuleSummary]:
    """After the last splice: makes the module valid again, and runs the stages on any functions
    that have stayed in it."""
    loaded, log = context.open()
    assert loaded.open_split
    split, runs, inlined = (
        loaded.open_split.split,
        loaded.open_split.runs,
        loaded.open_split.inlined,
    )
    loaded.open_split, follower = None, this_task.watcher.follower
    with log.span("rejoin", "split") as span, follower.dropping(loaded.module, span):
        loaded.module.finish_split(split.layout.sweep, dict(inlined))
    if split.left_behind:
        loaded.drop_alias_facts(runs)
        for stage in (stage for stage in split.stages if stage.scope != "module"):
            left = Portion(only=set(left_whole(symbols_of(loaded.module))))
            (ran,) = run_stages(loaded.host, [Step(stage, whole=split.left_behind)], log, left)
            runs += ran.passes
    with log.span("invalidate", "analysis") as span:
        loaded.drop_alias_facts(runs)
        span.passes = loaded.invalidate(runs)
    loaded.position += len(split.stages)
    loaded.spliced = True
    return summarized(loaded, log)
