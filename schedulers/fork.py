"""Work in a fork of a worker process, which starts with all that the worker has in memory.

The worker waits for it, and is left as it was whatever happens there. No other thread may be inside
LLVM or an import at the time, so the caller's own process is never forked.
"""

import os
import signal
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from graphpm.schedulers.process import Process, WorkerProcess, answer_requests

Answer = TypeVar("Answer")

_work: list[Callable[[], Any]] = []  # Inherited, and so never pickled.


def forked(work: Callable[[], Answer], timeout: float | None) -> Answer:
    """As `contained`."""
    fork = _Fork("its process")
    _work.append(work)
    try:
        answer: Answer = fork.contain(_inherited, (), timeout)
    finally:
        _work.pop()
        fork.close()
    return answer


def _inherited() -> Any:
    return _work[-1]()


class _Fork(WorkerProcess):
    def _launch(self, ends: tuple[int, int, int]) -> Process:
        # Python warns of any other thread, and ours only waits for the parent to die.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            parent, pid = os.getpid(), os.fork()
        if pid:
            return _Child(pid)
        try:
            self._requests.close()
            self._replies.close()
            answer_requests(self._name, parent, *ends)
        finally:
            os._exit(1)


class _Child:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._status: int | None = None

    def send_signal(self, number: int, /) -> None:
        if self._status is None:
            os.kill(self.pid, number)

    def kill(self) -> None:
        self.send_signal(signal.SIGKILL)

    def wait(self) -> int:
        if self._status is None:
            self._status = os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])
        return self._status
