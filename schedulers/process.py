"""A worker process, fed through two pipes.

It is a fresh interpreter and not a `multiprocessing` child, so it never imports the caller's
`__main__`, and its death concerns nobody but the task that it was running.
"""

import os
import signal
import subprocess
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from multiprocessing.connection import Connection
from typing import Any

from graphpm.errors import Error
from graphpm.schedulers.workspace import WorkerLost, Workspace, current

_START = (
    "import sys; sys.path[:] = sys.argv[4:]; "
    "from graphpm.schedulers.process import serve; serve(*sys.argv[1:4])"
)
# The task itself is at fault for these, and would do the same again.
_CRASHES = {signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGILL, signal.SIGTRAP}


class Crashed(Error):
    """LLVM crashed in a worker process, or ran out of time."""


class WorkerProcess:
    """Starts on first use, and again on the first use after a death."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._process: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def call(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], timeout: float | None = None
    ) -> Any:
        process = self._process or self._start()
        try:
            self._requests.send((function, arguments, timeout is not None))
            if timeout is not None:
                self._replies.recv()  # The clock starts once the worker has loaded the task.
                if not self._replies.poll(timeout):
                    self.close()
                    raise Crashed(f"it was stopped after {timeout:g} seconds")
            failed, answer, printed = self._replies.recv()
        except (EOFError, OSError):
            status = process.wait()
            self.close()
            how = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            if -status in _CRASHES:
                raise Crashed(f"{self._name} crashed with {how}") from None
            raise WorkerLost(f"{self._name} died with {how}") from None
        for stream, text in zip((sys.stdout, sys.stderr), printed, strict=True):
            if text:
                stream.write(text)
        if failed:
            raise answer
        return answer

    def _start(self) -> "subprocess.Popen[bytes]":
        their_input, our_output = os.pipe()
        our_input, their_output = os.pipe()
        self._requests = Connection(our_output, readable=False)
        self._replies = Connection(our_input, writable=False)
        ends = (their_input, their_output)
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, self._name, *map(str, (*ends, *sys.path))],
                stdin=subprocess.DEVNULL,
                pass_fds=ends,
                process_group=0,  # Ctrl-C is for the parent to act on.
            )
        finally:
            for end in ends:
                os.close(end)
        if self._stopped:
            self._process.kill()
        return self._process

    def kill(self) -> None:
        """Safe from any thread."""
        self._stopped = True
        if process := self._process:
            process.kill()

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None
            self._requests.close()
            self._replies.close()


def contained(
    function: Callable[..., Any], arguments: tuple[Any, ...], timeout: float | None
) -> Any:
    """For a task: calls `function` in this worker's own child process, on any scheduler."""
    child = current.workspace.children.setdefault(current.name, WorkerProcess("its process"))
    try:
        return child.call(function, arguments, timeout)
    except WorkerLost as loss:
        raise Crashed(str(loss)) from None


def serve(name: str, input_pipe: str, output_pipe: str) -> None:
    current.name, current.workspace = name, Workspace()
    threading.Thread(target=_die_with, args=(os.getppid(),), daemon=True).start()
    requests = Connection(int(input_pipe), writable=False)
    replies = Connection(int(output_pipe), readable=False)
    try:
        while True:
            function, arguments, timed = requests.recv()
            if timed:
                replies.send(None)
            # What passes print goes to the caller's streams, which may be a notebook's.
            out, err = StringIO(), StringIO()
            try:
                with redirect_stdout(out), redirect_stderr(err):
                    reply = False, function(*arguments)
            except Exception as problem:
                if not isinstance(problem, Error):
                    problem.add_note(f"In {name}:\n{traceback.format_exc()}")
                reply = True, problem
            replies.send((*reply, (out.getvalue(), err.getvalue())))
    except (EOFError, BrokenPipeError):
        return  # The parent has gone.


def _die_with(parent: int) -> None:
    """A task may never end, and a parent that is killed cannot stop it."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
