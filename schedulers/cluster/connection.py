"""The scheduler for a cluster: it submits a batch, and waits for its reports.

Dask itself would wait for ever for a worker that will never come. So every wait here looks up once
a second, and ends if nothing can come of it.
"""

import contextlib
import logging
import pickle
import queue
import secrets
import threading
import time
from collections.abc import Callable, Iterator, Sequence, Set
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from distributed import Client, Future, KilledWorker

from graphpm.errors import Error
from graphpm.plan.memory import Need
from graphpm.plan.scheduling.interface import Place
from graphpm.schedulers.budget import Budget
from graphpm.schedulers.cluster import events, file_transfer, on_scheduler, remote
from graphpm.schedulers.cluster.in_child import unpickled
from graphpm.schedulers.cluster.restrictions import Restrictions
from graphpm.schedulers.cluster.roster import PATIENCE_SECONDS, Roster, asking_scheduler
from graphpm.schedulers.cluster.submission import submit
from graphpm.schedulers.priorities import Priorities
from graphpm.schedulers.scheduler import Batch, Scheduler
from graphpm.schedulers.workspace import WorkerLost

Answer = TypeVar("Answer")

_LOST = (CancelledError, KilledWorker, TimeoutError)
_STUCK_SECONDS = 10  # For which no worker has been able to take any of the run's tasks.


class ClusterScheduler(Scheduler):
    def __init__(
        self, cluster: "str | Client", place: Place | None = None, memory: int | None = None
    ) -> None:
        self._own = isinstance(cluster, str)
        self._client: Any = _connect(cluster) if isinstance(cluster, str) else cluster
        self._run = f"graphpm-{secrets.token_hex(8)}"
        self._versions = eval(remote.VERSIONS)
        self._roster = Roster(self._client)
        self._restrictions = Restrictions(self._client, self._roster, self._run, place, memory)
        self._priorities = Priorities()
        self._inboxes: dict[str, queue.SimpleQueue[Any]] = {}
        self._batches: list[str] = []
        self._folder = Path.cwd()
        self._unsent: Error | None = None  # Why a worker waits for a file in vain.
        self._closed = False
        try:
            events.subscribe(self._client, self._run, self._on_event)
            self.modules_at_once = 2 * sum(one.threads for one in self._roster.refresh().values())
            self._sign_of_life = self._client.submit(int, key=self._run)  # See `is_running`.
        except BaseException:
            self.close(wait=False)
            raise

    def close(self, *, wait: bool) -> None:
        self._closed, soon = True, {"callback_timeout": PATIENCE_SECONDS}
        with contextlib.suppress(Exception):  # The cluster may be what has failed.
            events.unsubscribe(self._client, self._run)
            known = self._roster.known
            if alive := [address for address in self._roster.ask(**soon) if address in known]:
                end = remote.end_run, self._run, wait
                self._client.run(*end, workers=alive, on_error="ignore", **soon)
            self._client.run_on_scheduler(
                on_scheduler.empty_events(self._client.id, self._run), **soon
            )
        with contextlib.suppress(Exception):
            self._sign_of_life.release()
        if self._own:
            with contextlib.suppress(Exception):
                self._client.close(timeout=PATIENCE_SECONDS)

    @contextlib.contextmanager
    def slot(self, name: str, need: Need) -> Iterator[str]:
        slot = next(self._slots)
        with self._restrictions.module(slot, name, need):
            yield slot

    def compute(self, batch: Batch) -> dict[str, Any]:
        with self._priorities.of(batch.tasks) as priorities:
            futures = self._compute(batch, priorities)
        return {key: futures[key] for key in batch.kept}

    def _compute(self, batch: Batch, priorities: dict[str, float]) -> "dict[str, Future[Any]]":
        self._require_run()
        self._batches.append(name := secrets.token_hex(4))
        inbox = self._inboxes[name] = queue.SimpleQueue()
        sender = remote.Sender(self._client.id, self._run, name, self._versions, self.timeout)
        futures: dict[str, Future[Any]] = {}
        try:
            settings = self._restrictions.of(batch)
            settings["priority"] = priorities
            bound = {address for some in settings["workers"].values() for address in some}
            submission = partial(submit, self._client, batch, sender, settings)
            futures = self._watching(submission, bound)
            for future in futures.values():
                future.add_done_callback(inbox.put)
            self._wait(batch, inbox, len(futures), bound)
        except BaseException:
            # Not `Client.cancel`: Dask's scheduler fails an assertion on a task with no future,
            # and then reads no more messages from this client.
            for future in futures.values():
                future.release()
            raise
        finally:
            del self._inboxes[name]
        return futures

    def _on_event(self, event: Sequence[Any]) -> None:
        name, *message = event
        if name == remote.ASKS_FOR_FILE:
            threading.Thread(target=self._send_file, args=message, daemon=True).start()
        elif inbox := self._inboxes.get(name):
            inbox.put(message)

    def _send_file(self, kind: str, name: str, worker: str) -> None:
        try:
            parcel = file_transfer.pack((kind, name), self._folder)
            answer = partial(self._client.run, remote.receive, self._run, (kind, name), parcel)
            for _ in range(3):  # The worker may have died, and another may have its address.
                if worker not in self._roster.ask():
                    return
                if (problem := answer(workers=[worker], on_error="return").get(worker)) is None:
                    return
                time.sleep(1)
        except Exception as failure:
            problem = failure
        self._unsent = Error(f"{name} could not be sent to a worker: {problem}")

    def _wait(
        self, batch: Batch, inbox: "queue.SimpleQueue[Any]", futures: int, bound: Set[str]
    ) -> None:
        unheard = {task.key: task for task in batch.tasks}
        while unheard or futures:
            news = self._next(inbox, bound, lambda: True)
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
                    self._restrictions.keep_on_worker(batch.slot, address)
                batch.receive(task.key, report)

    def _next(
        self, inbox: "queue.SimpleQueue[Any]", bound: Set[str], needs_tasks: Callable[[], bool]
    ) -> Any:
        """Waits for a message for as long as one can come. `bound` are the workers that it needs.
        While it `needs_tasks`, some of the run's must be under way."""
        last_sign = time.monotonic()
        while True:
            with contextlib.suppress(queue.Empty):
                return inbox.get(timeout=1)
            self._require_run()
            present = self._roster.refresh()
            self._restrictions.offer_memory()
            if not bound <= present.keys():
                raise WorkerLost("a worker died")
            if not needs_tasks() or self._can_progress():
                last_sign = time.monotonic()
            elif time.monotonic() > last_sign + _STUCK_SECONDS:
                raise WorkerLost("no worker could take one of its tasks")

    def _can_progress(self) -> bool:
        question = on_scheduler.can_progress(set(self._batches))
        with asking_scheduler() as soon:
            return bool(self._client.run_on_scheduler(question, **soon))

    def _require_run(self) -> None:
        if self._closed:
            raise CancelledError
        if self._sign_of_life.status == "cancelled":  # As when the scheduler has been restarted.
            raise Error("the connection to the cluster was lost")
        if self._unsent:
            raise self._unsent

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

    def fetch(self, values: Sequence[Any]) -> list[Any]:
        futures = [value for value in values if isinstance(value, Future)]
        gather = partial(self._client.gather, futures)
        fetched = iter(self._watching(gather, self._restrictions.bound, futures) if futures else ())
        return [unpickled(next(fetched)) if isinstance(one, Future) else one for one in values]

    def _watching(
        self, call: Callable[[], Answer], bound: Set[str], needed: "Sequence[Future[Any]]" = ()
    ) -> Answer:
        """For a call of Dask's that has no timeout. If one of the `needed` values has been lost,
        Dask makes it again, which may take a worker that is gone."""
        answers: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def work() -> None:
            try:
                answers.put(call())
            except BaseException as problem:
                answers.put(problem)

        threading.Thread(target=work, daemon=True).start()
        answer: Answer = self._next(
            answers, bound, lambda: not all(f.status == "finished" for f in needed)
        )
        if isinstance(answer, BaseException):
            self._require_run()
            raise WorkerLost("a worker died") if isinstance(answer, (*_LOST, OSError)) else answer
        return answer


def census(address: str) -> tuple[int, int]:
    """How many workers a cluster has, and how many threads in all."""
    with _connect(address) as client:
        workers = Roster(client).ask().values()
    return len(workers), sum(worker["nthreads"] for worker in workers)


def _connect(address: str) -> Client:
    """TLS is set up through Dask's own configuration."""
    if Budget.whole_process:  # The command says what has gone wrong, with no traceback of Dask's.
        for name in ("distributed", "distributed.client", "tornado.application", "asyncio"):
            logging.getLogger(name).handlers = [logging.NullHandler()]
    try:
        return Client(address, timeout=PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as problem:
        raise Error(
            f"cannot reach a Dask scheduler at {address}: {problem.__cause__ or problem}"
        ) from None
