"""What graphpm asks of Dask's scheduler process.

Each of these gives a closure, which is sent by value, so that the scheduler need not import it.
"""

from collections.abc import Callable, Collection
from typing import Any


def is_running(client: str, run: str) -> Callable[..., bool]:
    """A run lasts while its client holds a future of that name. So it also ends when the client is
    killed, and its events are then emptied."""
    empty = empty_events(client, run)

    def ask(dask_scheduler: Any = None) -> bool:
        if run not in dask_scheduler.tasks:
            empty(dask_scheduler)
        return run in dask_scheduler.tasks

    return ask


def empty_events(client: str, run: str) -> Callable[..., None]:
    """See `events.py`."""

    def empty(dask_scheduler: Any = None) -> None:
        for _, event in dask_scheduler.get_events(client):
            if isinstance(event, dict) and event.get("action") == run:
                event["message"] = ()

    return empty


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
