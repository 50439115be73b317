"""What runs on a cluster's workers."""

import contextlib
import pickle
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from io import StringIO
from typing import Any, TextIO

from distributed import get_worker

from graphpm.schedulers.workspace import Workspace, current

_workspaces: dict[str, Workspace] = {}  # By run.


def perform(
    run: str, function: Callable[..., Any], ignored: int, *given: Any
) -> tuple[str, Any, str]:
    """Each of `given` is a packed argument, or another task's worker and result."""
    worker = get_worker()
    thread = threading.current_thread().name.rpartition("-")[2]
    current.name = str(worker.name) + (f" thread {thread}" if worker.state.nthreads > 1 else "")
    current.workspace = _workspaces.setdefault(run, Workspace())
    used = given[: len(given) - ignored]
    arguments = [x[1] if isinstance(x, tuple) else pickle.loads(x) for x in used]
    with _printing_to(StringIO()) as printed:
        return worker.address, function(*arguments), printed.getvalue()


def report(performed: tuple[str, Any, str], whole: bool) -> tuple[str, Any, str]:
    address, result, printed = performed
    return address, result if whole else replace(result, value=None), printed


class _Output(threading.local):
    """Stands in for a worker's standard output, so that each task's prints reach its client."""

    def __init__(self, usual: TextIO) -> None:
        self.stream = usual

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


@contextlib.contextmanager
def _printing_to(stream: StringIO) -> Iterator[StringIO]:
    output = sys.stdout = sys.stdout if isinstance(sys.stdout, _Output) else _Output(sys.stdout)
    usual, output.stream = output.stream, stream
    try:
        yield stream
    finally:
        output.stream = usual


def end_run(run: str) -> None:
    if workspace := _workspaces.pop(run, None):
        workspace.stop()
