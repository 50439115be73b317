"""Imports Dask for a local run, which has no use for the user's Dask settings.

Dask reads them as it is imported, and fails if it cannot.
"""

import os
import sys
import threading
from contextlib import suppress
from importlib import import_module

from graphpm.errors import Error
from graphpm.schedulers.budget import Budget

_importing = threading.Lock()


def import_dask() -> None:
    with _importing:
        try:
            import_module("dask")
        except (ValueError, TypeError) as problem:
            if not Budget.whole_process:  # A user's program may need those settings later.
                raise Error(f"Dask cannot read its settings: {problem}") from None
            _import_without_settings()


def preload_dask() -> None:
    """For a thread of its own. Whoever needs Dask will hear of any failure."""
    with _importing, suppress(Exception):
        import_module("dask")


def _import_without_settings() -> None:
    from unittest.mock import patch

    for name in [name for name in sys.modules if name.partition(".")[0] == "dask"]:
        del sys.modules[name]
    others = {name: value for name, value in os.environ.items() if not name.startswith("DASK_")}
    nowhere = {"HOME": os.devnull, "DASK_ROOT_CONFIG": os.devnull}
    try:
        with patch.object(os, "environ", others | nowhere):
            import_module("dask")
    except (ValueError, TypeError) as problem:
        raise Error(f"Dask cannot read its settings: {problem}") from None
