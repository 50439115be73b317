"""Keeps a run on this machine within its memory.

Estimates alone would have to be far on the safe side. So a task starts if what the run's processes
are measured to hold, and the estimates of the running tasks and its own, fit the limit. When none
is running, one always starts.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.plan.memory import Need
from graphpm.schedulers.machine import PAGE, machine_limit

PROCESS_BYTES = 96 << 20  # Of a worker process with nothing to do.
_SECONDS_BETWEEN_RELEASES = 1
# While half of the memory is free, one measurement serves so long. It takes as long as a cache hit.
_FRESH_SECONDS = 0.05


def spelled(size: int) -> str:
    """As `--memory` takes it, rounded up."""
    return f"{-(-size >> 20)}M"


def refusal(name: str, need: Need, limit: int, whose: str) -> Error:
    likely = f" (probably {spelled(need.likely)})" if need.likely > need.least else ""
    return Error(
        f"{name}: it needs at least {spelled(need.least)} of memory{likely}, "
        f"and {whose} is {spelled(limit)}"
    )


def _resident(process: int) -> int:
    try:
        return int(Path(f"/proc/{process}/statm").read_bytes().split()[1]) * PAGE
    except OSError:  # It has ended.
        return 0


class Budget:
    whole_process = False
    """A command sets this. In a user's program, what it held before the run is not the run's."""

    def __init__(self, limit: int | None, machine: int | None = None) -> None:
        """`machine` is the `machine_limit`, if that is known."""
        self._asked, self._limit = bool(limit), limit or machine or machine_limit()
        self._not_ours = 0 if self.whole_process or not limit else _resident(os.getpid())
        self._others: list[Callable[[], Iterable[int | None]]] = []
        self._peak = self._before_modules = 0
        self._modules: list[tuple[str, int]] = []  # Those that are open, with their likely needs.
        self._changed = threading.Condition()
        self._closed, self._released = False, 0.0
        self._measured = (0.0, 0)  # When, and how much was used.

    def watch(self, processes: Callable[[], Iterable[int | None]]) -> None:
        """Counts these too, such as workers or the linker."""
        self._others.append(processes)

    def used(self) -> int:
        others = (process for listed in self._others for process in listed() if process)
        return sum(map(_resident, (os.getpid(), *others))) - self._not_ours

    def has_room(self, size: int) -> bool:
        when, used = self._measured
        if time.monotonic() > when + _FRESH_SECONDS or 2 * (used + size) > self._limit:
            self._measured = _, used = time.monotonic(), self.used()
        if used + size <= self._limit:
            return True
        # That costs page faults later, so a task that could wait does not ask for it often.
        if not size or time.monotonic() > self._released + _SECONDS_BETWEEN_RELEASES:
            _native.release_free_memory()
            self._released = time.monotonic()
        return self.used() + size <= self._limit

    def check(self) -> None:
        """Between plans. Once a module is loaded, its size is no longer a guess."""
        with self._changed:
            if self._asked and len(self._modules) == 1 and not self.has_room(0):
                ((name, likely),) = self._modules
                need = Need(self.used(), self._before_modules + likely)
                raise refusal(name, need, self._limit, "--memory")

    def note_peak(self) -> None:
        if self._asked:
            self._peak = max(self._peak, self.used())

    @contextmanager
    def holding(self, name: str, need: Need, *, in_process: bool) -> Iterator[None]:
        """Waits until a module fits beside those that are being worked on, or they are done."""
        least, likely = (size + PROCESS_BYTES * in_process for size in need)
        with self._changed:
            base = self._before_modules = self._before_modules or self.used()
            if base + least > self._limit:
                whose = "--memory" if self._asked else "this machine's limit"
                raise refusal(name, Need(base + least, base + likely), self._limit, whose)
            while self._modules and base + sum(n for _, n in self._modules) + likely > self._limit:
                self._changed.wait()
                if self._closed:
                    raise CancelledError
            self._modules.append((name, likely))
        try:
            yield
        finally:
            with self._changed:
                self._modules.remove((name, likely))
                self._changed.notify_all()

    def close(self, *, succeeded: bool) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()
        if succeeded and self._peak > self._limit:
            logging.getLogger("graphpm").warning(
                "the run took %s of memory, which is more than --memory allows", spelled(self._peak)
            )
