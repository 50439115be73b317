"""The task that takes one shard through a CGSCC stage. `plan/parts/cgscc.py` lays them out."""

from collections import Counter, defaultdict
from functools import partial

from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.plan.parts.layout import Walk
from graphpm.serialization.envelope import Envelope
from graphpm.summary.reach import components, reached
from graphpm.tasks.context import TaskContext
from graphpm.tasks.parts.optimize import Optimized
from graphpm.tasks.parts.shard import read_shard, write_shard
from graphpm.tasks.parts.work import PartWork
from graphpm.tasks.stages import ALL_PASSES

# The largest callees to import, in instructions: a shard's own, then theirs, and so on.
_IMPORT_SIZES = (600, 600, 600, 300)
_MERELY_NAMED = 100  # Such as in a table of virtual functions.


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
    return work.cached(Optimized, (number, plan, shard, earlier), compute, shard.name, number)


def _walk(
    work: PartWork, number: int, plan: Walk, envelope: Envelope, inputs: list[Optimized]
) -> TaskResult[Optimized, None]:
    module = read_shard(work, number, envelope, log := Log(envelope.name), (plan.phase, plan.share))
    with log.span("import", "split", shard=number, inputs=plan.inputs, phase=plan.phase):
        module.begin_imports()
        if plan.phase in ("all", "inline"):
            _import_callees(module, plan, inputs)
        else:
            _take_over(module, plan, inputs)
        module.begin_walk(plan.private)

    start, end = work.steps[0].stage.simplifiers or ALL_PASSES
    inlined: Counter[int] = Counter()
    if plan.phase == "conclude":
        first, *shares = inputs
        simplified = {function for share in shares for function in share.sizes}
        runs = [run for one in inputs for run in one.runs]  # Only this step is spliced.
        runs += work.run(module, log, number, (end, ALL_PASSES[1]), simplified)
        runs += work.run(module, log, number, only=set(first.released))
        inlined.update(first.inlined)
    else:
        passes = {"inline": (0, start), "simplify": (start, end)}.get(plan.phase, ALL_PASSES)
        runs = work.run(module, log, number, passes)

    with log.span("conclude", "split", shard=number):
        module.unload_pipeline()
        sizes, taken = module.end_walk(number)
        inlined.update(taken)
        released = _released(sizes, module.owned_calls()) if plan.phase == "inline" else frozenset()
    packed = write_shard(envelope, module, log, number)
    return log.done(Optimized(packed, runs, sizes, inlined, released), module)


def _import_callees(module: _native.IRModule, plan: Walk, inputs: list[Optimized]) -> None:
    owners = {function: number for number, one in enumerate(inputs) for function in one.sizes}
    private = set(plan.private)
    for depth, limit in enumerate(_IMPORT_SIZES):
        wanted: dict[int, list[int]] = defaultdict(list)
        for function, called, mandatory in module.missing_bodies():
            if (number := owners.get(function)) is None:
                continue
            small = inputs[number].sizes[function] <= (limit if called else _MERELY_NAMED)
            if small or mandatory or function in private:
                wanted[number].append(function)
                del owners[function]
            elif not depth:  # Still, its attributes. Deeper down, they come with its caller.
                wanted.setdefault(number, [])
        for number in sorted(wanted):
            module.take_bodies(number, inputs[number].envelope.bitcode, wanted[number], False)


def _released(sizes: dict[int, int], calls: dict[int, list[int]]) -> frozenset[int]:
    """The functions that the largest remaining SCC no longer reaches. LLVM would visit them again,
    after it."""
    largest = max(components({f: calls.get(f, []) for f in sizes}), key=len, default=[])
    return frozenset(sizes.keys() - reached(largest, lambda caller: calls.get(caller, ())))


def _take_over(module: _native.IRModule, plan: Walk, inputs: list[Optimized]) -> None:
    """For a later step of a giant SCC: takes its functions from the steps before."""
    first, *shares = inputs
    if plan.phase == "conclude":
        wanted = [first.released, *(frozenset(share.sizes) for share in shares)]
    else:
        wanted = [
            _share(
                {f: size for f, size in first.sizes.items() if f not in first.released}, *plan.share
            )
        ]
    # The first has the oldest attributes of what the others own, which they then replace.
    for number, one in enumerate(inputs):
        module.take_bodies(number, one.envelope.bitcode, sorted(wanted[number]), True)


def _share(sizes: dict[int, int], own: int, count: int) -> frozenset[int]:
    """One of `count` shares of the functions, which are all of about the same size."""
    dealt: list[set[int]] = [set() for _ in range(count)]
    loads = [0] * count
    for function, size in sorted(sizes.items(), key=lambda item: -item[1]):
        lightest = loads.index(min(loads))
        dealt[lightest].add(function)
        loads[lightest] += size
    return frozenset(dealt[own])
