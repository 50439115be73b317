"""Shares the machine with the rest of a build, through the jobserver of make, Ninja or Cargo.

A process may run one job. For each more it takes a byte from a pipe, and later puts it back.
"""

import contextlib
import os
import re
import select
import stat
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError
from pathlib import Path

_PATIENCE_SECONDS = 0.1  # Between looks at whether the run is over.


class Jobserver:
    def __init__(self, pipe: int) -> None:
        self._pipe = pipe
        self._own = os.eventfd(1, os.EFD_SEMAPHORE | os.EFD_NONBLOCK)
        self._held: list[bytes] = []
        self._lock = threading.Lock()
        self._closed = False

    @classmethod
    def join(cls) -> "Jobserver | None":
        flags = " ".join(os.environ.get(name, "") for name in ("MAKEFLAGS", "CARGO_MAKEFLAGS"))
        for address in re.findall(r"--jobserver-(?:auth|fds)=(\S+)", flags)[::-1]:
            with contextlib.suppress(OSError):
                if (path := _find_pipe(address)).is_fifo():
                    # Opened anew, so that not waiting is our choice alone, and not make's too.
                    return cls(os.open(path, os.O_RDWR | os.O_NONBLOCK))
        return None

    @contextlib.contextmanager
    def job(self) -> Iterator[None]:
        token = self._take()
        try:
            yield
        finally:
            with self._lock:
                if token and not self._closed:
                    self._held.remove(token)
                    os.write(self._pipe, token)
                elif not self._closed:
                    os.eventfd_write(self._own, 1)

    def _take(self) -> bytes:
        """Empty for the process's own job."""
        while True:
            with self._lock:
                if self._closed:
                    raise CancelledError
                with contextlib.suppress(BlockingIOError):
                    os.eventfd_read(self._own)
                    return b""
                with contextlib.suppress(BlockingIOError):
                    self._held.append(os.read(self._pipe, 1))
                    return self._held[-1]
            waiting = select.poll()
            for source in (self._own, self._pipe):
                waiting.register(source, select.POLLIN)
            waiting.poll(_PATIENCE_SECONDS * 1000)

    def close(self) -> None:
        """Gives back even the tokens of jobs that are left to finish, as the process may end."""
        with self._lock:
            self._closed = True
            os.write(self._pipe, b"".join(self._held))
            os.close(self._pipe)
            os.close(self._own)


def _find_pipe(address: str) -> Path:
    """Before 4.4, make names two descriptors, and passes them on only to what it takes for another
    make. So this looks for them in each process up to make itself."""
    if not (ends := re.fullmatch(r"(\d+),(\d+)", address)):
        return Path(address.removeprefix("fifo:"))
    process = Path(f"/proc/{os.getpid()}")
    while True:  # The first process's parent is 0, which does not exist.
        reading, writing = (process / "fd" / end for end in ends.groups())
        one_pipe = reading.is_fifo() and writing.is_fifo() and reading.samefile(writing)
        # A recipe may have used those numbers again, for two copies of its output.
        if one_pipe and reading.lstat().st_mode & stat.S_IRUSR:
            return reading
        parent = (process / "stat").read_bytes().rpartition(b")")[2].split()[1]
        process = Path(f"/proc/{int(parent)}")
