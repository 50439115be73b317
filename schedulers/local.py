"""Runs plans on this machine, with Dask's local scheduler over graphpm's pool of workers.

Dask follows the dependencies, and frees each value after its last reader. A plan that is a single
chain leaves it nothing to decide, and is run without it. So a small job never pays for its import.
"""

import heapq
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any

from graphpm.errors import Error
from graphpm.plan.memory import Need
from graphpm.plan.task import Task, is_chain
from graphpm.schedulers.budget import Budget
from graphpm.schedulers.dask_import import import_dask, preload_dask
from graphpm.schedulers.machine import available_cpus, try_to_start
from graphpm.schedulers.pools import Call, InlinePool, WorkerPool
from graphpm.schedulers.scheduler import Batch, Scheduler
from graphpm.schedulers.workspace import Workspace

SCHEDULERS = ("threads", "processes", "sync")

_SURELY_SPLIT = 32 << 20  # The memory of a module with nearly a megabyte of bitcode.


class LocalScheduler(Scheduler):
    is_local = True

    def __init__(
        self,
        kind: str | None,
        jobs: int | None,
        memory: int | None = None,
        machine: int | None = None,
    ) -> None:
        """With no `kind`, LLVM's work runs on threads and Python's on processes."""
        self._kind, self._budget = kind, Budget(memory, machine)
        self._pool: InlinePool | WorkerPool = InlinePool()
        jobs = jobs or available_cpus()
        if kind != "sync":
            pool = WorkerPool(jobs, self._budget, Workspace("callers" if kind else "either"))
            if pool.start():
                self._pool = pool
            else:
                pool.close(wait=True)
                if kind == "processes":
                    raise Error(
                        "the system allows no more threads, and each worker process needs one"
                    )
        self._workers = 1 if isinstance(self._pool, InlinePool) else jobs
        self.modules_at_once = 1 if isinstance(self._pool, InlinePool) else jobs + 1

    def before_exit(self) -> None:
        if isinstance(self._pool, WorkerPool):
            self._pool.return_tokens()

    def close(self, *, wait: bool) -> None:
        self._budget.close(succeeded=wait)
        self._pool.close(wait=wait or self._kind == "processes")

    def count_in(self, process: int) -> None:
        self._budget.watch(lambda: [process])

    @contextmanager
    def home(self, name: str, need: Need) -> Iterator[str]:
        if need.likely > _SURELY_SPLIT and self._kind != "sync" and "dask" not in sys.modules:
            # While the first stages keep only one core busy.
            try_to_start(threading.Thread(target=preload_dask, daemon=True))
        home = next(self._homes)
        with self._budget.holding(name, need, in_process=self._kind == "processes"):
            try:
                yield home
            finally:
                self._pool.forget(home)

    def compute(self, batch: Batch) -> dict[str, Any]:
        self._budget.check()
        if not is_chain(batch.tasks):
            return self._with_dask(batch)
        values = dict(batch.given)
        for task in batch.tasks:
            work = partial(self._perform, batch, task, [values[key] for key in task.inputs])
            values[task.key], report = self._submit(batch, task, work).result()
            batch.hear(task.key, report)
        return {task.key: values[task.key] for task in batch.tasks if task.key in batch.keep}

    def _with_dask(self, batch: Batch) -> dict[str, Any]:
        import_dask()
        from dask.local import get_async
        from dask.task_spec import Task as DaskTask
        from dask.task_spec import TaskRef

        tasks = {task.key: task for task in batch.tasks}

        def perform(task: Task, keys: list[str], *results: tuple[Any, Any]) -> tuple[Any, Any]:
            made = {key: value for key, (value, _) in zip(keys, results, strict=True)}
            inputs = [made[key] if key in made else batch.given[key] for key in task.inputs]
            return self._perform(batch, task, inputs)

        def for_dask(task: Task) -> DaskTask:
            keys = [key for key in task.waits_for if key in tasks]
            return DaskTask(task.key, partial(perform, task, keys), *map(TaskRef, keys))

        def submit(function: Callable[..., Any], chunk: list[tuple[Any, ...]]) -> "Future[Any]":
            return self._submit(batch, tasks[chunk[0][0]], partial(function, chunk))

        def prioritize(_: object, state: dict[str, Any]) -> None:
            state["ready"] = _ByPriority(tasks, state["ready"])

        def finished(key: str, result: tuple[Any, Any], *_: object) -> None:
            batch.hear(key, result[1])

        graph, ends = {key: for_dask(task) for key, task in tasks.items()}, batch.ends
        callbacks = [(None, prioritize, None, finished, None)]
        # Dask would take what is not given here from the user's settings.
        settings: dict[str, Any] = {"cache": {}, "chunksize": 1, "rerun_exceptions_locally": False}
        results = get_async(submit, self._workers, graph, ends, callbacks=callbacks, **settings)
        return {key: one[0] for key, one in zip(ends, results, strict=True) if key in batch.keep}

    def _is_apart(self, task: Task) -> bool:
        return self._kind == "processes" or (task.python and self._kind is None)

    def _submit(self, batch: Batch, task: Task, work: Callable[[], Any]) -> "Future[Any]":
        pinned = self._kind == "processes" and task.site == "module"
        call = Call(work, batch.home if pinned else None, self._is_apart(task), task.memory)
        self._pool.submit(call)
        return call.future

    def _perform(self, batch: Batch, task: Task, inputs: list[Any]) -> tuple[Any, Any]:
        """On a worker's thread."""
        function = partial(batch.bind(task), *inputs)
        if isinstance(self._pool, InlinePool) or not self._is_apart(task):
            return function()
        return self._pool.in_process(function, self.timeout, can_repeat=task.site != "module")


class _ByPriority:
    """Dask's local scheduler takes no priorities, and keeps its ready tasks in a stack. This is
    given to it in that stack's place."""

    def __init__(self, tasks: Mapping[str, Task], keys: Iterable[str]) -> None:
        self._places = {
            key: (-task.priority, n, key) for n, (key, task) in enumerate(tasks.items())
        }
        self._heap = sorted(self._places[key] for key in keys)

    def append(self, key: str) -> None:
        heapq.heappush(self._heap, self._places[key])

    def pop(self) -> str:
        return heapq.heappop(self._heap)[-1]

    def __len__(self) -> int:
        return len(self._heap)
