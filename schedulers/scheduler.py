"""What the engine asks of a scheduler. `local` and `cluster` put that to Dask."""

import itertools
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, wait
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from graphpm.plan.memory import Need
from graphpm.plan.task import AnyTask
from graphpm.schedulers.machine import threads_that_fit, try_to_start

if TYPE_CHECKING:
    from graphpm.schedulers.process import WorkerProcess

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_DRIVER_BYTES = 256 << 20  # Of address space: its stack and arena, and a worker's share.


@dataclass(frozen=True)
class Batch:
    """The tasks of one plan."""

    tasks: Sequence[AnyTask]
    bind: Callable[[AnyTask], Callable[..., tuple[Any, Any]]]
    """Gives the function to call with a task's inputs, which returns a value and a report."""
    given: Mapping[str, Any]
    """The inputs that no task of the batch makes."""
    slot: str
    """From `Scheduler.slot`. The tasks whose site is the module go to one worker, one at a time."""
    receive: Callable[[str, Any], None]
    """Is given each task's key and report, on the thread that computes the batch."""

    @property
    def kept(self) -> list[str]:
        return [task.key for task in self.tasks if task.keep]

    @property
    def ends(self) -> list[str]:
        """What to ask Dask for, so that it runs every task."""
        awaited = {key for task in self.tasks for key in (*task.inputs, *task.after)}
        return [task.key for task in self.tasks if task.keep or task.key not in awaited]


class Scheduler(ABC):
    """The workers of one run. Several threads may each compute a batch on them at once."""

    modules_at_once: int  # Enough to keep the workers busy.
    is_local = False  # Its workers are on the caller's machine.
    timeout: float | None = None
    """The seconds that one pass may spend on one unit. Only a process can be stopped."""
    _slots = map("module {}".format, itertools.count())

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
    def slot(self, name: str, need: Need) -> AbstractContextManager[str]:
        """Makes room for a module to stay in one worker's memory, and names it. Or refuses it."""

    @abstractmethod
    def compute(self, batch: Batch) -> dict[str, Any]:
        """Returns the values that are to be kept, or stand-ins that a later batch can be given."""

    def count_in(self, process: int) -> None:  # noqa: B027
        """Counts that one's memory as the run's, if it is on the workers' machine."""

    def adopt(self, child: "WorkerProcess") -> None:
        """Takes over a process from `head_start`, if a worker can use that for `contained`."""
        child.close()

    def before_exit(self) -> None:  # noqa: B027
        """After a crash in this very process, which ends without closing the scheduler."""

    def fetch(self, values: Sequence[Any]) -> list[Any]:
        """Brings to the caller those that are stand-ins."""
        return list(values)

    def each(self, work: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """Calls `work`, which computes a module's batches, on several items at once."""
        if min(self.modules_at_once, len(items)) < 2:
            return [work(item) for item in items]
        futures: list[Future[Answer]] = [Future() for _ in items]
        pending = deque(zip(futures, items, strict=True))

        def drive() -> None:
            with suppress(IndexError):  # There are no more.
                while True:
                    future, item = pending.popleft()
                    try:
                        future.set_result(work(item))
                    except BaseException as problem:
                        pending.clear()
                        future.set_exception(problem)

        wanted = threads_that_fit(min(self.modules_at_once, len(items)), _DRIVER_BYTES)
        drivers = (threading.Thread(target=drive, name=f"driver_{n}") for n in range(wanted))
        try:
            if not sum(map(try_to_start, drivers)):
                drive()
            finished, _ = wait(futures, return_when=FIRST_EXCEPTION)
            return [future.result() for future in futures if future in finished]
        finally:
            pending.clear()
