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
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout, suppress
from functools import partial
from importlib import import_module
from io import StringIO
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Protocol

from graphpm import errors
from graphpm.allocator import collect_seldom, with_jemalloc
from graphpm.errors import Crash, Error
from graphpm.llvm import _native
from graphpm.schedulers import callers_files
from graphpm.schedulers.machine import try_to_start
from graphpm.schedulers.workspace import Crashed, WorkerLost, Workspace, this_worker

_START = (
    "import sys; sys.path[:] = sys.argv[5:]; "
    "from graphpm.schedulers.process import serve; serve(*sys.argv[1:5])"
)
# The task itself is at fault for these, and would do the same again.
_CRASHES = {signal.Signals[f"SIG{name}"] for name in "SEGV ABRT BUS FPE ILL TRAP".split()}
_CRASH_REPORT_SECONDS = 2
_CONTAINED = "its process"  # As messages name a worker's own child.
_PRELOAD = "_GRAPHPM_FIRST_IMPORT"


class Reply(NamedTuple):
    outcome: str  # "done", "failed" or "crashed"; or "asks", in the middle of the work.
    answer: Any
    printed: tuple[str, str]  # On standard output, and on standard error.
    warnings: Sequence[str] = ()  # For `warn_once`.

    def deliver(self) -> Any:
        """What passes print goes to the caller's streams, which may be a notebook's."""
        for stream, text in zip((sys.stdout, sys.stderr), self.printed, strict=True):
            if text:
                stream.write(text)
        for text in self.warnings:
            errors.warn_once(text)
        if self.outcome != "done":
            raise self.answer
        return self.answer


class Process(Protocol):
    """What is used of a `Popen`."""

    pid: int

    def send_signal(self, number: int, /) -> None: ...
    def kill(self) -> None: ...
    def wait(self) -> int: ...


class WorkerProcess:
    """Starts on first use, and again on the first use after a death."""

    def __init__(self, name: str, *, on_cluster: bool = False, preload: str = "") -> None:
        self._name = name
        self._variables = {callers_files.ON_CLUSTER: "1"} if on_cluster else {}
        self._variables[_PRELOAD] = preload
        self._process: Process | None = None
        self._stopped = False

    @property
    def pid(self) -> int | None:
        return process.pid if (process := self._process) else None

    def assign(self, workspace: Workspace, worker: str) -> None:
        """Makes it the process in which that worker's calls to `contained` run."""
        with workspace.processes.borrow((contained, worker), lambda: self):
            pass

    def call(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], timeout: float | None = None
    ) -> Any:
        return self.ask(function, arguments, timeout).deliver()

    def contain(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], timeout: float | None
    ) -> Any:
        """As `call`, but any death is the function's fault."""
        try:
            return self.call(function, arguments, timeout)
        except WorkerLost as loss:
            raise Crashed(str(loss)) from None

    def ask(
        self,
        function: Callable[..., Any],
        arguments: tuple[Any, ...],
        timeout: float | None,
        serve: Callable[[Any], Any] | None = None,
    ) -> Reply:
        """`timeout` is for one pass on one unit. `serve` answers what the process asks meanwhile.
        By default that goes on to this process's own parent."""
        process = self._process or self._start()
        try:
            self._requests.send((function, arguments))
            while True:
                if timeout is not None and (stuck := self._stuck(timeout)):
                    return self._stop(process, f"{stuck}: it was stopped after {timeout:g} seconds")
                reply: Reply = self._replies.recv()
                if reply.outcome != "asks":
                    break
                self._requests.send((serve or this_worker.ask_parent)(reply.answer))
        except (EOFError, OSError):
            status, where = process.wait(), self._position()[1]
            self.close()
            how = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            if -status in _CRASHES or (where and status >= 0):
                raise Crashed(f"{where or self._name}: crashed with {how}") from None
            raise WorkerLost(f"{self._name} died with {how}") from None
        if reply.outcome == "crashed":
            self.close()
        return reply

    def _stuck(self, timeout: float) -> str:
        """Waits for the reply, or for a pass to take too long. Returns that pass."""
        last, since = self._position(), time.monotonic()
        while not self._replies.poll(min(timeout / 10, 0.5)):
            if (now := self._position()) != last:
                last, since = now, time.monotonic()
            elif now[1] and time.monotonic() - since >= timeout:
                return now[1]
        return ""

    def _stop(self, process: Process, message: str) -> Reply:
        """It is made to crash, so that it hands over what it has printed and seen."""
        reply = Reply("crashed", Crashed(message), ("", ""))
        process.send_signal(signal.SIGABRT)
        with suppress(EOFError, OSError):
            if self._replies.poll(_CRASH_REPORT_SECONDS):
                last: Reply = self._replies.recv()
                vars(reply.answer).update(vars(last.answer) if last.outcome == "crashed" else {})
                reply = reply._replace(printed=last.printed)
        self.close()
        return reply

    def _position(self) -> tuple[bytes, str]:
        """As position.h lays it out: a count of the passes entered, and the last of them."""
        data = os.pread(self._shared, _native.POSITION_BYTES, 0)
        return data[:8], data[8:].partition(b"\0")[0].decode(errors="surrogateescape")

    def _start(self) -> Process:
        their_input, our_output = os.pipe()
        our_input, their_output = os.pipe()
        self._requests = Connection(our_output, readable=False)
        self._replies = Connection(our_input, writable=False)
        self._shared = os.memfd_create("graphpm position")
        os.ftruncate(self._shared, _native.POSITION_BYTES)
        try:
            self._process = self._launch((their_input, their_output, self._shared))
        finally:
            os.close(their_input)
            os.close(their_output)
        if self._stopped:
            self._process.kill()
        return self._process

    def _launch(self, ends: tuple[int, int, int]) -> Process:
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _START, self._name, *map(str, (*ends, *sys.path))],
            stdin=subprocess.DEVNULL,
            pass_fds=ends,
            env=with_jemalloc(os.environ) | self._variables,
            process_group=0,  # Ctrl-C is for the parent to act on.
        )

    def revive(self) -> None:
        """For an idle one: if it has died, the next call gets a new process, and does not fail."""
        if self._process and self._replies.poll():  # All that it can have sent is the pipe's end.
            self.close()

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
            os.close(self._shared)


def contained(
    function: Callable[..., Any], arguments: tuple[Any, ...], timeout: float | None
) -> Any:
    """For a task: calls `function` in this worker's own child process, on any scheduler."""
    group, new = (contained, this_worker.name), partial(WorkerProcess, _CONTAINED)
    with this_worker.workspace.processes.borrow(group, new) as child:
        return child.contain(function, arguments, timeout)


@contextmanager
def head_start(module: str) -> Iterator[WorkerProcess]:
    """A process for `Scheduler.adopt`, which starts and imports that Python module while this one
    prepares its work."""
    with closing(WorkerProcess(_CONTAINED, preload=module)) as child:
        with suppress(OSError):  # Its first call tries again, and says what is lacking.
            child._start()
        yield child


def serve(name: str, input_pipe: str, output_pipe: str, position: str) -> None:
    this_worker.name, this_worker.workspace = name, Workspace()
    collect_seldom()
    if callers_files.ON_CLUSTER in os.environ:
        callers_files.install()
    if module := os.environ.pop(_PRELOAD, ""):
        import_module(module)
    answer_requests(name, os.getppid(), int(input_pipe), int(output_pipe), int(position))


def answer_requests(
    name: str, parent: int, input_pipe: int, output_pipe: int, position: int
) -> None:
    try_to_start(threading.Thread(target=_die_with, args=(parent,), daemon=True))
    _native.share_position(position)
    requests = Connection(input_pipe, writable=False)
    replies = Connection(output_pipe, readable=False)

    def reply(outcome: str, answer: object) -> None:
        replies.send(
            Reply(outcome, answer, (out.getvalue(), err.getvalue()), list(errors.unheard or ()))
        )

    def on_crash(crash: Crash) -> None:
        reply("crashed", crash)
        os._exit(1)

    def ask_parent(question: object) -> Any:
        replies.send(Reply("asks", question, ("", "")))
        return requests.recv()

    this_worker.on_crash, this_worker.ask_parent = on_crash, ask_parent
    with suppress(EOFError, BrokenPipeError):  # The parent has gone.
        while True:
            function, arguments = requests.recv()
            out, err, errors.unheard = StringIO(), StringIO(), []
            try:
                with redirect_stdout(out), redirect_stderr(err):
                    result = "done", function(*arguments)
            except Exception as problem:
                if not isinstance(problem, Error):
                    problem.add_note(f"In {name}:\n{traceback.format_exc()}")
                result = "failed", problem
            reply(*result)
            del function, arguments, result


def _die_with(parent: int) -> None:
    """A task may never end, and a parent that is killed cannot stop it."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
