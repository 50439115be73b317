"""Runs a task in a child process of a cluster's worker. It is apart so as not to import Dask."""

import pickle
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from graphpm.python_passes import catalog, plugins
from graphpm.schedulers.workspace import this_worker

Pickled = bytes | Sequence[bytes | None]
"""A task's value. A list goes item by item, so a worker can pass on just those that are read."""


def run_task(run: str, name: str, function: bytes, *inputs: Pickled) -> tuple[Pickled, Any, bool]:
    """Its value and its report, and whether another run could use this process."""
    _begin(run)
    this_worker.name = name
    value, report = pickle.loads(function)(*map(unpickled, inputs))
    pickled = list(map(pickle.dumps, value)) if type(value) is list else pickle.dumps(value)
    return pickled, report, not plugins.loaded_native


def unpickled(value: Pickled) -> Any:
    if isinstance(value, bytes):
        return pickle.loads(value)
    return [one and pickle.loads(one) for one in value]


@lru_cache(maxsize=1)
def _begin(run: str) -> None:
    """An earlier run's passes may have remembered what is no longer true."""
    catalog.revive.cache_clear()
