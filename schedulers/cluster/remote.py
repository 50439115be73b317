"""What runs on a cluster's workers.

Passes run in child processes of the worker. So a crash is an error of its task, which Dask does
not try again on every other worker, and a pass that hangs can be stopped. The worker itself sees
values only as pickles, in which IR is a msgpack envelope.
"""

import asyncio
import pickle
import shutil
import tempfile
import threading
import time
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from distributed import get_worker
from distributed.protocol.pickle import dumps

from graphpm.errors import Error
from graphpm.plan.task import Items, only
from graphpm.schedulers.cluster import events, file_transfer, on_scheduler
from graphpm.schedulers.cluster.file_transfer import Parcel, Request
from graphpm.schedulers.cluster.in_child import Pickled, run_task
from graphpm.schedulers.process import WorkerProcess
from graphpm.schedulers.process_pool import ProcessPool
from graphpm.schedulers.workspace import WorkerLost

# As text, because a worker that is to be refused may have no graphpm to import this from.
VERSIONS = """(lambda load: "graphpm %s, LLVM %s, Python %d.%d" % (
    load("importlib.metadata").version("graphpm").partition("+")[0],
    load("graphpm.llvm._native").LLVM_VERSION,
    *load("sys").version_info[:2],
))(__import__("importlib").import_module)"""
ASKS_FOR_FILE = ""  # In an event, in place of a batch's name.

_SECONDS_BETWEEN_LOOKS = 1  # At whether a run's client is still there.
_SECONDS_AS_SPARE = 60

_changed = threading.Condition()
_spare: dict[WorkerProcess, float] = {}
"""Left by earlier runs, so that the next need not wait for one. Each with the time of that."""


@dataclass(frozen=True)
class Sender:
    client: str
    run: str
    batch: str
    versions: str
    timeout: float | None


def mismatch(worker: object, has: str, wanted: str) -> Error:
    return Error(f"worker {worker} has {has}, and this process has {wanted}")


class _Run:
    """What a worker keeps for one run."""

    def __init__(self, sender: Sender, worker: Any) -> None:
        self._worker = worker
        self.tell = partial(events.send, worker, sender.client, sender.run)
        self.processes = ProcessPool(_spare)
        self.begun: set[tuple[str, str]] = set()  # The tasks on modules, with their batches.
        self._files: dict[Request, str | Error | None] = {}  # None while it is on its way.
        self._scratch = ""
        self._over = False

    def _require_alive(self) -> None:
        if self._over:
            raise WorkerLost("the run is over")

    def fetch(self, child: WorkerProcess, request: Request) -> str | Error:
        """Asks the client for one of its files, once for all the children."""
        with _changed:
            self.processes.use_up(child)
            if request not in self._files:
                self._files[request] = None
                self.tell(ASKS_FOR_FILE, *request, self._worker.address)
            _changed.wait_for(lambda: self._files[request] is not None or self._over)
            self._require_alive()
            return self._files[request] or ""

    def receive(self, request: Request, parcel: Parcel | Error) -> None:
        with _changed:
            self._require_alive()
            # Dask clears this folder up if the worker is killed.
            self._scratch = self._scratch or tempfile.mkdtemp(dir=self._worker.local_directory)
            self._files[request] = (
                parcel
                if isinstance(parcel, Error)
                else file_transfer.unpack(request, parcel, self._scratch, self._worker.name)
            )
            _changed.notify_all()

    def end(self, *, succeeded: bool) -> None:
        """After a failure, a child may be at work still, or hold a module that nobody wants."""
        with _changed:
            self._over = True
            self.processes.close(leave_spares=succeeded)
            if self._scratch:
                shutil.rmtree(self._scratch, ignore_errors=True)
            _changed.notify_all()


_runs: dict[tuple[str, str], _Run] = {}  # By name and worker, as workers may share a process.
_versions = cache(lambda: eval(VERSIONS))


def _run_of(sender: Sender, worker: Any) -> _Run:
    with _changed:
        if (sender.run, worker.address) not in _runs:
            _runs[sender.run, worker.address] = _Run(sender, worker)
            worker.loop.add_callback(_outlive, sender.client, sender.run, worker)
        return _runs[sender.run, worker.address]


async def _outlive(client: str, run: str, worker: Any) -> None:
    """Cleans up after a client that has not, and later lets the run's spare children go."""
    question, running = dumps(on_scheduler.is_running(client, run)), True
    while running and (run, worker.address) in _runs:
        await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        with suppress(OSError):  # A worker that has lost its scheduler ends, with its children.
            reply = await worker.scheduler.run_function(function=question, wait=True)
            running = (
                getattr(reply["result"], "data", reply["result"]) if "result" in reply else True
            )
    end_run(run, False, worker)
    await asyncio.sleep(_SECONDS_AS_SPARE)
    for child, since in list(_spare.items()):
        expired = time.monotonic() - since >= _SECONDS_AS_SPARE - _SECONDS_BETWEEN_LOOKS
        if expired and _spare.pop(child, 0):  # A run may have taken it meanwhile.
            child.close()


def perform(
    sender: Sender, key: str, slot: str | None, function: bytes, read: list[Items], *given: Pickled
) -> Pickled:
    """Returns the task's value, and sends its report to the client. Of what it is `given`, the
    first few are `read`, and it has only waited for the rest."""
    worker = get_worker()
    if _versions() != sender.versions:  # It has joined since the client last looked.
        raise mismatch(worker.name, _versions(), sender.versions)
    run = _run_of(sender, worker)
    if (sender.batch, key) in run.begun:
        raise WorkerLost("a worker died")  # With the only copy of this task's value.
    run.begun.update([(sender.batch, key)] if slot else [])
    threads, thread = worker.state.nthreads, threading.current_thread().name.rpartition("-")[2]
    name = str(worker.name) + (f" thread {thread}" if threads > 1 else "")
    # Some children keep modules and the others take shards, so that no task waits for long.
    keeps_modules = bool(slot) or threads == 1
    new = partial(WorkerProcess, f"worker {worker.name}", on_cluster=True)
    try:
        with run.processes.borrow(keeps_modules, new, slot) as child:
            arguments = sender.run, name, function, *map(only, read, given)
            reply = child.ask(run_task, arguments, sender.timeout, partial(run.fetch, child))
            value, report, reusable = (
                reply.answer if reply.outcome == "done" else (b"", reply.answer, False)
            )
            if not reusable:
                run.processes.use_up(child)
    except CancelledError:
        raise WorkerLost("the run is over") from None
    run.tell(sender.batch, key, worker.address, pickle.dumps(reply._replace(answer=report)))
    if reply.outcome != "done":
        raise reply.answer
    return value


def receive(run: str, request: Request, parcel: Parcel | Error, dask_worker: Any = None) -> None:
    if known := _runs.get((run, dask_worker.address)):
        known.receive(request, parcel)


async def offer(resource: str, amount: int, dask_worker: Any = None) -> None:
    await dask_worker.set_resources(**{resource: amount})


def end_run(run: str, succeeded: bool, dask_worker: Any = None) -> None:
    if known := _runs.pop((run, dask_worker.address), None):
        known.end(succeeded=succeeded)
