"""What runs on a cluster's workers.

Passes run in child processes of the worker. So a crash is an error of its task, which Dask does
not try again on every other worker, and a pass that hangs can be stopped.
"""

import pickle
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from distributed import get_worker

from graphpm.schedulers.process import Reply, WorkerProcess
from graphpm.schedulers.workspace import this_worker

_changed = threading.Condition()
_spare: list[WorkerProcess] = []  # Left by earlier runs, so that the next need not wait for one.


class _Children:
    """Those of one run. Some keep modules and the others take shards, so none waits for long."""

    def __init__(self) -> None:
        self.all: dict[WorkerProcess, bool] = {}  # Whether it keeps modules.
        self.busy: set[WorkerProcess] = set()
        self._homes: dict[str, WorkerProcess] = {}

    @contextmanager
    def one(self, home: str | None, name: str) -> Iterator[WorkerProcess]:
        with _changed:
            child = self._homes.get(home or "") or self._idle(bool(home), name)
            if home:
                self._homes[home] = child
            _changed.wait_for(lambda: child not in self.busy)
            self.busy.add(child)
        try:
            yield child
        finally:
            with _changed:
                self.busy.remove(child)
                _changed.notify_all()

    def _idle(self, keeper: bool, name: str) -> WorkerProcess:
        idle = (child for child, kind in self.all.items() if kind == keeper)
        child = next((one for one in idle if one not in self.busy), None)
        child = child or (_spare.pop() if _spare else WorkerProcess(f"worker {name}"))
        self.all[child] = keeper
        return child


_runs: defaultdict[str, _Children] = defaultdict(_Children)


def perform(
    run: str,
    home: str | None,
    timeout: float | None,
    function: Callable[..., Any],
    ignored: int,
    *given: Any,
) -> tuple[str, Reply]:
    """Each of `given` is a packed argument, or another task's worker and reply."""
    worker = get_worker()
    thread = threading.current_thread().name.rpartition("-")[2]
    name = str(worker.name) + (f" thread {thread}" if worker.state.nthreads > 1 else "")
    used = [x[1].answer if isinstance(x, tuple) else x for x in given[: len(given) - ignored]]
    with _runs[run].one(home, str(worker.name)) as child:
        reply = child.ask(_in_child, (name, function, *used), timeout)
    if reply.outcome != "done":
        raise reply.answer
    return worker.address, reply


def _in_child(name: str, function: Callable[..., Any], *given: Any) -> Any:
    this_worker.name = name
    return function(*(pickle.loads(x) if isinstance(x, bytes) else x for x in given))


def report(*performed: tuple[str, Reply]) -> list[tuple[str, Reply]]:
    """All but the results' values."""
    return [
        (address, reply._replace(answer=replace(reply.answer, value=None)))
        for address, reply in performed
    ]


def end_run(run: str, succeeded: bool) -> None:
    """After a failure, a child may be at work still, or hold a module that nobody wants."""
    with _changed:
        children = _runs.pop(run, _Children())
        for child in children.all:
            if child in children.busy:
                child.kill()
            elif succeeded:
                _spare.append(child)
            else:
                child.close()
