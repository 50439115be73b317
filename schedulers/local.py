"""Runs plans on this machine, with Dask's local scheduler over graphpm's pool of workers.

Dask follows the dependencies, and frees each value after its last reader. It takes no priorities,
so it is let submit every task as soon as that is ready, and the pool chooses among those of all
modules.

A plan that is a single chain leaves Dask nothing to decide, and is run without it. So are unrelated
tasks for a single worker. So a small job never pays for its import.
"""

import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import closing, contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from graphpm.errors import Error
from graphpm.plan.memory import Need
from graphpm.plan.task import AnyTask, is_chain, only
from graphpm.schedulers.budget import Budget
from graphpm.schedulers.dask_import import import_dask, preload_dask
from graphpm.schedulers.machine import available_cpus, try_to_start
from graphpm.schedulers.pools import Call, InlinePool, WorkerPool
from graphpm.schedulers.priorities import Priorities
from graphpm.schedulers.scheduler import Batch, Scheduler
from graphpm.schedulers.workspace import Workspace

if TYPE_CHECKING:
    from graphpm.schedulers.process import WorkerProcess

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
        self._priorities = Priorities()
        jobs = jobs or available_cpus()
        self._will_need_dask = False
        self._is_serial = jobs == 1 or kind == "sync"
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
        self.modules_at_once = 1 if isinstance(self._pool, InlinePool) else jobs + 1

    def adopt(self, child: "WorkerProcess") -> None:
        self._pool.adopt(child)

    def before_exit(self) -> None:
        if isinstance(self._pool, WorkerPool):
            self._pool.return_tokens()

    def close(self, *, wait: bool) -> None:
        self._budget.close(succeeded=wait)
        self._pool.close(wait=wait or self._kind == "processes")

    def count_in(self, process: int) -> None:
        self._budget.watch(lambda: [process])

    @contextmanager
    def slot(self, name: str, need: Need) -> Iterator[str]:
        self._will_need_dask |= need.likely > _SURELY_SPLIT and self._kind != "sync"
        slot = next(self._slots)
        with self._budget.holding(name, need, in_process=self._kind == "processes"):
            try:
                yield slot
            finally:
                self._pool.forget(slot)

    def compute(self, batch: Batch) -> dict[str, Any]:
        self._budget.check()
        with self._priorities.of(batch.tasks) as priorities:
            in_turn = is_chain(batch.tasks) or (self._is_serial and _are_alike(batch.tasks))
            compute = self._in_turn if in_turn else self._with_dask
            values = compute(batch, priorities)
        return {key: values[key] for key in batch.kept}

    def _in_turn(self, batch: Batch, priorities: Mapping[str, float]) -> dict[str, Any]:
        values = dict(batch.given)
        with closing(_Submitter(self._pool)) as submitter:
            for task in batch.tasks:
                work = partial(self._perform, batch, task, [values[key] for key in task.inputs])
                submitter.expect(1)
                future = submitter.submit(task.key, self._call(batch, task, work, priorities))
                if task.site == "module":
                    self._preload_dask()
                values[task.key], report = future.result()
                submitter.finished(task.key)
                batch.receive(task.key, report)
        return values

    def _preload_dask(self) -> None:
        """For while LLVM reads or merges a module on one core. Any sooner, the import would only
        compete with the engine for the GIL."""
        if self._will_need_dask and "dask" not in sys.modules:
            try_to_start(threading.Thread(target=preload_dask, daemon=True))

    def _with_dask(self, batch: Batch, priorities: Mapping[str, float]) -> dict[str, Any]:
        import_dask()
        from dask.local import get_async
        from dask.task_spec import Task as DaskTask
        from dask.task_spec import TaskRef

        tasks, submitter = {task.key: task for task in batch.tasks}, _Submitter(self._pool)

        def perform(task: AnyTask, keys: list[str], *results: tuple[Any, Any]) -> tuple[Any, Any]:
            made = {key: value for key, (value, _) in zip(keys, results, strict=True)}
            inputs = [made[key] if key in made else batch.given[key] for key in task.inputs]
            return self._perform(batch, task, inputs)

        def for_dask(task: AnyTask) -> DaskTask:
            keys = [key for key in task.waits_for if key in tasks]
            return DaskTask(task.key, partial(perform, task, keys), *map(TaskRef, keys))

        def submit(function: Callable[..., Any], chunk: list[tuple[Any, ...]]) -> "Future[Any]":
            task, work = tasks[chunk[0][0]], partial(function, chunk)
            return submitter.submit(task.key, self._call(batch, task, work, priorities))

        def started(_: object, state: dict[str, Any]) -> None:
            submitter.expect(len(state["ready"]))

        def finished(key: str, result: tuple[Any, Any], _: object, state: Any, __: object) -> None:
            submitter.finished(key)
            batch.receive(key, result[1])
            submitter.expect(len(state["ready"]))

        graph, ends = {key: for_dask(task) for key, task in tasks.items()}, batch.ends
        callbacks = [(None, started, None, finished, None)]
        # Dask would take what is not given here from the user's settings.
        settings: dict[str, Any] = {"cache": {}, "chunksize": 1, "rerun_exceptions_locally": False}
        with closing(submitter):
            results = get_async(submit, len(tasks), graph, ends, callbacks=callbacks, **settings)
        return {key: value for key, (value, _) in zip(ends, results, strict=True)}

    def _is_apart(self, task: AnyTask) -> bool:
        return self._kind == "processes" or (task.python and self._kind is None)

    def _call(
        self, batch: Batch, task: AnyTask, work: Callable[[], Any], priorities: Mapping[str, float]
    ) -> Call:
        slot = batch.slot if self._kind == "processes" and task.site == "module" else None
        return Call(work, priorities[task.key], slot, self._is_apart(task), task.memory)

    def _perform(self, batch: Batch, task: AnyTask, inputs: list[Any]) -> tuple[Any, Any]:
        """On a worker's thread."""
        if isinstance(self._pool, InlinePool) or not self._is_apart(task):
            return batch.bind(task)(*inputs)
        function = partial(batch.bind(task), *map(only, task.items_read, inputs))
        return self._pool.in_process(function, self.timeout, can_repeat=task.site != "module")


def _are_alike(tasks: Sequence[AnyTask]) -> bool:
    """Whether no order is better than the plan's: they have one rank, and none waits for
    another."""
    keys = {task.key for task in tasks}
    return all(task.rank == tasks[0].rank and keys.isdisjoint(task.waits_for) for task in tasks)


class _Submitter:
    """Gives the pool one batch's calls in rounds: all that have become ready together, along with
    the worker whose call has made them ready. Otherwise that worker would take up a less urgent
    call just before they arrive."""

    def __init__(self, pool: InlinePool | WorkerPool) -> None:
        self._pool = pool
        self._open: dict[str, Call] = {}  # By their tasks' keys.
        self._finished: list[Call] = []
        self._round: list[Call] = []
        self._expected = 0

    def expect(self, calls: int) -> None:
        """Begins a round."""
        self._expected = calls
        self._hand_over_if_complete()

    def submit(self, key: str, call: Call) -> "Future[Any]":
        self._open[key] = call
        self._round.append(call)
        self._hand_over_if_complete()
        return call.future

    def finished(self, key: str) -> None:
        self._finished.append(self._open.pop(key))

    def close(self) -> None:
        """After a failure, this also withdraws the calls that have not begun."""
        self._pool.release([*self._finished, *self._open.values()])

    def _hand_over_if_complete(self) -> None:
        if len(self._round) == self._expected:
            calls, finished, self._round, self._finished = self._round, self._finished, [], []
            self._pool.submit(calls, finished)
