"""One split of a module that is in a worker's memory.

    partition -> extract 0 -> extract 1 -> extract 2 ----+
                    |            |            |          v
                optimize 0   optimize 1   optimize 2 -> splice 0 -> splice 1 -> splice 2 -> rejoin

The module serves one thread at a time, so extraction is a chain, which overlaps the work on earlier
shards. The order of splices is fixed, so nothing in the output depends on timing, nor on which
shard goes first.
"""

from collections.abc import Sequence, Set
from typing import NamedTuple

from graphpm.graph.stages import LIVENESS
from graphpm.llvm.names import readable
from graphpm.plan import memory
from graphpm.plan.goal import Goal
from graphpm.plan.split import Split
from graphpm.plan.task import AnyTask, Task
from graphpm.serialization.envelope import Envelope
from graphpm.strategies import parts
from graphpm.strategies.protocol import Finished, Placement, Saved, Strategy, ask, keys, task
from graphpm.summary.liveness import DeadCode
from graphpm.summary.module import ModuleSummary
from graphpm.tasks.parts.cgscc import optimize_sccs
from graphpm.tasks.parts.compile import Compiled, compile_
from graphpm.tasks.parts.extract import extract, partition, release
from graphpm.tasks.parts.join import Code
from graphpm.tasks.parts.optimize import Optimized, optimize
from graphpm.tasks.parts.shard import ShardSource
from graphpm.tasks.parts.splice import rejoin, splice
from graphpm.tasks.parts.work import PartWork
from graphpm.tasks.whole import checkpoint


class _Cut(NamedTuple):
    """The tasks that cut the shards, and what the shards' own tasks need of them."""

    tasks: list[AnyTask]
    work: PartWork
    shards: dict[int, Envelope]
    placements: dict[int, Placement]
    critical_paths: list[int]


def spliced(split: Split, goal: Goal, module: ModuleSummary) -> Strategy[ModuleSummary]:
    """Takes the shards through function stages or a CGSCC stage, and back into the module."""
    cut, laid_out = _cut(split, goal, module), split.layout.parts
    if split.is_walk:
        optimized = _in_cgscc_rounds(split, cut)
        final = [n for n, part in enumerate(laid_out) if part.walk and part.walk.is_final]
        final.sort(key=lambda n: -cut.critical_paths[n])  # The order in which they usually end.
    else:
        optimized = [
            task(optimize, n, **cut.placements[n])(cut.work, n, cut.shards[n])
            for n in range(len(laid_out))
        ]
        # The largest are done first, unless a script has its own order.
        final = sorted(range(len(laid_out)), key=lambda n: -laid_out[n].size)
    splices, after = [], keys(*cut.tasks[1:])
    for n in final:
        splices.append(task(splice, n, after=after)(n, optimized[n].value))
        after = keys(splices[-1])
    return (yield from ask(task(rejoin, after=after)(), after=[*cut.tasks, *optimized, *splices]))


def _in_cgscc_rounds(split: Split, cut: _Cut) -> list[Task[Optimized, None]]:
    """Each shard also waits for those that hold its callees."""
    tasks: list[Task[Optimized, None]] = []
    for n, part in enumerate(split.layout.parts):
        assert part.walk
        callees = [tasks[earlier].value for earlier in part.walk.inputs]
        tasks.append(
            task(optimize_sccs, n, **cut.placements[n])(
                cut.work, n, part.walk, cut.shards[n], callees
            )
        )
    return tasks


def compiled(split: Split, goal: Goal, module: ModuleSummary) -> Strategy[Finished]:
    """Takes the shards through the remaining stages to object files, and joins those."""
    saving = [task(checkpoint, keep=True)()] if _needs_checkpoint(goal, module) else []
    finds_liveness = any(LIVENESS in stage.stale for stage in split.stages)
    cut = _cut(split, goal, module, after=keys(*saving), keep_shards=finds_liveness)
    released = task(release, after=keys(*cut.tasks[1:]), keep=True)()
    compiles = [_compile(cut, n) for n in range(len(cut.shards))]
    replies = yield [*saving, *cut.tasks, released, *compiles]
    saved = Saved(saving[0].value, replies.start) if saving else None
    results, dead = [replies.of(one) for one in compiles], list[str]()
    if finds_liveness:
        dead = yield from _without_harmful_dead_code(cut, compiles, results)
    work, codes = cut.work, [one.value for one in compiles]
    del cut, compiles  # They hold the shards' bitcode, which the join has no use for.
    return (yield from parts.joined(work, released.value, codes, results, dead, saved))


def _without_harmful_dead_code(
    cut: _Cut, compiles: list[Task[Code, Compiled]], results: list[Compiled]
) -> Strategy[list[str]]:
    """Finds the code that shards have kept only for each other, and returns its names. A shard is
    compiled again, and replaced in the lists, if it has any that could do harm."""
    found = DeadCode([one.uses for one in results if one.uses])
    harmful = found.harmful(n for n, one in enumerate(results) if one.failure)
    if again := {n: _compile(cut, n, dead) for n, dead in enumerate(harmful) if dead}:
        replies = yield [*again.values()]
        for n, one in again.items():
            compiles[n], results[n] = one, replies.of(one)
    return found.dead


def _compile(cut: _Cut, number: int, dead: Set[str] = frozenset()) -> Task[Code, Compiled]:
    names = ", ".join(map(readable, sorted(dead)[:3])) + ", and more" * (len(dead) > 3)
    again = names and (
        f"it is compiled again without {names}, which no shard needs after all, and which "
        f"could fail the link or show in a section"
    )
    placement: Placement = {**cut.placements[number], "keep": True}
    return task(compile_, number, **placement)(
        cut.work, number, ShardSource(cut.shards[number], dead), again
    )


def _cut(
    split: Split,
    goal: Goal,
    module: ModuleSummary,
    after: Sequence[str] = (),
    *,
    keep_shards: bool = False,
) -> _Cut:
    shards = parts.described(split.layout, module.symbols, goal.name, split.stages[0].scope)
    sizes = [memory.of_shard(one.size, module.outline.debug_info) for one in shards]
    placements = parts.placed(shards, goal.order, sizes, python=split.has_python)
    work = task(partition, after=tuple(after), keep=split.makes_code)(split)
    extracts: dict[int, Task[Envelope, None]] = {}
    before = None
    for n in placements:
        extracts[n] = task(extract, n, after=keys(work), follows=before, keep=keep_shards)(n)
        before = extracts[n].key
    envelopes = {n: one.value for n, one in extracts.items()}
    paths = [one.critical_path for one in shards]
    return _Cut([work, *extracts.values()], work.value, envelopes, placements, paths)


def _needs_checkpoint(goal: Goal, module: ModuleSummary) -> bool:
    """Shards can fail where the whole module would not, because of assembly or debug info. If the
    work that has led here cannot be repeated, a copy of the module is the way back."""
    risky = module.symbols.assembly or module.outline.debug_info or module.forbidden_calls
    return not goal.repeatable and bool(risky or goal.compares)
