"""The scheduler for a cluster: it submits a batch, and waits for its reports."""

import contextlib
import pickle
import queue
import secrets
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

from distributed import Client, Future, KilledWorker

from graphpm.errors import Error
from graphpm.plan.memory import Need
from graphpm.plan.summary import Place
from graphpm.schedulers.cluster import remote
from graphpm.schedulers.cluster.restrictions import Restrictions
from graphpm.schedulers.cluster.roster import PATIENCE_SECONDS, Roster
from graphpm.schedulers.cluster.submission import submit
from graphpm.schedulers.scheduler import Batch, Scheduler
from graphpm.schedulers.workspace import WorkerLost

_LOST = (CancelledError, KilledWorker, TimeoutError)


class ClusterScheduler(Scheduler):
    def __init__(
        self, cluster: "str | Client", place: Place | None = None, memory: int | None = None
    ) -> None:
        self._own = isinstance(cluster, str)
        self._client: Any = _connect(cluster) if isinstance(cluster, str) else cluster
        self._run = f"graphpm-{secrets.token_hex(8)}"  # Also the topic of its events.
        self._versions = eval(remote.VERSIONS)
        self._roster = Roster(self._client)
        self._restrictions = Restrictions(self._client, self._roster, self._run, place, memory)
        self._inboxes: dict[str, queue.SimpleQueue[Any]] = {}
        self._closed = False
        try:
            self._client.subscribe_topic(self._run, self._on_event)
            self.modules_at_once = 2 * sum(one.threads for one in self._roster.refresh().values())
        except BaseException:
            self.close(wait=False)
            raise

    def close(self, *, wait: bool) -> None:
        self._closed = True
        with contextlib.suppress(Exception):  # The cluster may be what has failed.
            self._client.unsubscribe_topic(self._run)
            if alive := [
                address for address in self._roster.ask() if address in self._roster.known
            ]:
                self._client.run(remote.end_run, self._run, wait, workers=alive, on_error="ignore")
            self._client.run_on_scheduler(remote.drop_events, self._run)
        if self._own:
            self._client.close()

    @contextlib.contextmanager
    def home(self, name: str, need: Need) -> Iterator[str]:
        home = next(self._homes)
        with self._restrictions.module(home, name, need):
            yield home

    def compute(self, batch: Batch) -> dict[str, Any]:
        name = secrets.token_hex(4)
        inbox = self._inboxes[name] = queue.SimpleQueue()
        sender = remote.Sender(self._run, name, self._versions, self.timeout)
        futures: dict[str, Future[Any]] = {}
        try:
            settings = self._restrictions.of(batch)
            futures = submit(self._client, batch, sender, settings)
            for future in futures.values():
                future.add_done_callback(inbox.put)
            bound = {address for some in settings["workers"].values() for address in some}
            self._wait(batch, inbox, len(futures), bound)
        except BaseException:
            with contextlib.suppress(Exception):
                self._client.cancel(list(futures.values()))
            raise
        finally:
            del self._inboxes[name]
        return {key: future for key, future in futures.items() if key in batch.keep}

    def _on_event(self, event: tuple[float, tuple[str, str, str, bytes]]) -> None:
        name, *message = event[1]
        if inbox := self._inboxes.get(name):
            inbox.put(message)

    def _wait(
        self, batch: Batch, inbox: "queue.SimpleQueue[Any]", futures: int, bound: set[str]
    ) -> None:
        unheard = {task.key: task for task in batch.tasks}
        while unheard or futures:
            try:
                news = inbox.get(timeout=1)
            except queue.Empty:
                self._check_workers(bound)
                continue
            if isinstance(news, Future):
                futures -= 1
                self._check_future(news)
            elif task := unheard.pop(news[0], None):  # One that Dask repeats reports again.
                _, address, packed = news
                report = pickle.loads(packed).deliver()
                member = self._roster.known.get(address) or self._roster.refresh().get(address)
                for span in report.spans if member else ():
                    span.start += member.clock if member else 0
                if task.site == "module":
                    self._restrictions.settle(batch.home, address)
                batch.hear(task.key, report)

    def _check_future(self, future: "Future[Any]") -> None:
        try:
            if future.status in ("error", "cancelled"):
                future.result(timeout=60)
        except _LOST:
            self._roster.refresh()
            raise WorkerLost("a worker died") from None
        except ImportError:
            self._roster.refresh()  # It names the newcomer that has no graphpm.
            raise

    def _check_workers(self, bound: set[str]) -> None:
        """Dask would wait for ever for a worker that a task is restricted to."""
        present = self._roster.refresh()
        self._restrictions.offer_memory()
        if self._closed or not bound <= present.keys():
            raise WorkerLost("a worker died")

    def fetch(self, values: Sequence[Any]) -> list[Any]:
        futures = [value for value in values if isinstance(value, Future)]
        fetched = iter(self._gather(futures) if futures else ())
        return [pickle.loads(next(fetched)) if isinstance(one, Future) else one for one in values]

    def _gather(self, futures: "list[Future[Any]]") -> list[bytes]:
        """If a value was lost, Dask makes it again, which may need a worker that is gone."""
        answers: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def gather() -> None:
            try:
                answers.put(self._client.gather(futures))
            except BaseException as problem:
                answers.put(problem)

        threading.Thread(target=gather, daemon=True).start()
        while True:
            try:
                answer = answers.get(timeout=1)
            except queue.Empty:
                self._check_workers(self._restrictions.bound)
                continue
            if isinstance(answer, BaseException):
                raise WorkerLost("a worker died") if isinstance(answer, _LOST) else answer
            return list(answer)


def census(address: str) -> tuple[int, int]:
    """How many workers a cluster has, and how many threads in all."""
    with _connect(address) as client:
        workers = Roster(client).ask().values()
    return len(workers), sum(worker["nthreads"] for worker in workers)


def _connect(address: str) -> Client:
    """TLS is set up through Dask's own configuration."""
    try:
        return Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as problem:
        raise Error(
            f"cannot reach a Dask scheduler at {address}: {problem.__cause__ or problem}"
        ) from None
