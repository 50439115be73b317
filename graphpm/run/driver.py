"""Takes a module through its stages, planning a Dask graph at each split.

    extract 0 -> extract 1 -> extract 2 ----------+
        |            |            |               v
     shard 0      shard 1      shard 2 ...> splice 0 -> splice 1 -> splice 2 -> resume

Extraction overlaps the work on earlier shards. Shards that end in code generation are not
spliced. The order of splices is fixed, so nothing in the output depends on timing.
"""

import itertools
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from graphpm.errors import Error
from graphpm.run import module_analyses, shards, whole
from graphpm.run.job import Job
from graphpm.run.lifecycle import HookCall, Lifecycle
from graphpm.run.records import Record
from graphpm.run.steps import Done, Log
from graphpm.run.whole import Fork, Output, Step
from graphpm.schedulers.liveness import harmful_leftovers
from graphpm.schedulers.pools import ATTEMPTS
from graphpm.schedulers.process import Crashed
from graphpm.schedulers.scheduler import Scheduler, Task
from graphpm.schedulers.workspace import WorkerLost
from graphpm.serialization.trace import Span, Trace

Progress = Callable[[str, int, int], None]
"""Hears what is being done, and how many tasks have finished out of those planned so far."""

_logger = logging.getLogger("graphpm")


class Run:
    """One use of a scheduler, with its trace."""

    def __init__(self, scheduler: Scheduler, progress: Progress | None) -> None:
        self.scheduler = scheduler
        self.trace = Trace()
        self._progress = progress
        self._lock = threading.Lock()
        self._homes = itertools.count()
        self._finished = self._planned = self._promised = 0
        self._activity = ""

    def expect(self, activity: str, modules: int = 0) -> None:
        """Names what comes next, and counts its modules before their first tasks are planned."""
        self._activity, self._promised = activity, modules
        self._report(0, 0)

    @contextmanager
    def step(self, name: str, module: str) -> Iterator[Span]:
        """Traces work that the calling thread does itself, such as waiting for the linker."""
        log = Log(module)
        with log.span(name, "link") as span:
            yield span
        self.trace.spans += log.spans

    def compute(self, tasks: Sequence[Task], wanted: Sequence[str], record: Log) -> list[Done[Any]]:
        """Adds the tasks' spans to `record`, and what else they say in the order of `tasks`."""
        said: dict[str, tuple[list[str], list[Record]]] = {}

        def done(key: str, result: Done[Any]) -> None:
            record.spans += result.spans
            said[key] = result.warnings, result.records
            self._report(1, 0)

        self._report(0, len(tasks))
        results = self.scheduler.compute(tasks, wanted, done)
        for task in tasks:
            record.warnings += said[task.key][0]
            record.records += said[task.key][1]
        return results

    def module(self, name: str, job: Job, first: Callable[[str], Task]) -> tuple[Output, Log]:
        """Runs a module to its end. `first` makes the task that brings it to a given home."""
        self._promised = max(0, self._promised - 1)
        attempts = 0
        hooks = Lifecycle(job.recipe)  # It outlives an attempt, so each hook runs once.
        while True:
            attempts += 1
            home, record = f"module {next(self._homes)}", Log(name)
            try:
                return self._drive(home, job, first(home), record, hooks), record
            except WorkerLost as loss:
                if attempts == ATTEMPTS:
                    raise Error(f"{name}: {loss}, in each of {ATTEMPTS} attempts") from None
            except Crashed as crash:
                raise Error(f"{name}: {crash}") from None

    def publish(self, record: Log) -> None:
        self.trace.spans += record.spans
        for text in dict.fromkeys(record.warnings):
            _logger.warning("%s", text)

    def _drive(self, home: str, job: Job, first: Task, record: Log, hooks: Lifecycle) -> Output:
        step: Step = self.compute([first], [first.key], record)[0].value
        while not isinstance(step, Output):
            if isinstance(step, Fork) and step.work.code_target:
                return self._compile_shards(home, step, record)
            if isinstance(step, Fork):
                tasks = _splice_tasks(home, step)
            elif isinstance(step, HookCall):
                hooks.run(step, record)
                tasks = [Task("resume", whole.resume, (home, hooks.states, {}), home=home)]
            else:
                tasks = module_analyses.tasks(step, job.recipe, record.module)
                results = self.compute(tasks, [*step.users], record)
                values = {name: done.value for name, done in zip(step.users, results, strict=True)}
                tasks = [Task("resume", whole.resume, (home, {}, values), home=home)]
            step = self.compute(tasks, ["resume"], record)[0].value
        return step

    def _compile_shards(self, home: str, fork: Fork, record: Log) -> Output:
        numbers = range(len(fork.sizes))
        extracts = _extract_tasks(home, fork)
        compiles = [
            Task(f"shard {n}", shards.compile_, (fork.work, n, set()), inputs=(f"extract {n}",))
            for n in numbers
        ]
        release = Task("release", whole.release, (home,), after=(extracts[-1].key,), home=home)
        tasks = [*extracts, release, *compiles]
        results = self.compute(tasks, [task.key for task in tasks], record)
        envelopes, codes = results[: len(numbers)], results[-len(numbers) :]

        if codes[0].value.uses:
            leftovers = harmful_leftovers([code.value.uses for code in codes])
            again = {
                n: Task(f"shard {n}", shards.compile_, (fork.work, n, dead, envelopes[n]))
                for n, dead in enumerate(leftovers)
                if dead
            }
            keys = [task.key for task in again.values()]
            for n, code in zip(again, self.compute([*again.values()], keys, record), strict=True):
                codes[n] = code
        parts = [code.value.data for code in codes]
        return Output(fork.work.optimizer_target.triple, parts, fork.tail)

    def _report(self, finished: int, planned: int) -> None:
        with self._lock:
            self._finished += finished
            self._planned += planned
            if self._progress:
                self._progress(self._activity, self._finished, self._planned + self._promised)


def _extract_tasks(home: str, fork: Fork) -> list[Task]:
    """A chain, as the parent's context can serve one thread at a time."""
    return [
        Task(f"extract {n}", whole.extract, (home, n), after=_previous("extract", n), home=home)
        for n in range(len(fork.sizes))
    ]


def _splice_tasks(home: str, fork: Fork) -> list[Task]:
    count = len(fork.sizes)
    python = any(stage.python for stage in fork.work.stages)
    splices = [
        Task(
            f"splice {n}",
            whole.splice,
            (home, n),
            inputs=(f"shard {n}",),
            after=_previous("splice", n) or _previous("extract", count),
            home=home,
        )
        for n in range(count)
    ]
    runs = [
        Task(f"shard {n}", shards.optimize, (fork.work, n), inputs=(f"extract {n}",), python=python)
        for n in range(count)
    ]
    resume = Task(
        "resume", whole.resume, (home, {}, {}), after=_previous("splice", count), home=home
    )
    return [*_extract_tasks(home, fork), *splices, *runs, resume]


def _previous(kind: str, number: int) -> tuple[str, ...]:
    return (f"{kind} {number - 1}",) if number else ()
