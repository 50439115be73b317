"""The task that takes one shard through a CGSCC stage. `plan/parts/cgscc.py` lays them out."""

from collections import Counter
from dataclasses import replace
from functools import partial

from graphpm.graph.stages import PipelineStage
from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.plan.parts.layout import Walk
from graphpm.serialization.envelope import Envelope
from graphpm.summary.reach import components, reached
from graphpm.tasks.context import TaskContext
from graphpm.tasks.parts.imports import import_callees, write_excerpts
from graphpm.tasks.parts.optimize import Optimized
from graphpm.tasks.parts.shard import read_shard
from graphpm.tasks.parts.work import PartWork
from graphpm.tasks.stages import ALL_PASSES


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
        before.run(module, log, number, only=set(plan.deferred))
        module.unload_pipeline()
        module.unpin()
    with log.span("import", "split", shard=number, inputs=plan.inputs, phase=plan.phase) as span:
        module.begin_imports()
        if plan.phase in ("simplify", "conclude", "resume"):
            _take_over(module, plan, inputs)
        if plan.phase not in ("simplify", "conclude"):
            span.details["bytes"] = import_callees(module, plan, inputs)
        module.begin_walk(plan.private)

    stage, inlined = work.steps[0].stage, Counter[int]()
    if plan.phase == "conclude":
        first, *shares = inputs
        simplified = {function for share in shares for function in share.sizes}
        runs = [run for one in inputs for run in one.runs]  # Only this step is spliced.
        runs += work.run(module, log, number, _passes(stage, plan.phase), simplified)
        runs += work.run(module, log, number, only=set(first.released))
        inlined.update(first.inlined)
    else:
        runs = work.run(module, log, number, _passes(stage, plan.phase))

    with log.span("conclude", "split", shard=number):
        module.unload_pipeline()
        sizes, taken = module.end_walk(number)
        inlined.update(taken)
        released = _released(sizes, module.owned_calls()) if plan.phase == "inline" else frozenset()
    with log.span("write", "split", shard=number):
        packed = replace(envelope, bitcode=module.shard_bitcode())
        excerpts = write_excerpts(module, plan, sizes, work.has_debug_info)
        module.close()
    done = Optimized(packed, runs, sizes, inlined, released, *excerpts)
    return log.done(done, module)


def _passes(stage: PipelineStage, phase: str) -> tuple[int, int]:
    """The range of the stage's passes that a step runs."""
    start, end = stage.simplifiers or ALL_PASSES
    pairs = zip(stage.passes, stage.facts, strict=True)
    inferring = [(index, index + 1) for (index, _), facts in pairs if facts.refines]
    return {
        "inline": (0, start),
        "simplify": (start, end),
        "conclude": (end, ALL_PASSES[1]),
        "infer": inferring[-1] if inferring else (0, 0),
    }.get(phase, ALL_PASSES)


def _released(sizes: dict[int, int], calls: dict[int, list[int]]) -> frozenset[int]:
    """The functions that the largest remaining SCC no longer reaches. LLVM would visit them again,
    after it."""
    largest = max(components({f: calls.get(f, []) for f in sizes}), key=len, default=[])
    return frozenset(sizes.keys() - reached(largest, lambda caller: calls.get(caller, ())))


def _take_over(module: _native.IRModule, plan: Walk, inputs: list[Optimized]) -> None:
    """For a later step: takes its functions from the steps before."""
    first, *shares = inputs
    if plan.phase == "resume":
        wanted = [frozenset(first.sizes)]
    elif plan.phase == "conclude":
        wanted = [first.released, *(frozenset(share.sizes) for share in shares)]
    else:
        wanted = [
            _share(
                {f: size for f, size in first.sizes.items() if f not in first.released}, *plan.share
            )
        ]
    # The first has the oldest attributes of what the others own, which they then replace.
    for number, functions in enumerate(wanted):
        module.take_over(number, inputs[number].envelope.bitcode, sorted(functions), number == 0)


def _share(sizes: dict[int, int], own: int, count: int) -> frozenset[int]:
    """One of `count` shares of the functions, which are all of about the same size."""
    dealt: list[set[int]] = [set() for _ in range(count)]
    loads = [0] * count
    for function, size in sorted(sizes.items(), key=lambda item: -item[1]):
        lightest = loads.index(min(loads))
        dealt[lightest].add(function)
        loads[lightest] += size
    return frozenset(dealt[own])
