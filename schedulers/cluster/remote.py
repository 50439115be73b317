"""What runs on a cluster's workers.

Passes run in child processes of the worker. So a crash is an error of its task, which Dask does
not try again on every other worker, and a pass that hangs can be stopped. The worker itself sees
values only as pickles, in which IR is a msgpack envelope.
"""

import pickle
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from distributed import get_worker

from graphpm.errors import Error
from graphpm.frozen import frozen
from graphpm.schedulers.process import WorkerProcess
from graphpm.schedulers.workspace import WorkerLost, this_worker

# As text, because a worker that is to be refused may have no graphpm to import this from.
VERSIONS = """(lambda load: "graphpm %s, LLVM %s, Python %d.%d" % (
    load("importlib.metadata").version("graphpm"),
    load("graphpm.llvm._native").LLVM_VERSION,
    *load("sys").version_info[:2],
))(__import__("importlib").import_module)"""

_changed = threading.Condition()
_spare: list[WorkerProcess] = []  # Left by earlier runs, so that the next need not wait for one.


@frozen
class Sender:
    run: str
    batch: str
    versions: str
    timeout: float | None


def mismatch(worker: object, has: str, wanted: str) -> Error:
    return Error(f"worker {worker} has {has}, and this process has {wanted}")


class _Children:
    """Those of one run. Some keep modules and the others take shards, so none waits for long."""

    def __init__(self) -> None:
        self.all: dict[WorkerProcess, bool] = {}  # Whether it keeps modules.
        self.busy: set[WorkerProcess] = set()
        self.begun: set[tuple[str, str]] = set()  # The tasks on modules, with their batches.
        self._homes: dict[str, WorkerProcess] = {}

    @contextmanager
    def one(self, home: str | None, name: str, threads: int) -> Iterator[WorkerProcess]:
        with _changed:
            child = self._homes.get(home or "") or self._idle(bool(home) or threads == 1, name)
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
_versions = cache(lambda: eval(VERSIONS))


def perform(
    sender: Sender, key: str, home: str | None, function: bytes, inputs: int, *given: bytes
) -> bytes:
    """Returns the task's value, and sends its report to the client. Of what it is `given`, the
    first few are its `inputs`, and it has only waited for the rest."""
    worker, children = get_worker(), _runs[sender.run]
    if _versions() != sender.versions:  # It has joined since the client last looked.
        raise mismatch(worker.name, _versions(), sender.versions)
    if (sender.batch, key) in children.begun:
        raise WorkerLost("a worker died")  # With the only copy of this task's value.
    children.begun.update([(sender.batch, key)] if home else [])
    threads, thread = worker.state.nthreads, threading.current_thread().name.rpartition("-")[2]
    name = str(worker.name) + (f" thread {thread}" if threads > 1 else "")
    with children.one(home, str(worker.name), threads) as child:
        reply = child.ask(_in_child, (name, function, *given[:inputs]), sender.timeout)
    value, report = reply.answer if reply.outcome == "done" else (b"", reply.answer)
    news = pickle.dumps(reply._replace(answer=report))
    worker.log_event(sender.run, (sender.batch, key, worker.address, news))
    if reply.outcome != "done":
        raise reply.answer
    return value


def _in_child(name: str, function: bytes, *inputs: bytes) -> tuple[bytes, Any]:
    this_worker.name = name
    value, report = pickle.loads(function)(*map(pickle.loads, inputs))
    return pickle.dumps(value), report


async def offer(resource: str, amount: int, dask_worker: Any = None) -> None:
    await dask_worker.set_resources(**{resource: amount})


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


def drop_events(topic: str, dask_scheduler: Any = None) -> None:
    """Dask's scheduler keeps a topic's last thousand, and has no public way to let go of them."""
    dask_scheduler._broker.truncate(topic)
