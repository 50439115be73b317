"""Tasks, and the adapter to Dask's local scheduling loop. `cluster` has the other adapter."""

import heapq
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from types import TracebackType
from typing import Any, Self, TypeVar

from dask.local import get_async
from dask.task_spec import Task as DaskTask
from dask.task_spec import TaskRef

from graphpm.schedulers.pools import Call, InlinePool, WorkerPool

SCHEDULERS = ("threads", "processes", "sync")

Item = TypeVar("Item")
Answer = TypeVar("Answer")
Listener = Callable[[str, Any], None]


def available_cpus() -> int:
    return len(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Task:
    """Calls `function(*arguments, *results of inputs)` once `inputs` and `after` are done."""

    key: str
    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    inputs: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    home: str | None = None
    python: bool = False  # It holds the GIL, so by default it goes to a process.
    place: Callable[[list[str]], object] | None = None  # Picks among a cluster's workers.


@dataclass(frozen=True)
class _Bound:
    """Hides a task's arguments from Dask, which would search them for keys."""

    task: Task

    def __call__(self, *results: Any) -> Any:
        return self.task.function(*self.task.arguments, *results[: len(self.task.inputs)])


class _ReadyQueue:
    """Stands in for Dask's stack of ready tasks, which takes no account of priorities."""

    def __init__(self, ranks: dict[str, int], keys: Iterable[str]) -> None:
        self._ranks = ranks
        self._heap = sorted((ranks[key], key) for key in keys)

    def append(self, key: str) -> None:
        heapq.heappush(self._heap, (self._ranks[key], key))

    def pop(self) -> str:
        return heapq.heappop(self._heap)[1]

    def __len__(self) -> int:
        return len(self._heap)


class Scheduler(ABC):
    """The workers of one run. Several threads may each compute a graph on them at once."""

    workers: int
    concurrent = True
    timeout: float | None = None
    """The seconds that one pass may spend on one unit. Only a process can be stopped."""

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        problem: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close(wait=problem is None)

    @abstractmethod
    def close(self, *, wait: bool) -> None: ...

    @abstractmethod
    def compute(
        self, tasks: Sequence[Task], wanted: Sequence[str], done: Listener, kept: Sequence[str] = ()
    ) -> list[Any]:
        """Runs the tasks, and gives the `wanted` results. After those comes, for each of `kept`,
        something that can stand for its result in a later task's arguments.

        Of the tasks that are ready, the earliest in `tasks` goes first. `done` hears of each, on
        the calling thread, perhaps with the result's value left out.
        """

    def each(self, drive: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """Calls `drive`, which computes graphs, on enough items at once to keep the workers
        busy. That also bounds the number of modules in memory."""
        if not self.concurrent or len(items) < 2:
            return [drive(item) for item in items]
        drivers = ThreadPoolExecutor(self.workers + 1, thread_name_prefix="driver")
        try:
            futures = [drivers.submit(drive, item) for item in items]
            finished, _ = wait(futures, return_when=FIRST_EXCEPTION)
            return [future.result() for future in futures if future in finished]
        finally:
            drivers.shutdown(wait=False, cancel_futures=True)


class LocalScheduler(Scheduler):
    def __init__(self, kind: str | None, jobs: int) -> None:
        """With no `kind`, LLVM's work runs on threads and Python's on processes."""
        self.concurrent = kind != "sync"
        self.workers = jobs if self.concurrent else 1
        self._python_apart = kind is None
        self._pool = (
            WorkerPool(jobs, processes=kind == "processes") if self.concurrent else InlinePool()
        )

    def close(self, *, wait: bool) -> None:
        self._pool.close(wait=wait)

    def compute(
        self, tasks: Sequence[Task], wanted: Sequence[str], done: Listener, kept: Sequence[str] = ()
    ) -> list[Any]:
        ranks = {task.key: rank for rank, task in enumerate(tasks)}
        graph = {
            task.key: DaskTask(task.key, _Bound(task), *map(TaskRef, task.inputs + task.after))
            for task in tasks
        }

        def submit(function: Callable[..., Any], batch: list[tuple[Any, ...]]) -> "Future[Any]":
            task = tasks[ranks[batch[0][0]]]
            apart = task.python and self._python_apart
            call = Call(function, (batch,), task.home, apart, self.timeout)
            self._pool.submit(call)
            return call.future

        def prioritize(_: object, state: dict[str, Any]) -> None:
            state["ready"] = _ReadyQueue(ranks, state["ready"])

        def finished(key: str, result: Any, *_: object) -> None:
            done(key, result)

        callbacks = [(None, prioritize, None, finished, None)]
        return list(
            get_async(
                submit, self.workers, graph, [*wanted, *kept], callbacks=callbacks, chunksize=1
            )
        )
