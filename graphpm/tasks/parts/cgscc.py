"""The task that takes one shard through a CGSCC stage. `plan/parts/cgscc.py` lays them out."""

from collections import Counter
from collections.abc import Set
from dataclasses import replace
from functools import partial

from graphpm.graph.stages import PipelineStage
from graphpm.observe.log import Log, TaskResult
from graphpm.plan.parts.layout import Walk
from graphpm.serialization.envelope import Envelope
from graphpm.serialization.trace import PassRun
from graphpm.tasks.context import TaskContext
from graphpm.tasks.parts.imports import import_callees, write_excerpts
from graphpm.tasks.parts.optimize import Optimized
from graphpm.tasks.parts.shard import read_shard
from graphpm.tasks.parts.work import PartWork
from graphpm.tasks.stages import Portion


def optimize_sccs(
    _: TaskContext,
    work: PartWork,
    number: int,
    plan: Walk,
    shard: Envelope,
    earlier: list[Optimized],
) -> TaskResult[Optimized, None]:
    """The optimized callees of `earlier` shards are there to be inlined."""
    compute = partial(_walk, work, number, plan, shard, earlier)
    given = work.cache and (number, plan, shard, [one.key for one in earlier])
    return work.cached(Optimized, given, compute, shard.name, number)


def _walk(
    work: PartWork, number: int, plan: Walk, envelope: Envelope, inputs: list[Optimized]
) -> TaskResult[Optimized, None]:
    module = read_shard(work, number, envelope, log := Log(envelope.name), (plan.phase, plan.share))
    if work.deferred and plan.deferred:
        module.pin(set())
        before = replace(work, steps=(work.deferred,), analyses=())
        before.run(module, log, number, Portion(only=set(plan.deferred)))
        module.unload_pipeline()
        module.unpin()
    steps = inputs[: plan.steps]
    with log.span("import", "split", shard=number, inputs=plan.inputs, phase=plan.phase) as span:
        module.begin_imports()
        # The first has the oldest attributes of what the others own, which they then replace.
        for step, taken in enumerate(_taken_over(plan, steps)):
            module.take_over(step, steps[step].envelope.bitcode, sorted(taken), step == 0)
        if plan.phase != "simplify":
            span.details["bytes"] = import_callees(module, plan, inputs)
        module.begin_walk(plan.private, steps[0].stopped if plan.phase == "conclude" else ())

    stage, runs, inlined = work.steps[0].stage, list[PassRun](), Counter[int]()
    if plan.phase == "inline" and (spread := stage.simplifiers):
        module.stop_walk_at(spread.start, spread.end_of_walk - 1, plan.stop_size)
    elif plan.phase == "conclude":  # Only this step is spliced.
        runs += (run for one in steps for run in one.runs)
        inlined.update(steps[0].inlined)
    runs += work.run(module, log, number, *_what_to_run(stage, plan, steps))

    with log.span("conclude", "split", shard=number):
        module.unload_pipeline()
        sizes, counts = module.end_walk(number)
        inlined.update(counts)
        stopped, passed = module.walk_progress()
        pending = frozenset(sizes.keys() - {*passed, *stopped} if stopped else ())
    with log.span("write", "split", shard=number):
        packed = replace(envelope, bitcode=module.shard_bitcode())
        excerpts = write_excerpts(module, plan, sizes, work.has_debug_info)
        module.close()
    return log.done(Optimized(packed, runs, sizes, inlined, stopped, pending, *excerpts), module)


def _what_to_run(stage: PipelineStage, plan: Walk, steps: list[Optimized]) -> list[Portion]:
    match plan.phase:
        case "all" | "inline" | "resume":
            return [Portion()]
        case "infer":
            pairs = zip(stage.passes, stage.facts, strict=True)
            inferring = [Portion((n, n + 1)) for (n, _), facts in pairs if facts.refines]
            return inferring[-1:] or [Portion((0, 0))]
        case "simplify":
            assert stage.simplifiers
            start, end, _ = stage.simplifiers
            return [Portion((start, end))]
        case "conclude":
            # LLVM goes over an SCC again if its passes have split it, or have made a call direct. A
            # giant one nearly always is. Its marks on simplified functions spare those unchanged.
            assert stage.simplifiers
            _, end, end_of_walk = stage.simplifiers
            stopped = {*steps[0].stopped}
            rest = {*steps[0].pending, *(stopped if stage.inlines else ())}
            return [Portion((end, end_of_walk), stopped), Portion(only=rest)]


def _taken_over(plan: Walk, steps: list[Optimized]) -> list[Set[int]]:
    """The functions that a later step takes from each of the steps before."""
    if plan.phase == "simplify":
        return [_share({f: steps[0].sizes[f] for f in steps[0].stopped}, *plan.share)]
    return [one.sizes.keys() - {*one.stopped} for one in steps]


def _share(sizes: dict[int, int], own: int, count: int) -> frozenset[int]:
    """One of `count` shares of the functions, which are all of about the same size."""
    dealt: list[set[int]] = [set() for _ in range(count)]
    loads = [0] * count
    for function, size in sorted(sizes.items(), key=lambda item: -item[1]):
        lightest = loads.index(min(loads))
        dealt[lightest].add(function)
        loads[lightest] += size
    return frozenset(dealt[own])
