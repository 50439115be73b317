"""A task, as plain data. `tasks/kinds.py` has the function for each kind."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Literal

from graphpm.frozen import frozen
from graphpm.plan.scheduling.interface import Shard


@frozen
class Task:
    kind: str
    part: int | str | None = None  # Tells it from others of its kind, as a shard's number does.
    arguments: tuple[Any, ...] = ()
    inputs: tuple[str, ...] = ()
    """The keys of the values that it is given after its arguments. Each is that of a task of the
    same plan, or of a value that was there before the plan."""
    after: tuple[str, ...] = ()
    """Tasks that must be done first, though it needs nothing that they return."""
    follows: str | None = None
    """A task that it cannot run beside, and that should go first. Either order would be right."""
    site: Literal["module", "anywhere", "caller"] = "module"
    """Where it runs: on the worker that has the module in memory, on any, or in the caller."""
    priority: int = 0  # Of the tasks that are ready, the highest goes first.
    memory: int = 0  # An estimate of the bytes that it takes while it runs.
    python: bool = False  # It holds the GIL, so by default it goes to a process.
    shard: Shard | None = None  # What a script's `place` is told.

    @property
    def key(self) -> str:
        return self.kind if self.part is None else f"{self.kind} {self.part}"

    @property
    def waits_for(self) -> tuple[str, ...]:
        return (*self.inputs, *self.after, *filter(None, [self.follows]))


def is_chain(tasks: Sequence[Task]) -> bool:
    """Whether each waits for the one before it, so that there is nothing to schedule."""
    return all(before.key in task.waits_for for before, task in pairwise(tasks))
