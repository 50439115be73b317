"""Brings the workers' messages to their run in the client, as Dask's events.

Dask's scheduler keeps the last thousand events of each topic, and has no public way to drop them.
It does drop those of the topic that is named after a client, some time after that client has left.
So all of a client's runs share that topic, and `on_scheduler.py` empties a run's messages as it
ends.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

Handler = Callable[[Sequence[Any]], None]

_handlers: dict[str, dict[str, Handler]] = {}  # By client, and by run.
_lock = threading.Lock()


def send(worker: Any, client: str, run: str, *message: object) -> None:
    worker.log_event(client, {"action": run, "message": message})


def subscribe(client: Any, run: str, handler: Handler) -> None:
    with _lock:
        if not (runs := _handlers.setdefault(client.id, {})):
            client.subscribe_topic(client.id, partial(_deliver, runs))
        runs[run] = handler


def unsubscribe(client: Any, run: str) -> None:
    with _lock:
        del _handlers[client.id][run]
        if not _handlers[client.id]:
            del _handlers[client.id]
            client.unsubscribe_topic(client.id)


def _deliver(runs: dict[str, Handler], event: tuple[float, Any]) -> None:
    """Dask's own events about the client come here too."""
    if isinstance(event[1], dict) and (handler := runs.get(event[1].get("action", ""))):
        handler(event[1]["message"])
