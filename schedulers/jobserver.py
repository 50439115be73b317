"""Shares the machine with the rest of a build, through the jobserver of make, Ninja or Cargo.

A process may run one job. For each more it takes a byte from a pipe, and later puts it back.
"""

import contextlib
import os
import re
import select
import stat
import subprocess
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from pathlib import Path

_PATIENCE_SECONDS = 0.1  # Between looks at whether the run is over.
_VARIABLES = ("MAKEFLAGS", "CARGO_MAKEFLAGS")


class Jobserver:
    def __init__(self, pipe: int) -> None:
        self._pipe = pipe
        self._own = os.eventfd(1, os.EFD_SEMAPHORE | os.EFD_NONBLOCK)
        self._held, self._hold = os.pipe()  # The tokens that are in use lie in this pipe.
        self._lock = threading.Lock()
        self._closed = False
        self._guard: subprocess.Popen[bytes] | None = None

    @classmethod
    def join(cls) -> "Jobserver | None":
        for variable in reversed(_VARIABLES):
            with contextlib.suppress(OSError):
                if (path := _find_pipe(variable)) and path.is_fifo():
                    # Opened anew, so that not waiting is our choice alone, and not make's too.
                    return cls(os.open(path, os.O_RDWR | os.O_NONBLOCK))
        return None

    @contextlib.contextmanager
    def job(self) -> Iterator[None]:
        has_token = self._take()
        try:
            yield
        finally:
            with self._lock:
                if has_token and not self._closed:
                    os.write(self._pipe, os.read(self._held, 1))
                elif not self._closed:
                    os.eventfd_write(self._own, 1)

    def _take(self) -> bool:
        """False for the process's own job."""
        while True:
            with self._lock:
                if self._closed:
                    raise CancelledError
                with contextlib.suppress(BlockingIOError):
                    os.eventfd_read(self._own)
                    return False
                with contextlib.suppress(OSError):  # With no guard or no token, it waits.
                    self._guard = self._guard or self._start_guard()
                    os.write(self._hold, os.read(self._pipe, 1))
                    return True
            waiting = select.poll()
            for source in (self._own, self._pipe) if self._guard else (self._own,):
                waiting.register(source, select.POLLIN)
            waiting.poll(_PATIENCE_SECONDS * 1000)

    def _start_guard(self) -> "subprocess.Popen[bytes]":
        """If this process is killed, the guard's input ends, and it gives back what we held."""
        return subprocess.Popen(
            ["/bin/sh", "-c", "read _; exec cat <&2"],
            stdin=subprocess.PIPE,
            stdout=self._pipe,
            stderr=self._held,
            env={"PATH": os.defpath},
            process_group=0,
        )

    def close(self) -> None:
        """Gives back even the tokens of jobs that are left to finish, as the process may end."""
        with self._lock:
            if self._closed:
                return
            self._closed = True
            if self._guard:
                self._guard.kill()
                self._guard.communicate()
            os.set_blocking(self._held, False)
            with contextlib.suppress(BlockingIOError):
                os.write(self._pipe, os.read(self._held, select.PIPE_BUF))
            for descriptor in (self._pipe, self._own, self._held, self._hold):
                os.close(descriptor)


def _jobserver_options(flags: str) -> list[str]:
    """Its `-j` and its address. make escapes with backslashes, and lists variables after `--`."""
    words = [re.sub(r"\\(.)", r"\1", word) for word in re.findall(r"(?:\\.|\S)+", flags)]
    options = words[: words.index("--")] if "--" in words else words
    return [word for word in options if re.match(r"-j\d|--jobserver-(auth|fds)=", word)]


def _find_pipe(variable: str) -> Path | None:
    options = _jobserver_options(os.environ.get(variable, ""))
    if not (addresses := [word.partition("=")[2] for word in options if "=" in word]):
        return None
    if not (ends := re.fullmatch(r"(\d+),(\d+)", addresses[-1])):
        return Path(addresses[-1].removeprefix("fifo:").replace("$$", "$"))
    # Before 4.4, make names two descriptors even where it has closed them, and any process below it
    # may have a pipe of its own there. So they are looked up in the jobserver itself: the nearest
    # process that was not started with these options.
    process = own = Path(f"/proc/{os.getpid()}")
    while _jobserver_options(_started_with(process, variable)) == options:
        parent = (process / "stat").read_bytes().rpartition(b")")[2].split()[1]
        process = Path(f"/proc/{int(parent)}")  # The first process's is 0, which does not exist.
    reading, writing = (process / "fd" / end for end in ends.groups())
    one_pipe = process != own and reading.is_fifo() and reading.samefile(writing)
    return reading if one_pipe and reading.lstat().st_mode & stat.S_IRUSR else None


def _started_with(process: Path, variable: str) -> str:
    entries = os.fsdecode((process / "environ").read_bytes()).split("\0")
    return dict(entry.partition("=")[::2] for entry in entries).get(variable, "")
