"""What a task can see of the worker that runs it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from graphpm.errors import Crash, Error
from graphpm.llvm import _native
from graphpm.schedulers.process_pool import ProcessPool
from graphpm.serialization.trace import CALLER

Answer = TypeVar("Answer")

_ATTEMPTS = 3


class Crashed(Crash):
    """As its parent sees a worker's crash or hang. It has yet to be given its module's name."""


class WorkerLost(Error):
    """A worker died and took a module with it. Starting that module again costs only time."""

    final = False
    """It has happened in every attempt, so no caller is to try again."""


def attempts(work: Callable[[], Answer]) -> Answer:
    """Starts `work` anew if its worker is killed, unless a part of it has had its attempts."""
    for _ in range(_ATTEMPTS):
        try:
            return work()
        except WorkerLost as loss:
            if loss.final:
                raise
            last = WorkerLost(f"{loss}, in each of {_ATTEMPTS} attempts")
    last.final = True
    raise last


@dataclass
class Workspace:
    """Lasts for one run. Threads share one, and each process has its own."""

    variables: Literal["callers", "copies", "either"] = "copies"
    """Whose Python variables its passes have. By default a thread has the caller's, but a larger
    module would have gone to a process, which has copies."""
    modules: dict[str, Any] = field(default_factory=dict)
    """Whole modules, kept between tasks so that they need no trip through bitcode."""
    cancellation: _native.Cancellation = field(default_factory=_native.Cancellation)
    processes: ProcessPool[Any] = field(default_factory=ProcessPool)

    def stop(self) -> None:
        self.cancellation.request()
        self.processes.close()

    def clear(self) -> None:
        """Once no task is running."""
        self.modules.clear()
        self.processes.close()


class _ThisWorker(threading.local):
    name: str = CALLER
    workspace = Workspace("callers")
    on_crash: Callable[[Crash], object]
    """In a worker process: tells its parent of a crash, and ends it."""
    ask_parent: Callable[[Any], Any]
    """In a worker process: see `WorkerProcess.ask`."""


this_worker = _ThisWorker()
