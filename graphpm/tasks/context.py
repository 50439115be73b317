"""What every task is given first, and what surrounds it: a watcher, and a crash handler."""

import signal
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from graphpm.errors import Crash, Error
from graphpm.frozen import frozen
from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.observe.observation import Observation, Observed
from graphpm.observe.watcher import Watcher, this_task
from graphpm.schedulers.workspace import WorkerLost, this_worker
from graphpm.tasks.loaded import LoadedModule
from graphpm.tasks.python import lost_changes

Value = TypeVar("Value")


@frozen
class TaskContext:
    module: str  # Its name.
    home: str  # What a worker keeps it under. Two modules may have one name.
    observation: Observation
    count: int = 0  # Of the optional passes that have had their numbers.
    last_words: Callable[[Crash], object] | None = None
    """Ends the calling process. A worker process has its own."""

    def __reduce__(self) -> tuple[Any, ...]:
        return TaskContext, (self.module, self.home, self.observation, self.count)

    def open(self) -> tuple[LoadedModule, Log]:
        """For a task that runs where the module is."""
        loaded: LoadedModule | None = this_worker.workspace.modules.get(self.home)
        if loaded is None:
            raise WorkerLost(f"{this_worker.name} died")
        return loaded, Log(self.module)

    def keep(self, loaded: object) -> None:
        this_worker.workspace.modules[self.home] = loaded

    def free(self, log: Log) -> None:
        if loaded := this_worker.workspace.modules.pop(self.home, None):
            with log.span("free", "io"):
                loaded.module.close()


def perform(
    context: TaskContext, function: Callable[..., TaskResult[Value]], *arguments: object
) -> tuple[Value, TaskResult[None]]:
    """Returns the value, which is for other tasks, apart from the report, which is the engine's."""
    watcher = Watcher(context.observation, context.count)
    watcher.module = context.module

    def crashed(number: int) -> None:
        parts = context.module, _native.position(), f"crashed with {signal.Signals(number).name}"
        crash = Crash(": ".join(filter(None, parts)))
        vars(crash)["seen"] = watcher.seen
        (context.last_words or this_worker.last_words)(crash)

    usual, this_task.watcher = this_task.watcher, watcher
    try:
        with lost_changes.refused_in(context.observation.instrumentation, context.module):
            done = _native.guarded(lambda: function(context, *arguments), crashed)
    except Error as problem:
        vars(problem)["seen"] = watcher.seen
        raise
    finally:
        this_task.watcher = usual
    report: TaskResult[Any] = done
    return done.value, replace(report, value=None, seen=watcher.seen, nbytes=payload(done.value))


def payload(value: object) -> int:
    """The bytes of IR or code in a task's value."""
    return sum(map(payload, value)) if isinstance(value, list) else getattr(value, "nbytes", 0)


def seen_before(problem: BaseException) -> list[Observed]:
    """What the task that failed had seen until then."""
    return [vars(problem).pop("seen")] if "seen" in vars(problem) else []
