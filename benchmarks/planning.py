"""How the planning of a link by regions grows, on generated programs of up to a million functions.

It is all that one core does between the summaries and the first region: the merge of the summaries,
and the cut. The regions themselves are not compiled.
"""

import random
import statistics
import time
from pathlib import Path
from typing import Any, cast

from measure import report

from graphpm.allocator import collect_seldom
from graphpm.api.options import Options
from graphpm.api.pipeline import Pipeline
from graphpm.llvm import _native
from graphpm.llvm.source import Source
from graphpm.llvm.target import Target
from graphpm.observe.observation import Observation
from graphpm.plan.goal import Merge
from graphpm.plan.task import INPUT, AnyTask
from graphpm.schedulers.workspace import Workspace, this_worker
from graphpm.serialization.envelope import Envelope
from graphpm.strategies import regions
from graphpm.strategies.protocol import Replies
from graphpm.strategies.request import LinkInputs, Request
from graphpm.tasks.context import TaskContext, perform
from graphpm.tasks.load import merge
from graphpm.tasks.python.hooks import ModuleHooks

_EACH = 500  # Functions in a module. The first of each ten is global.
_PADDING = "".join(f"  %p{n + 1} = mul i32 %p{n}, %p{n}\n" for n in range(10))


def _module(number: int, modules: int) -> bytes:
    """Each function calls the next, and one that is a little further on. Each global one also calls
    one of any module, and the first leads to the next module, so that nothing is dead. A third
    are there to be imported."""
    chance = random.Random(number)

    def name(module: int, place: int) -> str:
        return f"@local{place}" if place % 10 else f"@f{module}.{place}"

    lines, outside = [f'target triple = "{_native.host_triple()}"'], set[str]()
    for place in range(_EACH):
        callees = [
            name(number, n) for n in (place + 1, place + chance.randrange(2, 20)) if n < _EACH
        ]
        others = [] if place % 10 else [chance.randrange(modules)]
        others += [number + 1] if not place and number + 1 < modules else []
        for other in others:
            callees.append(
                name(other, 0 if other == number + 1 else chance.randrange(0, _EACH, 10))
            )
            outside.update(callees[-1:] if other != number else ())
        calls = "".join(f"  call i32 {callee}(i32 %p10)\n" for callee in callees)
        linkage, apart = "internal" if place % 10 else "", "noinline" if place % 3 else ""
        lines.append(f"define {linkage} i32 {name(number, place)}(i32 %p0) {apart} {{")
        lines.append(f"{_PADDING}{calls}  ret i32 %p10\n}}")
    lines += (f"declare i32 {callee}(i32)" for callee in sorted(outside))
    return Source(f"{number}.ll", "\n".join(lines).encode()).parse().bitcode(use_list_order=False)


def _seconds(functions: int) -> float:
    count, context = functions // _EACH, TaskContext(merge.NAME, "", Observation())
    job = Options().job(Pipeline("lto<O2>")._recipe.fresh(role="link"), "obj", Target())
    envelopes, resolutions = [], []
    for number in range(count):
        info = _native.inspect_bitcode(bitcode := _module(number, count))
        envelopes.append(Envelope(f"{number}.o", info.triple, (), (), bitcode))
        defined = [(name, "plx" if name == "f0.0" else "pl") for name in info.defined]
        resolutions.append([*defined, *((name, "l") for name in info.undefined)])
    inputs = LinkInputs(envelopes, merge.Resolved(resolutions, merge.MergeSettings()))
    goal, hooks = job.goal(merge.NAME, Merge("regions")), ModuleHooks(job.recipe)
    strategy = regions.link(Request(goal, inputs, job, job.stages, hooks, ()), inputs)
    values: dict[str, Any] = {f"{INPUT} {n}": one for n, one in enumerate(envelopes)}

    def reply_of(task: AnyTask) -> Any:
        given = (values[key] for key in task.inputs)
        values[task.key], done = perform(
            context, task.function, task.arguments, task.inputs, *given
        )
        return done.reply

    this_worker.workspace = Workspace()  # It holds the merged summaries.
    *summarizing, merging = cast(list[AnyTask], next(strategy))
    for task in summarizing:
        reply_of(task)
    start = time.thread_time()
    plan = cast(list[AnyTask], strategy.send(Replies({merging.key: reply_of(merging)})))
    seconds = time.thread_time() - start
    assert sum(len(task.shard.functions) for task in plan if task.shard) == functions
    return seconds


def planning(out: Path, rounds: int) -> None:
    collect_seldom()
    before = statistics.median(_seconds(10_000) for _ in range(rounds))
    for functions in (100_000, 1_000_000):
        seconds = statistics.median(_seconds(functions) for _ in range(rounds))
        figures = f"{seconds / before:.1f}x; {seconds:.2f} s against {before:.2f} s"
        job, met = f"plan {functions:,} functions", seconds <= 12 * before
        report(job, "a tenth as many", figures, "at most 12x", met)
        before = seconds
