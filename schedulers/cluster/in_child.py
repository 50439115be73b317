"""Runs a task in a child process of a cluster's worker. It is apart so as not to import Dask."""

import pickle
from functools import lru_cache
from typing import Any

from graphpm.python_passes import catalog, plugins
from graphpm.schedulers.workspace import this_worker


def run_task(run: str, name: str, function: bytes, *inputs: bytes) -> tuple[bytes, Any, bool]:
    """Its value and its report, and whether another run could use this process."""
    _begin(run)
    this_worker.name = name
    value, report = pickle.loads(function)(*map(pickle.loads, inputs))
    return pickle.dumps(value), report, not plugins.loaded_native


@lru_cache(maxsize=1)
def _begin(run: str) -> None:
    """An earlier run's passes may have remembered what is no longer true."""
    catalog.revive.cache_clear()
