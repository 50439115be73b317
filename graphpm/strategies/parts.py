"""What shards and regions share: how their tasks are described and ordered, and their join."""

from collections.abc import Sequence

from graphpm.errors import Error, explain
from graphpm.plan.goal import Order
from graphpm.plan.parts.layout import Layout, Part
from graphpm.plan.scheduling.interface import Shard
from graphpm.strategies.protocol import Finished, Placement, Saved, SplitFailed, Strategy, ask, task
from graphpm.summary.flags import FUNCTION
from graphpm.summary.symbols import Symbols
from graphpm.tasks.parts.compile import Compiled
from graphpm.tasks.parts.join import Code, JoinPlan, join
from graphpm.tasks.parts.work import PartWork


def described(layout: Layout, symbols: Symbols, module: str, scope: str) -> list[Shard]:
    """The parts, as a user's `order` and `place` are told of them."""
    parts, names, flags = layout.parts, symbols.labels, symbols.flags
    sizes = [part.size + _taken_in(part, symbols) for part in parts]
    paths = sizes.copy()
    for number, part in reversed(list(enumerate(parts))):
        for earlier in part.walk.inputs if part.walk else ():
            paths[earlier] = max(paths[earlier], sizes[earlier] + paths[number])
    functions = (
        tuple(names[s] for s in sorted(part.owned) if flags[s] & FUNCTION) for part in parts
    )
    return [
        Shard(module, scope, n, own, parts[n].size, paths[n]) for n, own in enumerate(functions)
    ]


def _taken_in(part: Part, symbols: Symbols) -> int:
    """The size of what the inliner may move into a shard. A C++ file's static initializer is small
    until it has taken in the hundreds of functions that only it calls."""
    if not part.walk or not (private := {*part.walk.private} - {*part.owned}):
        return 0
    return symbols.size(private)


def placed(
    shards: Sequence[Shard], order: Order | None, memory: Sequence[int], *, python: bool = False
) -> dict[int, Placement]:
    """For each part's task, by its number and in the order in which they are to start. By default
    the critical path is first. All come after the module's own tasks, which others may wait for."""
    try:
        ranks = [order(one) if order else -one.critical_path for one in shards]
        in_order = sorted(range(len(shards)), key=ranks.__getitem__)
    except Exception as problem:
        raise Error(f"order: {explain(problem)}") from problem
    return {
        n: Placement(
            site="anywhere", rank=(1, ranks[n]), memory=memory[n], python=python, shard=shards[n]
        )
        for n in in_order
    }


def joined(
    work: PartWork,
    plan: JoinPlan,
    codes: list[Code],
    replies: Sequence[Compiled],
    dead: Sequence[str] | None = None,
    saved: Saved | None = None,
) -> Strategy[Finished]:
    """Makes one object file of the parts', or raises `SplitFailed`."""
    joining = task(join, site="caller", keep=True)(work, plan, codes, dead and tuple(dead))
    failure = next((one.failure for one in replies if one.failure), None) or (
        yield from ask(joining)
    )
    if failure:
        raise SplitFailed(failure, saved)
    return Finished(joining.value, was_split=True, saved=saved)
