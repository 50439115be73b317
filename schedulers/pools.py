"""The workers under Dask's local scheduler: the calling thread, or threads that may each have a
process. All of a run's modules share them, within the memory budget and the build's jobserver."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, TypeVar

from graphpm.schedulers.budget import PROCESS_BYTES, Budget
from graphpm.schedulers.jobserver import Jobserver
from graphpm.schedulers.machine import threads_that_fit, try_to_start
from graphpm.schedulers.workspace import Workspace, attempts, this_worker

if TYPE_CHECKING:
    from graphpm.schedulers.process import WorkerProcess

Answer = TypeVar("Answer")

_STACK_BYTES = 64 << 20  # LLVM recurses deeply. Only the pages that it touches cost memory.
_THREAD_BYTES = 2 * _STACK_BYTES + (8 << 20)  # With its arena of the heap, and its signal stack.


@dataclass(eq=False)
class Call:
    work: Callable[[], Any]
    priority: float  # The highest goes first.
    slot: str | None  # Calls with one slot go to one worker, whose process holds their module.
    apart: bool  # It will use its worker's process.
    memory: int
    future: "Future[Any]" = field(default_factory=Future)
    released: bool = False  # Until it is, its worker takes no other call.

    def outcome(self, around: Callable[[], Any] = nullcontext) -> Callable[[], None]:
        """Does the work, and returns what makes that known."""
        work, self.work = self.work, tuple  # It holds the task's inputs.
        try:
            with around():
                answer = work()
        except BaseException as problem:
            return lambda failure=problem: self.future.set_exception(failure)  # type: ignore[misc]
        return lambda: self.future.set_result(answer)


class InlinePool:
    def __init__(self) -> None:
        # Candidates run so in a worker process.
        self._workspace = Workspace("copies" if hasattr(this_worker, "on_crash") else "callers")
        self._waiting: list[Call] = []

    def submit(self, calls: Sequence[Call], finished: Sequence[Call]) -> None:
        """Runs the most urgent call. There will be another round when that one has finished."""
        self._waiting = sorted([*self._waiting, *calls], key=lambda call: call.priority)
        if self._waiting:
            this_worker.workspace = self._workspace
            self._waiting.pop().outcome()()

    def adopt(self, child: "WorkerProcess") -> None:
        child.assign(self._workspace, this_worker.name)

    def release(self, calls: Sequence[Call]) -> None:
        self._waiting.clear()

    def forget(self, slot: str) -> None:
        self._workspace.modules.pop(slot, None)

    def close(self, *, wait: bool) -> None:
        self._workspace.clear()


@dataclass(eq=False)
class _Worker:
    name: str
    inbox: SimpleQueue[Call | None] = field(default_factory=SimpleQueue)
    thread: threading.Thread | None = None
    call: Call | None = None  # Until that has ended, and has been released.
    reserved: int | None = None  # The memory of the call, while it runs.


class WorkerPool:
    """The most urgent call goes to the first worker that is free. So when the budget lets few run
    at once, only those few ever start, and hold memory of their own."""

    def __init__(self, workers: int, budget: Budget, workspace: Workspace) -> None:
        self._workspace, self._budget = workspace, budget
        workers = threads_that_fit(workers, _THREAD_BYTES)
        names = (f"worker {number}" for number in range(1, workers + 1))
        self._workers = {name: _Worker(name) for name in names}
        budget.watch(workspace.processes.pids)
        self._lock = threading.Lock()
        self._waiting: list[Call] = []
        self._slots: dict[str, _Worker] = {}
        self._closed = False
        self._jobserver = Jobserver.join()

    def start(self) -> bool:
        """Returns whether the system allows even one thread."""
        return self._start(next(iter(self._workers.values())))

    def adopt(self, child: "WorkerProcess") -> None:
        child.assign(self._workspace, next(iter(self._workers)))

    def return_tokens(self) -> None:
        if self._jobserver:
            self._jobserver.close()

    def submit(self, calls: Sequence[Call], finished: Sequence[Call]) -> None:
        """The workers of the `finished` calls are released, and may take these."""
        with self._lock:
            if self._closed:
                raise CancelledError
            self._waiting = sorted([*self._waiting, *calls], key=lambda call: -call.priority)
            for call in finished:
                call.released = True
            self._dispatch()

    def release(self, calls: Sequence[Call]) -> None:
        """Nobody waits for them any more. Those that have not begun are dropped."""
        with self._lock:
            for call in calls:
                call.released = True
            self._waiting = [call for call in self._waiting if not call.released]
            self._dispatch()

    def in_process(
        self, function: Callable[[], Answer], timeout: float | None, *, can_repeat: bool
    ) -> Answer:
        """For a call's work. What needs a module cannot be repeated, as the module dies too."""
        from graphpm.schedulers.process import WorkerProcess  # Most runs have only threads.

        name = this_worker.name

        def run() -> Any:
            with self._workspace.processes.borrow(name, partial(WorkerProcess, name)) as process:
                return process.call(function, (), timeout)

        answer: Answer = attempts(run) if can_repeat else run()
        return answer

    def forget(self, slot: str) -> None:
        with self._lock:
            self._slots.pop(slot, None)

    def close(self, *, wait: bool) -> None:
        """Stops the work. Without `wait`, a thread inside code generation is left to finish."""
        with self._lock:
            self._closed = True
            abandoned, self._waiting = self._waiting, []
        self.return_tokens()
        for call in abandoned:
            call.future.set_exception(CancelledError())
        self._workspace.stop()
        for worker in self._workers.values():
            worker.inbox.put(None)
        if wait:
            for thread in filter(None, (one.thread for one in self._workers.values())):
                thread.join()
            self._workspace.clear()
        self._workspace.modules.clear()

    def _dispatch(self) -> None:
        for one in self._workers.values():
            if one.call and one.call.released and one.reserved is None:
                one.call = None
        for call in list(self._waiting):
            if all(one.call for one in self._workers.values()):
                break
            if not (worker := self._worker_for(call)):
                continue
            starts_process = call.apart and not self._workspace.processes.pids(worker.name)
            memory = call.memory + PROCESS_BYTES * starts_process
            running = [one.reserved for one in self._workers.values() if one.reserved is not None]
            if running and memory and not self._budget.has_room(memory + sum(running)):
                continue
            if not (worker.thread or self._start(worker)):
                return self._dispatch()
            self._waiting.remove(call)
            worker.call, worker.reserved = call, memory
            if call.slot:
                self._slots[call.slot] = worker
            worker.inbox.put(call)
        return None

    def _worker_for(self, call: Call) -> _Worker | None:
        free = [one for one in self._workers.values() if not one.call]
        if call.slot in self._slots:
            free = [one for one in free if one is self._slots[call.slot]]
        elif call.slot:  # A worker is free for a moment between two plans of its module.
            modules = Counter(self._slots.values())
            fewest = min(modules[one] for one in self._workers.values())
            free = [one for one in free if modules[one] == fewest]
        return free[0] if free else None

    def _start(self, worker: _Worker) -> bool:
        """If the system refuses, the pool carries on with the workers that it has."""
        thread = threading.Thread(target=self._work, args=(worker,), name=worker.name)
        usual = threading.stack_size(_STACK_BYTES)
        try:
            worker.thread = thread if try_to_start(thread) else None
        finally:
            threading.stack_size(usual)
        if not worker.thread:
            self._workers = {name: one for name, one in self._workers.items() if one.thread}
        return bool(worker.thread)

    def _work(self, worker: _Worker) -> None:
        this_worker.name, this_worker.workspace = worker.name, self._workspace
        while call := worker.inbox.get():
            announce = call.outcome(self._jobserver.job if self._jobserver else nullcontext)
            with self._lock:
                self._budget.note_peak()
                worker.reserved = None
                self._dispatch()
            announce()
            del call, announce  # Or its inputs and its result would stay while this one is idle.
