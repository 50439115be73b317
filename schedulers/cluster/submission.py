"""Runs one graph of tasks on a cluster."""

import bisect
import contextlib
import pickle
import queue
import secrets
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, Any

from dask.base import annotate
from distributed import Future, KilledWorker

from graphpm.errors import Error
from graphpm.schedulers.cluster.remote import perform, report
from graphpm.schedulers.scheduler import Listener, Task
from graphpm.schedulers.workspace import WorkerLost

if TYPE_CHECKING:
    from graphpm.schedulers.cluster.connection import ClusterScheduler

_INLINE_BYTES = 4096


class Submission:
    """One graph in flight.

    Dask would put a shard where its input is, which is always the module's worker. So a shard is
    submitted only once it can start, to the least busy worker. That also keeps to a script's order.

    Each task costs Dask some milliseconds. So only a shard whose result stays on the workers has a
    second task, to report on it. A module's own tasks are reported on together, at the end.
    """

    def __init__(
        self, cluster: "ClusterScheduler", tasks: Sequence[Task], wanted: set[str]
    ) -> None:
        self._cluster, self.client, self._wanted = cluster, cluster.client, wanted
        self._tasks = {task.key: task for task in tasks}
        self._ranks = {key: rank for rank, key in enumerate(self._tasks)}
        self._id = secrets.token_hex(8)
        self._roster = cluster.roster()
        self._followers = defaultdict(list)
        for task in tasks:
            for key in (*task.inputs, *task.after):
                self._followers[key].append(task)
        self._ready: list[tuple[int, str]] = []
        self._sent: dict[int, Any] = {}
        self._running: dict[str, tuple[str, Future[Any]]] = {}  # Each one's worker, and its report.
        self._finished: queue.SimpleQueue[str] = queue.SimpleQueue()
        # Every future is held to the end, as a module's own tasks must never be run again.
        self.futures: dict[str, Future[Any]] = {}
        self._over: set[str] = set()
        self.results: dict[str, Any] = {}

    def run(self, done: Listener) -> None:
        self._offer(self._tasks.values())
        unreported: dict[str, list[str]] = defaultdict(list)
        while len(self._over) < len(self._tasks):
            self._dispatch()
            try:
                key = self._finished.get(timeout=1)
            except queue.Empty:
                self._check_workers()
                continue
            worker, future = self._running[key]
            if self._tasks[key].home and key not in self._wanted and future.status == "finished":
                unreported[worker].append(key)
            else:
                self._receive([key], future, done)
            self._leave(key)
            self._over.add(key)
            self._offer(self._followers[key])
        for keys in unreported.values():
            self._receive(keys, self._report(keys), done)

    def _receive(self, keys: list[str], future: "Future[Any]", done: Listener) -> None:
        if not future.done():
            arrived = threading.Event()
            future.add_done_callback(lambda _: arrived.set())
            while not arrived.wait(timeout=1):
                self._check_workers()
        try:
            answer = future.result(timeout=60)
        except (CancelledError, KilledWorker, TimeoutError):
            raise WorkerLost("a worker died") from None
        answers = answer if isinstance(answer, list) else [answer]
        for key, (address, reply) in zip(keys, answers, strict=True):
            self.results[key] = result = reply.deliver()
            for span in result.spans:
                span.start += self._cluster.clocks.get(address, 0)
            done(key, result)

    def _report(self, keys: list[str]) -> "Future[Any]":
        with annotate(executor="offload"):  # It must not queue behind a long task.
            told: Future[Any] = self.client.submit(
                report, *(self.futures[key] for key in keys), pure=False, priority=1
            )
        return told

    def abandon(self) -> None:
        reports = [told for _, told in self._running.values()]
        for key in list(self._running):
            self._leave(key)
        with contextlib.suppress(Exception):  # The cluster may be what has failed.
            self.client.cancel([*reports, *self.futures.values()])

    def _offer(self, tasks: Iterable[Task]) -> None:
        """A module's own tasks have only one place to go, and need not wait to be submitted."""
        pending = list(tasks)
        for task in pending:
            have = self.futures if task.home else self._over
            if task.key in self.futures or any(k not in have for k in (*task.inputs, *task.after)):
                continue
            if task.home:
                self._submit(task, self._cluster.home(task.home, [*self._roster]))
                pending += (follower for follower in self._followers[task.key] if follower.home)
            elif (entry := (self._ranks[task.key], task.key)) not in self._ready:
                bisect.insort(self._ready, entry)

    def _dispatch(self) -> None:
        load = self._cluster.load
        for entry in list(self._ready):
            task = self._tasks[entry[1]]
            worker = min(self._allowed(task), key=lambda a: load[a] / self._roster[a])
            # One more than its threads, so that the next shard is there when one is done.
            if load[worker] <= self._roster[worker] or not self._running:
                self._ready.remove(entry)
                self._submit(task, worker)
                self._offer(follower for follower in self._followers[task.key] if follower.home)
            elif not task.place:
                break

    def _allowed(self, task: Task) -> list[str]:
        by_name = {self._cluster.names[address]: address for address in self._roster}
        chosen: Any = task.place(sorted(by_name)) if task.place else None
        names = [chosen] if isinstance(chosen, str) else list(chosen or by_name)
        if unknown := [name for name in names if name not in by_name]:
            raise Error(
                f"place chose {unknown[0]!r}, and the workers are {', '.join(sorted(by_name))}"
            )
        # Among equals, rather not the worker that has the newest module to extract and splice.
        return sorted((by_name[name] for name in names), key=self._cluster.is_newest_home)

    def _submit(self, task: Task, worker: str) -> None:
        rank = self._ranks[task.key]
        future = self.futures[task.key] = self.client.submit(
            perform,
            *(self._cluster.run, task.home, self._cluster.timeout, task.function, len(task.after)),
            *(self._send(argument, worker) for argument in task.arguments),
            *(self.futures[key] for key in (*task.inputs, *task.after)),
            key=f"graphpm_{task.key.split()[0]}-{rank}-{self._id}",
            workers=[worker],
            allow_other_workers=not (task.home or task.place),
            priority=-rank,
            fifo_timeout="1h",
        )
        told = future if task.home or task.key in self._wanted else self._report([task.key])
        self._running[task.key] = worker, told
        self._cluster.load[worker] += not task.home
        told.add_done_callback(lambda _: self._finished.put(task.key))

    def _leave(self, key: str) -> None:
        worker, _ = self._running.pop(key)
        self._cluster.load[worker] -= not self._tasks[key].home

    def _send(self, argument: object, worker: str) -> Any:
        """Packed, so that Dask leaves it alone. If large, it travels outside the graph."""
        if isinstance(argument, Future):
            return argument
        if id(argument) not in self._sent:
            packed = pickle.dumps(argument)
            if len(packed) > _INLINE_BYTES:
                try:
                    (packed,) = self.client.scatter(
                        [packed], workers=[worker], hash=False, timeout=5
                    )
                except OSError:
                    raise WorkerLost("a worker died") from None
            self._sent[id(argument)] = packed
        return self._sent[id(argument)]

    def _check_workers(self) -> None:
        """Dask would wait for ever for the one worker that a task may run on."""
        before, self._roster = self._roster, self._cluster.roster()
        gone = before.keys() - self._roster.keys()
        bound = any(task.place for task in self._tasks.values())
        homes = {self._cluster.home(t.home, [*before]) for t in self._tasks.values() if t.home}
        if self._cluster.closed or not homes <= self._roster.keys() or (gone and bound):
            raise WorkerLost("a worker died")
