"""What graphpm asks of Dask's scheduler process.

The scheduler needs no graphpm. So each of these gives a closure, which is sent by value.
"""

from collections.abc import Callable, Collection
from typing import Any


def is_running(run: str) -> Callable[..., bool]:
    """A run lasts while its client holds a future of that name. So it also ends when the client is
    killed. Its events are then dropped, of which Dask would keep the last thousand."""

    def ask(dask_scheduler: Any = None) -> bool:
        if run not in dask_scheduler.tasks:
            dask_scheduler._broker.truncate(run)  # There is no public way.
        return run in dask_scheduler.tasks

    return ask


def drop_events(run: str) -> Callable[..., None]:
    return lambda dask_scheduler=None: dask_scheduler._broker.truncate(run)


def can_progress(batches: Collection[str]) -> Callable[..., bool]:
    """Whether some task of these batches is under way, or waits only for its turn."""

    def ask(dask_scheduler: Any = None) -> bool:
        running = dask_scheduler.running  # Those that have not paused for lack of memory.
        for key, task in dask_scheduler.tasks.items():
            if isinstance(key, tuple) and str(key[0]).rpartition("-")[2] in batches:
                worker = task.processing_on
                if worker in running or (worker and task in worker.executing):
                    return True
                if task.state == "queued" and running:
                    return True
        return False

    return ask
