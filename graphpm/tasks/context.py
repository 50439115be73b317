"""What surrounds every task: its watcher, and its last words if it should crash."""

import signal
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from graphpm.errors import Crash, Error
from graphpm.llvm import _native
from graphpm.observe.observation import Observation, Observed
from graphpm.observe.watcher import Watcher, this_task
from graphpm.schedulers.workspace import this_worker
from graphpm.tasks.log import TaskResult


@dataclass(frozen=True)
class TaskContext:
    observation: Observation
    module: str
    count: int  # Of the optional passes that have had their numbers.
    last_words: Callable[[Crash], object] | None = None
    """Ends the calling process. A worker process has its own."""

    def __reduce__(self) -> tuple[Any, ...]:
        return TaskContext, (self.observation, self.module, self.count)


def perform(
    errand: TaskContext, function: Callable[..., TaskResult[Any]], *arguments: object
) -> TaskResult[Any]:
    watcher = Watcher(errand.observation, errand.count)
    watcher.module = errand.module

    def crashed(number: int) -> None:
        parts = errand.module, _native.position(), f"crashed with {signal.Signals(number).name}"
        crash = Crash(": ".join(filter(None, parts)))
        vars(crash)["seen"] = watcher.seen
        (errand.last_words or this_worker.last_words)(crash)

    usual, this_task.watcher = this_task.watcher, watcher
    try:
        done = _native.guarded(lambda: function(*arguments), crashed)
    except Error as problem:
        vars(problem)["seen"] = watcher.seen
        raise
    finally:
        this_task.watcher = usual
    return replace(done, seen=watcher.seen)


def seen_before(problem: BaseException) -> list[Observed]:
    """What the task that failed had seen until then."""
    return [vars(problem).pop("seen")] if "seen" in vars(problem) else []
