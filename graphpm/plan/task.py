"""A task: a function and its arguments, as a value. `strategies/protocol.py` makes them.

    extracted = task(extract, 3)(3)
    optimized = task(optimize, 3, site="anywhere")(work, 3, extracted.value)

`extracted.value` is a `Ref`, though mypy takes it for what `extract` returns, and so checks the
call. Each `Ref` among a task's arguments is an edge of the task graph.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import chain, pairwise
from operator import getitem
from typing import Any, Generic, Literal, TypeVar, cast

from graphpm.plan.scheduling.interface import Shard

Value = TypeVar("Value", covariant=True)
Reply = TypeVar("Reply", covariant=True)
Known = TypeVar("Known")

Site = Literal["module", "anywhere", "caller"]
"""Where a task runs: on the worker that has the module in memory, on any, or in the caller."""

Items = frozenset[int] | None
"""The places in a list that a task reads, or None if it reads the value as a whole."""

INPUT = "input"  # The first word of the key of a value that is one of the user's files.


class Ref:
    """Stands for a value that a task is to be given. It may be one of the task's arguments, or be
    in a list or a named tuple among them."""

    def __init__(self, key: str, path: tuple[int, ...] = ()) -> None:
        self.key, self.path = key, path
        self.held: list[Any] = []
        """The value, once it is known and if it is kept. On a cluster that is a future."""

    def __getitem__(self, index: int) -> "Ref":
        """Stands for one item of the value."""
        item = Ref(self.key, (*self.path, index))
        item.held = self.held
        return item

    def __reduce__(self) -> tuple[Any, ...]:
        return Ref, (self.key, self.path)  # The value travels as an input of the task.


def given(key: str, value: Known) -> Known:
    """A `Ref` to a value that no task makes. A cluster is sent it once, and not with each task."""
    (ref := Ref(key)).held.append(value)
    return cast(Known, ref)


@dataclass(frozen=True)
class Task(Generic[Value, Reply]):
    """Its value is for other tasks, and may be IR. Its reply is small, and is for the strategy."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    kind: str  # What traces call it.
    result: Ref  # Its key is the kind, with what tells the task from others of that kind.
    reads: Mapping[str, Ref]  # The `Ref`s among its arguments, by key.
    site: Site = "module"
    keep: bool = False
    """Whether tasks of later plans read its value. Otherwise that is freed after its last
    reader."""
    after: tuple[str, ...] = ()
    """The keys of tasks that must be done first, though it needs nothing that they return."""
    follows: str | None = None
    """A task that it cannot run beside, and that should go first. Either order would be right."""
    rank: tuple[int, Any] = (0, 0)
    """Of the tasks that are ready, in any module, the one with the lowest rank goes first."""
    memory: int = 0  # An estimate of the bytes that it takes while it runs.
    python: bool = False  # It holds the GIL, so by default it goes to a process.
    shard: Shard | None = None  # What a script's `place` is told.

    @property
    def key(self) -> str:
        return self.result.key

    @property
    def value(self) -> Value:
        return cast(Value, self.result)

    @property
    def inputs(self) -> tuple[str, ...]:
        return tuple(self.reads)

    @property
    def items_read(self) -> list[Items]:
        """Of each input."""
        paths: dict[str, set[tuple[int, ...]]] = {key: set() for key in self.reads}
        for ref in refs_in(self.arguments):
            paths[ref.key].add(ref.path[:1])
        return [None if () in own else frozenset(chain(*own)) for own in paths.values()]

    @property
    def waits_for(self) -> tuple[str, ...]:
        return (*self.reads, *self.after, *filter(None, [self.follows]))


AnyTask = Task[Any, Any]


def refs_in(arguments: Sequence[Any]) -> Iterator[Ref]:
    for one in arguments:
        if isinstance(one, Ref):
            yield one
        elif isinstance(one, list) or hasattr(one, "_make"):
            yield from refs_in(one)


def filled(argument: Any, values: Mapping[str, Any]) -> Any:
    """The argument, with each `Ref` replaced by what it stands for."""
    if isinstance(argument, Ref):
        return reduce(getitem, argument.path, values[argument.key])
    if isinstance(argument, list) or hasattr(argument, "_make"):
        return getattr(argument, "_make", list)(filled(one, values) for one in argument)
    return argument


def only(items: Items, value: Any) -> Any:
    """What to send to another process. One task makes the views or slices of many regions, and to
    give each region all of them would take time in the square of their number."""
    if items is None or not isinstance(value, list):
        return value
    return [one if place in items else None for place, one in enumerate(value)]


def is_chain(tasks: Sequence[AnyTask]) -> bool:
    """Whether each waits for the one before it, so that there is nothing to schedule."""
    return all(before.key in task.waits_for for before, task in pairwise(tasks))
