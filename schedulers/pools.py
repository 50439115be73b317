"""The executors under Dask's scheduling loop: the calling thread, threads, or processes."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any, TypeVar

from graphpm.schedulers.jobserver import Jobserver
from graphpm.schedulers.process import WorkerProcess
from graphpm.schedulers.workspace import WorkerLost, Workspace, this_worker

Answer = TypeVar("Answer")

_ATTEMPTS = 3
_STACK_BYTES = 64 << 20  # LLVM recurses deeply. Only the pages that it touches cost memory.


def attempts(work: Callable[[], Answer]) -> Answer:
    """Starts `work` anew if its worker is killed, unless a part of it has had its attempts."""
    for _ in range(_ATTEMPTS):
        try:
            return work()
        except WorkerLost as loss:
            if loss.final:
                raise
            last = WorkerLost(f"{loss}, in each of {_ATTEMPTS} attempts")
    last.final = True
    raise last


@dataclass
class Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    home: str | None
    """Calls with the same home go to the same process, which holds their module."""
    apart: bool = False
    """It goes to a process even in a pool of threads."""
    timeout: float | None = None
    future: "Future[Any]" = field(default_factory=Future)

    def settle(self, run: Callable[[], Any]) -> None:
        try:
            self.future.set_result(run())
        except BaseException as problem:
            self.future.set_exception(problem)


class InlinePool:
    def __init__(self) -> None:
        self._workspace = Workspace()

    def submit(self, call: Call) -> None:
        this_worker.workspace = self._workspace
        call.settle(lambda: call.function(*call.arguments))

    def close(self, *, wait: bool) -> None:
        self._workspace.clear()


class WorkerPool:
    """A thread for each worker, which runs calls itself or hands them to its own process."""

    def __init__(self, workers: int, *, processes: bool) -> None:
        self._workspace = Workspace()
        self._names = [f"worker {number}" for number in range(1, workers + 1)]
        self._processes = {name: WorkerProcess(name) for name in self._names}
        self._all_apart = processes
        self._threads: list[threading.Thread] = []
        self._changed = threading.Condition()
        self._waiting: list[Call] = []
        self._unfinished = 0
        self._homes: dict[str, str] = {}
        self._closed = False
        self._jobserver = Jobserver.join()

    def submit(self, call: Call) -> None:
        with self._changed:
            if self._closed:
                raise CancelledError
            self._waiting.append(call)
            self._unfinished += 1
            if len(self._threads) < min(self._unfinished, len(self._names)):
                self._add_thread()
            self._changed.notify_all()

    def close(self, *, wait: bool) -> None:
        """Stops the work. Without `wait`, a thread inside code generation is left to finish."""
        with self._changed:
            self._closed = True
            abandoned, self._waiting = self._waiting, []
            self._changed.notify_all()
        if self._jobserver:
            self._jobserver.close()
        for call in abandoned:
            call.future.set_exception(CancelledError())
        self._workspace.stop()
        for process in self._processes.values():
            process.kill()
        if wait or self._all_apart:
            for thread in self._threads:
                thread.join()
            self._workspace.clear()
        self._workspace.modules.clear()

    def _add_thread(self) -> None:
        name = self._names[len(self._threads)]
        self._threads.append(threading.Thread(target=self._work, args=(name,), name=name))
        usual = threading.stack_size(_STACK_BYTES)
        try:
            self._threads[-1].start()
        finally:
            threading.stack_size(usual)

    def _work(self, name: str) -> None:
        this_worker.name, this_worker.workspace = name, self._workspace
        while call := self._next(name):
            call.settle(lambda: self._run(name, call))
        self._processes[name].close()

    def _next(self, name: str) -> Call | None:
        with self._changed:
            while not self._closed:
                for position, call in enumerate(self._waiting):
                    pinned = self._all_apart and call.home
                    if not pinned or self._homes.setdefault(pinned, name) == name:
                        return self._waiting.pop(position)
                self._changed.wait()
        return None

    def _run(self, name: str, call: Call) -> Any:
        try:
            with self._jobserver.job() if self._jobserver else nullcontext():
                if self._all_apart or call.apart:
                    return self._run_apart(self._processes[name], call)
                return call.function(*call.arguments)
        finally:
            with self._changed:
                self._unfinished -= 1

    def _run_apart(self, process: WorkerProcess, call: Call) -> Any:
        def run() -> Any:
            if self._closed:
                raise CancelledError
            return process.call(call.function, call.arguments, call.timeout)

        # A call with a home cannot be repeated alone: its module died with the process.
        return run() if call.home else attempts(run)
