"""What every task is given first, and what surrounds it: a watcher, and a crash handler."""

import signal
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from graphpm.errors import Crash, Error
from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.observe.observation import Observation, Observed
from graphpm.observe.watcher import Watcher, this_task
from graphpm.plan.task import filled
from graphpm.schedulers.workspace import WorkerLost, this_worker
from graphpm.tasks.loaded import LoadedModule
from graphpm.tasks.python import lost_changes


@dataclass(frozen=True)
class TaskContext:
    module: str  # Its name.
    slot: str  # What a worker keeps it under. Two modules may have one name.
    observation: Observation
    count: int = 0  # Of the optional passes that have had their numbers.
    on_crash: Callable[[Crash], object] | None = None
    """Ends the calling process. A worker process has its own."""

    def __reduce__(self) -> tuple[Any, ...]:
        return TaskContext, (self.module, self.slot, self.observation, self.count)

    def open(self) -> tuple[LoadedModule, Log]:
        """The module, for a task that runs on the worker that keeps it, and a new log."""
        loaded: LoadedModule | None = this_worker.workspace.modules.get(self.slot)
        if loaded is None:
            raise WorkerLost(f"{this_worker.name} died")
        return loaded, Log(self.module)

    def keep(self, loaded: object) -> None:
        """Leaves the module in this worker's memory, for its later tasks."""
        this_worker.workspace.modules[self.slot] = loaded

    def free(self, log: Log) -> None:
        if loaded := this_worker.workspace.modules.pop(self.slot, None):
            with log.span("free", "io"):
                loaded.close()


def perform(
    context: TaskContext,
    function: Callable[..., TaskResult[Any, Any]],
    arguments: Sequence[object],
    keys: Sequence[str],
    *inputs: object,
) -> tuple[Any, TaskResult[None, Any]]:
    """Runs a task on the `inputs` that the `Ref`s of these `keys` stand for. Returns its value,
    which is for other tasks, apart from the rest of its result, which is the engine's."""
    values = dict(zip(keys, inputs, strict=True))
    arguments = [filled(one, values) for one in arguments] if values else arguments
    watcher = Watcher(context.observation, context.count)
    watcher.module = context.module

    def crashed(number: int) -> None:
        parts = context.module, _native.position(), f"crashed with {signal.Signals(number).name}"
        crash = Crash(": ".join(filter(None, parts)))
        vars(crash)["seen"] = watcher.seen
        (context.on_crash or this_worker.on_crash)(crash)

    usual, this_task.watcher = this_task.watcher, watcher
    try:
        with lost_changes.refused_in(context.observation.instrumentation, context.module):
            done = _native.guarded(lambda: function(context, *arguments), crashed)
    except Error as problem:
        vars(problem)["seen"] = watcher.seen
        raise
    finally:
        this_task.watcher = usual
    return done.value, replace(done, value=None, seen=watcher.seen, nbytes=payload(done.value))


def payload(value: object) -> int:
    """The bytes of IR or code in a task's value."""
    return sum(map(payload, value)) if isinstance(value, list) else getattr(value, "nbytes", 0)


def seen_before(problem: BaseException) -> list[Observed]:
    """What the task that failed had seen until then."""
    return [vars(problem).pop("seen")] if "seen" in vars(problem) else []
