"""The Dask graph of one split.

    extract 0 -> extract 1 -> extract 2 ----------+
        |            |            |               v
     shard 0      shard 1      shard 2 ...> splice 0 -> splice 1 -> splice 2 -> resume

Extraction overlaps the work on earlier shards. In a CGSCC stage, a shard also waits for those that
hold its callees. Shards that end in code generation are not spliced. The order of splices is
fixed, so nothing in the output depends on timing, nor on which shard goes first.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

from graphpm.errors import Error
from graphpm.plan.summary import Shard
from graphpm.python_passes.user_code import explain
from graphpm.schedulers.scheduler import Task
from graphpm.tasks import cgscc, shards, whole
from graphpm.tasks.splitting import Fork

Order = Callable[[Shard], Any]
"""A sort key: of the shards that can start, the lowest goes first."""
Place = Callable[[Shard, list[str]], str | Iterable[str] | None]
"""Given the names of a cluster's workers, those that may take the shard."""


@dataclass(frozen=True)
class Priorities:
    order: Order | None = None
    place: Place | None = None

    def ranked(self, fork: Fork) -> list[int]:
        """By default, the critical path first."""
        key = self.order or (lambda shard: -shard.critical_path)
        return [shard.number for shard in _call("order", sorted, fork.shards, key=key)]

    def placement(self, shard: Shard) -> Callable[[list[str]], object] | None:
        return partial(_call, "place", self.place, shard) if self.place else None


def _call(what: str, function: Callable[..., Any], *arguments: object, **named: object) -> Any:
    try:
        return function(*arguments, **named)
    except Exception as problem:
        raise Error(f"{what}: {explain(problem)}") from problem


def compiling(home: str, fork: Fork, priorities: Priorities) -> list[Task]:
    ranked = priorities.ranked(fork)
    extracts = _extracts(home, ranked)
    release = Task("release", whole.release, (home,), after=(extracts[-1].key,), home=home)
    compiles = [
        Task(
            f"shard {n}",
            shards.compile_,
            (fork.work, n, set()),
            (f"extract {n}",),
            place=priorities.placement(fork.shards[n]),
        )
        for n in ranked
    ]
    return [*extracts, release, *compiles]


def splicing(home: str, fork: Fork, priorities: Priorities) -> list[Task]:
    ranked = priorities.ranked(fork)
    extracts = _extracts(home, ranked)
    python = any(stage.python for stage in fork.work.stages)

    def run(n: int) -> Task:
        walk = fork.walks[n]
        return Task(
            f"shard {n}",
            cgscc.walk if walk else shards.optimize,
            (fork.work, n, walk) if walk else (fork.work, n),
            (f"extract {n}", *(f"shard {earlier}" for earlier in (walk.inputs if walk else ()))),
            python=python,
            place=priorities.placement(fork.shards[n]),
        )

    final = [
        n for n, walk in enumerate(fork.walks) if not walk or walk.phase in ("all", "conclude")
    ]
    if not fork.walks[0]:  # The largest are done first, unless a script has its own order.
        final.sort(key=lambda n: -fork.shards[n].size)
    chain = [extracts[-1].key, *(f"splice {n}" for n in final)]
    splices = [
        Task(key, whole.splice, (home, n), (f"shard {n}",), (previous,), home)
        for n, (previous, key) in zip(final, pairwise(chain), strict=True)
    ]
    resume = Task("resume", whole.resume, (home, {}, {}), after=(chain[-1],), home=home)
    return [*extracts, *splices, *map(run, ranked), resume]


def _extracts(home: str, ranked: list[int]) -> list[Task]:
    """A chain, as the parent's context can serve one thread at a time."""
    before = [(), *((f"extract {n}",) for n in ranked)]
    return [
        Task(f"extract {n}", whole.extract, (home, n), after=previous, home=home)
        for n, previous in zip(ranked, before, strict=False)
    ]


def in_fixed_order(tasks: Sequence[Task]) -> list[Task]:
    """One in which they could run, and in which no script has a say."""

    def place(task: Task) -> tuple[int, int]:
        kind, _, number = task.key.partition(" ")
        return (1, int(number)) if kind == "shard" and number.isdigit() else (2, 0)

    return sorted(tasks, key=lambda task: (0, 0) if task.function is whole.extract else place(task))
