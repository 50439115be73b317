"""The child processes in which tasks run: on this machine, and on each worker of a cluster.

    with pool.borrow("worker 1", start) as child:
        child.call(function, arguments)

A child serves one call at a time, and lasts for the run. On a cluster it is then kept as a spare,
so that the next run need not wait for Python to start and for LLVM to load.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Generic, Protocol, TypeVar


class Child(Protocol):
    """See `WorkerProcess`."""

    @property
    def pid(self) -> int | None: ...
    def revive(self) -> None: ...
    def kill(self) -> None: ...
    def close(self) -> None: ...


AnyChild = TypeVar("AnyChild", bound=Child)


class ProcessPool(Generic[AnyChild]):
    def __init__(self, spares: dict[AnyChild, float] | None = None) -> None:
        """`spares` is shared with other runs' pools. It has the time at which each was left."""
        self._spares = {} if spares is None else spares
        self._groups: dict[AnyChild, Hashable] = {}
        self._slots: dict[str, AnyChild] = {}
        self._busy: set[AnyChild] = set()
        self._used_up: set[AnyChild] = set()
        self._changed = threading.Condition()
        self._closed = False

    def pids(self, group: Hashable = None) -> list[int]:
        """Of the children that are alive, in one group or in all."""
        members = (one for one, own in list(self._groups.items()) if group in (None, own))
        return [pid for one in members if (pid := one.pid)]

    @contextmanager
    def borrow(
        self, group: Hashable, new: Callable[[], AnyChild], slot: str | None = None
    ) -> Iterator[AnyChild]:
        """An idle child of the group, or a `new` one. With a `slot`, always the same child, which
        has that module in its memory."""
        with self._changed:
            self._require_open()
            child = self._slots.get(slot or "") or self._idle(group, new)
            if slot:
                self._slots[slot] = child
            self._changed.wait_for(lambda: child not in self._busy)
            self._require_open()
            self._busy.add(child)
        try:
            child.revive()  # Or children that were killed together would each cost an attempt.
            yield child
        finally:
            with self._changed:
                self._busy.remove(child)
                if self._closed:
                    child.close()
                self._changed.notify_all()

    def use_up(self, child: AnyChild) -> None:
        """It has loaded something that the next run may change, so it is not to be a spare."""
        self._used_up.add(child)

    def close(self, *, leave_spares: bool = False) -> None:
        """A child that is at work is killed, and then closed by whoever has borrowed it."""
        with self._changed:
            self._closed = True
            for child in self._groups:
                if child in self._busy:
                    child.kill()
                elif leave_spares and child not in self._used_up:
                    self._spares[child] = time.monotonic()
                else:
                    child.close()
            self._groups.clear()

    def _idle(self, group: Hashable, new: Callable[[], AnyChild]) -> AnyChild:
        members = (one for one, own in self._groups.items() if own == group)
        if not (child := next((one for one in members if one not in self._busy), None)):
            try:
                child = self._spares.popitem()[0]
            except KeyError:
                child = new()
            self._groups[child] = group
        return child

    def _require_open(self) -> None:
        if self._closed:
            raise CancelledError
