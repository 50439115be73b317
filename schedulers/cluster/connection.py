"""Connects to a cluster, and knows its workers."""

import contextlib
import itertools
import secrets
import threading
import time
from collections import Counter
from collections.abc import Sequence
from typing import Any

from distributed import Client

from graphpm.errors import Error
from graphpm.schedulers.cluster.remote import end_run
from graphpm.schedulers.cluster.submission import Submission
from graphpm.schedulers.scheduler import Listener, Scheduler, Task

_PATIENCE_SECONDS = 4
# By value, as a worker that is to be refused may have no graphpm to import this from.
_VERSIONS = """(lambda load: "graphpm %s, LLVM %s, Python %d.%d" % (
    load("importlib.metadata").version("graphpm"),
    load("graphpm.llvm._native").LLVM_VERSION,
    *load("sys").version_info[:2],
))(__import__("importlib").import_module)"""


class ClusterScheduler(Scheduler):
    def __init__(self, cluster: "str | Client") -> None:
        self._own = isinstance(cluster, str)
        self.client: Any = _connect(cluster) if isinstance(cluster, str) else cluster
        self.run = secrets.token_hex(8)
        self.load: Counter[str] = Counter()  # The shards that each worker has.
        self._turn = itertools.count()
        self._homes: dict[str, str] = {}
        self.clocks: dict[str, float] = {}  # Of each approved worker: ours, less its own.
        self.names: dict[str, str] = {}
        self._lock = threading.Lock()
        self.closed = False
        try:
            self.workers = sum(self.roster().values())
        except BaseException:
            self.close(wait=False)
            raise

    def close(self, *, wait: bool) -> None:
        self.closed = True
        with contextlib.suppress(Exception):  # The cluster may be what has failed.
            alive = [address for address in self._ask_scheduler() if address in self.clocks]
            if alive:
                self.client.run(end_run, self.run, wait, workers=alive, on_error="ignore")
        if self._own:
            self.client.close()

    def roster(self) -> dict[str, int]:
        """The workers that are there now, with their threads. A newcomer is checked first."""
        deadline = time.monotonic() + _PATIENCE_SECONDS
        with self._lock:
            while not (found := self._ask_scheduler()):
                if time.monotonic() > deadline:
                    raise Error(f"the cluster at {self.client.scheduler.address} has no workers")
                time.sleep(0.1)
            self.names |= {address: str(about["name"]) for address, about in found.items()}
            if new := [address for address in found if address not in self.clocks]:
                self._approve(new)
            return {a: about["nthreads"] for a, about in found.items() if a in self.clocks}

    def home(self, module: str, roster: list[str]) -> str:
        if module not in self._homes:
            self._homes[module] = roster[next(self._turn) % len(roster)]
        return self._homes[module]

    def is_newest_home(self, worker: str) -> bool:
        return worker in list(self._homes.values())[-1:]

    def _ask_scheduler(self) -> dict[str, Any]:
        try:
            identity = self.client.sync(
                self.client.scheduler.identity, n_workers=-1, callback_timeout=30
            )
        except (TimeoutError, OSError, AttributeError):
            raise Error("the connection to the cluster was lost") from None
        return dict(identity["workers"])

    def _approve(self, addresses: list[str]) -> None:
        ours = eval(_VERSIONS)
        answers = self.client.run(eval, _VERSIONS, {}, workers=addresses, on_error="return")
        for address, theirs in answers.items():
            if theirs != ours and not isinstance(theirs, OSError):  # That one has just died.
                has = theirs if isinstance(theirs, str) else f"no working graphpm ({theirs})"
                raise Error(f"worker {self.names[address]} has {has}, and this process has {ours}")
        alive = [address for address in addresses if answers.get(address) == ours]
        start = time.monotonic()
        clocks = self.client.run(time.monotonic, workers=alive, on_error="ignore") if alive else {}
        now = (start + time.monotonic()) / 2
        self.clocks |= {address: now - theirs for address, theirs in clocks.items()}

    def compute(
        self, tasks: Sequence[Task], wanted: Sequence[str], done: Listener, kept: Sequence[str] = ()
    ) -> list[Any]:
        graph = Submission(self, tasks, set(wanted))
        try:
            graph.run(done)
        except BaseException:
            graph.abandon()
            raise
        return [*(graph.results[key] for key in wanted), *(graph.futures[key] for key in kept)]


def _connect(address: str) -> Client:
    """TLS is set up through Dask's own configuration."""
    try:
        return Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as problem:
        raise Error(
            f"cannot reach a Dask scheduler at {address}: {problem.__cause__ or problem}"
        ) from None
