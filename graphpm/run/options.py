"""The options of every run, whatever it runs."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypedDict

from graphpm.errors import Error
from graphpm.run.driver import Progress, Run
from graphpm.schedulers.schedule import SCHEDULES
from graphpm.schedulers.scheduler import SCHEDULERS, Scheduler, available_cpus


class RunArguments(TypedDict, total=False):
    """`Options`, as keyword arguments."""

    jobs: int | None
    scheduler: str | None
    schedule: str
    grain: int | None
    audit: bool
    progress: Progress | None


@dataclass(frozen=True)
class Options:
    jobs: int | None = None
    scheduler: str | None = None
    schedule: str = "parallel"
    grain: int | None = None
    audit: bool = False
    progress: Progress | None = None

    def __post_init__(self) -> None:
        check_choice("scheduler", self.scheduler or "threads", SCHEDULERS)
        check_choice("schedule", self.schedule, SCHEDULES)
        for name, value in (("jobs", self.jobs), ("grain", self.grain)):
            if value is not None and (not isinstance(value, int) or value < 1):
                raise Error(f"{name} must be a whole number of at least 1, not {value!r}")
        if self.schedule == "serial" and self.grain is not None:
            raise Error("a grain has no meaning under the serial schedule, which splits nothing")

    @contextmanager
    def start(self) -> Iterator[Run]:
        with Scheduler(self.scheduler, self.jobs or available_cpus()) as scheduler:
            yield Run(scheduler, self.progress)


def check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise Error(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
