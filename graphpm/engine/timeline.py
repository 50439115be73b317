"""Enters tasks in the trace, with what each had to wait for, and counts them for the progress."""

import threading
from collections.abc import Callable, Mapping, Sequence

from graphpm.observe.log import Log
from graphpm.serialization.trace import Span, TaskRun, Trace, length

Progress = Callable[[str, int, int], None]
"""Hears what is being done, and how many tasks have finished out of those planned so far."""


class Timeline:
    def __init__(self, progress: Progress | None) -> None:
        self.trace = Trace()
        self._last: list[int] = []  # The tasks that a new module's wait for.
        self._progress = progress
        self._lock = threading.Lock()
        self._finished = self._planned = self._promised = 0
        self._activity = ""

    def expect(self, activity: str, modules: int) -> None:
        self._activity, self._promised = activity, modules
        self.count()

    def begin_module(self) -> None:
        self._promised = max(0, self._promised - 1)

    def count(self, *, finished: int = 0, planned: int = 0) -> None:
        with self._lock:
            self._finished += finished
            self._planned += planned
            if self._progress:
                self._progress(self._activity, self._finished, self._planned + self._promised)

    def note(
        self, after: Mapping[str, Sequence[str]], spans: dict[str, list[Span]], log: Log
    ) -> dict[str, int]:
        """Each task is given with those that it waited for. All follow the log's earlier ones.
        Returns their places in the trace."""
        with self._lock:
            numbers = {key: len(self.trace.tasks) + n for n, key in enumerate(after)}
            before = self._last if log.last is None else log.last
            waits = {key: [numbers[other] for other in others] for key, others in after.items()}
            for key, number in numbers.items():
                times = _duration(spans[key]), sum(map(length, spans[key]))
                self.trace.tasks.append(TaskRun(key, times[0], waits[key] or [*before], times[1]))
                for span in spans[key]:
                    span.task = number
            awaited = {number for earlier in waits.values() for number in earlier}
            log.last = [n for n in numbers.values() if n not in awaited] or [*before]
        return numbers

    def add(self, log: Log, *, follows_all: bool = False) -> None:
        self.trace.spans += log.spans
        self._last = sorted({*(() if follows_all else self._last), *(log.last or ())})


def _duration(spans: Sequence[Span]) -> float:
    """Without the cost of watching, which follows each step's own time."""
    watching = [span.details.get("watching", 0) for span in spans]
    end = max(
        (s.start + s.seconds + own for s, own in zip(spans, watching, strict=True)), default=0
    )
    return float(end - min((span.start for span in spans), default=0) - sum(watching))
