"""The task that runs a batch of candidates, in its worker's child process.

That process lasts from one candidate to the next, and is asked for one family at a time. So a crash
costs a new process, and no result that has been made.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import NoReturn

from graphpm.engine.crashes import CrashHandler
from graphpm.engine.modules import run_each
from graphpm.engine.observers import Observers
from graphpm.engine.prefixes import Outcome, Union, run_family
from graphpm.engine.run import Run
from graphpm.errors import Crash, Error
from graphpm.llvm.source import Source
from graphpm.observe.log import Log, TaskResult
from graphpm.observe.observation import Observation
from graphpm.schedulers.local import LocalScheduler
from graphpm.schedulers.machine import machine_limit
from graphpm.schedulers.process import contained
from graphpm.schedulers.workspace import this_worker
from graphpm.tasks.context import TaskContext
from graphpm.tasks.job import Job
from graphpm.tasks.whole import Output

_machine_limit = cache(machine_limit)  # It takes several files to find out.


@dataclass(frozen=True)
class Family:
    jobs: Sequence[Job]
    union: Union | None = None  # Without one, each runs alone.


def run_batch(
    context: TaskContext, families: tuple[Family, ...], timeout: float | None, source: Source
) -> TaskResult[list[Outcome], None]:
    outcomes = [
        (plain_error(output, source.name) if isinstance(output, Error) else output, log)
        for family in families
        for output, log in _outcomes(family, source, context.observation, timeout)
    ]
    spans = list({id(span): span for _, log in outcomes for span in log.spans}.values())
    for span in spans:
        span.worker = this_worker.name
    return TaskResult(
        outcomes, None, spans, [text for _, log in outcomes for text in log.warnings], []
    )


def _outcomes(
    family: Family, source: Source, observation: Observation, timeout: float | None
) -> list[Outcome]:
    outcomes: list[Outcome] = []
    if family.union:
        with suppress(Error):  # Then they run alone, which shows whose fault it is, if anyone's.
            outcomes = contained(_together, (family, source, observation, timeout), timeout)
    for job in family.jobs[len(outcomes) :]:
        try:
            outcomes.append(contained(_alone, (job, source, observation), timeout))
        except Error as problem:
            outcomes.append((problem, Log(source.name)))
    return outcomes


def plain_error(problem: Error, name: str = "") -> Error:
    """As a user gets it: of a public class, and starting with the module's name."""
    text = str(problem)
    kind = Crash if isinstance(problem, Crash) else Error
    return kind(text if text.startswith(name) else f"{name}: {text}")


def _alone(job: Job, source: Source, observation: Observation) -> Outcome:
    handler = CrashHandler(wanted=False, leave=this_worker.on_crash)
    with LocalScheduler("sync", 1, machine=_machine_limit()) as scheduler:
        run = Run(scheduler, observers=Observers(observation), crash_handler=handler)
        return run_each(run, job, [source], publish=False)[0]


class _Miss(Exception):
    pass


def _miss() -> NoReturn:
    raise _Miss


def _together(
    family: Family, source: Source, observation: Observation, timeout: float | None
) -> list[Outcome]:
    """The cache is asked first, as a prefix need not run for those that it has."""
    assert family.union
    outcomes: dict[int, Outcome] = {}
    with LocalScheduler("sync", 1) as scheduler:
        look_up = partial(Run(scheduler).look_up, source.name, inputs=(source.name, source.data))
        for number, job in enumerate(family.jobs):
            with suppress(_Miss):
                outcomes[number] = look_up(job, compute=_miss)
        missing = {n: job for n, job in enumerate(family.jobs) if n not in outcomes}
        fresh = run_family(family.union, missing, source, observation, timeout) if missing else {}
        for number, (output, log) in fresh.items():
            outcomes[number] = output, log
            if isinstance(output, Output):
                try:
                    outcomes[number] = look_up(missing[number], compute=partial(_made, output, log))
                except Error as problem:  # From an audit.
                    outcomes[number] = problem, log
    return [outcomes[number] for number in range(len(family.jobs))]


def _made(output: Output, log: Log) -> tuple[Output, Log]:
    return output, log
