"""Turns tasks' ranks into priorities that hold across all the modules of a run.

A rank may hold any key that a user's `order` returns. Dask takes only a number, and that cannot be
changed once the task is submitted. So each new task gets one between those of its neighbours among
the tasks that are already there.
"""

import itertools
import threading
from bisect import bisect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from graphpm.plan.task import AnyTask


class _Entry(NamedTuple):
    rank: Any
    arrival: int  # Of two with one rank, the earlier goes first.
    priority: float = 0


class Priorities:
    def __init__(self) -> None:
        self._entries: list[_Entry] = []  # In order, of the batches that are under way.
        self._arrivals = itertools.count()
        self._lock = threading.Lock()

    @contextmanager
    def of(self, tasks: Sequence[AnyTask]) -> Iterator[dict[str, float]]:
        """By the tasks' keys. As in Dask, the highest goes first."""
        with self._lock:
            keys = {next(self._arrivals): task for task in tasks}
            new = self._with_priorities(sorted(_Entry(one.rank, n) for n, one in keys.items()))
            self._entries = sorted([*self._entries, *new], key=lambda one: -one.priority)
        try:
            yield {keys[one.arrival].key: one.priority for one in new}
        finally:
            with self._lock:
                self._entries = [one for one in self._entries if one.arrival not in keys]

    def _with_priorities(self, new: Sequence[_Entry]) -> list[_Entry]:
        """Those that fall into one gap between the old entries are spread evenly over it."""
        old, numbered = self._entries, list[_Entry]()
        for gap, group in itertools.groupby(
            zip(self._gaps(new), new, strict=True), lambda one: one[0]
        ):
            members = [entry for _, entry in group]
            room = len(members) + 1
            high = old[gap - 1].priority if gap else (old[0].priority if old else 0) + room
            step = (high - old[gap].priority) / room if gap < len(old) else 1
            numbered += (one._replace(priority=high - step * n) for n, one in enumerate(members, 1))
        return numbered

    def _gaps(self, new: Sequence[_Entry]) -> list[int]:
        """Where each belongs among the old entries. An `order` may give each kind of stage its own
        type of key, and a batch that cannot be compared with those comes after them."""
        try:
            return sorted(bisect(self._entries, one) for one in new)
        except (TypeError, ValueError):
            return [len(self._entries)] * len(new)
