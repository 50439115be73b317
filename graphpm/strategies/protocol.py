"""A strategy is a generator that yields the tasks to run next, and is sent their replies.

    def read_and_write(request):
        module = yield from ask(task(read)(request.job, request.source))
        written = task(write, keep=True)("")
        yield [written]
        return written.value

The tasks of one `yield` are a *plan*, and run in parallel as far as their edges allow. A strategy
plans as far as it can without knowing what they will find. `engine/loop.py` is the other side.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, Concatenate, NamedTuple, ParamSpec, TypedDict, TypeVar, Unpack, cast

from graphpm.observe.log import TaskResult
from graphpm.plan.scheduling.interface import Shard, Whole
from graphpm.plan.task import AnyTask, Ref, Site, Task, refs_in
from graphpm.tasks.context import TaskContext
from graphpm.tasks.whole import Checkpoint, Output

Parameters = ParamSpec("Parameters")
Value = TypeVar("Value")
Reply = TypeVar("Reply")
Outcome = TypeVar("Outcome")


class Mark(NamedTuple):
    """A moment in a module's build, as how much had been logged by then."""

    warnings: int
    records: int
    seen: int
    numbered: int  # The optional passes that a bisection had counted.


class Replies(NamedTuple):
    by_key: Mapping[str, Any]
    start: Mark | None = None  # The moment just before the plan, for a `Rewind`.

    def of(self, task: Task[Any, Reply]) -> Reply:
        return cast(Reply, self.by_key[task.key])


class Rewind(NamedTuple):
    """Drops the warnings and records of the work since a mark, which is to be done another way."""

    to: Mark | None = None  # By default, the module's own start.


Strategy = Generator[Sequence[AnyTask] | Rewind, Replies, Outcome]


class Saved(NamedTuple):
    """A copy of a module, to go back to if the work that has led to it cannot be repeated."""

    checkpoint: Checkpoint
    mark: Mark | None


class Finished(NamedTuple):
    output: Output
    was_split: bool = False
    saved: Saved | None = None


class SplitFailed(Exception):
    """Parts have failed at something that the whole module might not."""

    def __init__(
        self, why: Whole, saved: Saved | None = None, *, shards_could: bool = False
    ) -> None:
        """`shards_could` if only regions are at fault, and nothing that they share with shards."""
        self.why, self.saved, self.shards_could = why, saved, shards_could


class Placement(TypedDict, total=False):
    """The fields of a `Task` that say when and where it runs."""

    site: Site
    keep: bool
    after: tuple[str, ...]
    follows: str | None
    rank: tuple[int, Any]
    memory: int
    python: bool
    shard: Shard | None


def task(
    function: Callable[Concatenate[TaskContext, Parameters], TaskResult[Value, Reply]],
    part: int | str | None = None,
    *,
    kind: str = "",
    **placement: Unpack[Placement],
) -> Callable[Parameters, Task[Value, Reply]]:
    """As with `dask.delayed`, the result is called in place of the function. The task's kind is by
    default the function's name, and `part` tells it from the plan's others of that kind."""
    kind = kind or function.__name__.strip("_").replace("_", "-")

    def called(*arguments: Parameters.args, **keywords: Parameters.kwargs) -> Task[Value, Reply]:
        assert not keywords
        result = Ref(kind if part is None else f"{kind} {part}")
        reads = {ref.key: ref for ref in refs_in(arguments)}
        return Task(function, arguments, kind, result, reads, **placement)

    return called


def ask(last: Task[Any, Reply], after: Sequence[AnyTask] = ()) -> Strategy[Reply]:
    """Runs a plan that ends in one task, and returns that task's reply."""
    return (yield [*after, last]).of(last)


def keys(*tasks: AnyTask) -> tuple[str, ...]:
    return tuple(one.key for one in tasks)
