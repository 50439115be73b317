"""Takes a module through its stages, planning a Dask graph at each split."""

import itertools
import logging
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from graphpm.errors import Error
from graphpm.run import module_analyses, shards, whole
from graphpm.run.history import History
from graphpm.run.job import Job
from graphpm.run.lifecycle import HookCall, Lifecycle
from graphpm.run.splitting import Fork
from graphpm.run.steps import Done, Log
from graphpm.run.tasks import Priorities, compiling, splicing
from graphpm.run.whole import Output, Step
from graphpm.schedulers.liveness import harmful_leftovers
from graphpm.schedulers.pools import ATTEMPTS
from graphpm.schedulers.process import Crashed
from graphpm.schedulers.scheduler import Scheduler, Task
from graphpm.schedulers.workspace import WorkerLost
from graphpm.serialization.trace import Span, TaskRun, Trace

Progress = Callable[[str, int, int], None]
"""Hears what is being done, and how many tasks have finished out of those planned so far."""

_logger = logging.getLogger("graphpm")


class Run:
    """One use of a scheduler, with its trace."""

    def __init__(
        self, scheduler: Scheduler, progress: Progress | None, priorities: Priorities
    ) -> None:
        self._priorities = priorities
        self._last: list[int] = []  # The trace's tasks that a new module's wait for.
        self.scheduler = scheduler
        self.trace = Trace()
        self._progress = progress
        self._lock = threading.Lock()
        self._homes = itertools.count()
        self._finished = self._planned = self._promised = 0
        self._activity = ""
        self.history = History()
        self.trace._graphs = self.history.graphs

    def expect(self, activity: str, modules: int = 0) -> None:
        """Names what comes next, and counts its modules before their first tasks are planned."""
        self._activity, self._promised = activity, modules
        self._report(0, 0)

    @contextmanager
    def step(self, name: str, module: str, record: Log | None = None) -> Iterator[Span]:
        """Traces work that the calling thread does itself, such as waiting for the linker. It is
        part of one module's work if `record` is given, and otherwise follows all before it."""
        log = Log(module)
        with log.span(name, "link") as span:
            yield span
        own = record or log
        self._note([Task(name, print)], {name: [span]}, own)
        own.spans += log.spans if record else ()
        if not record:
            self._last = []
            self.publish(log)

    def compute(
        self, tasks: Sequence[Task], wanted: Sequence[str], record: Log, kept: Sequence[str] = ()
    ) -> list[Any]:
        """Adds the tasks' spans to `record`, and what else they say in the order of `tasks`."""
        said: dict[str, Done[None]] = {}

        def done(key: str, result: Done[Any]) -> None:
            record.spans += result.spans
            said[key] = replace(result, value=None)
            self._report(1, 0)

        # Tasks with no home can simply be run again. With one, their module must start anew.
        for attempt in range(ATTEMPTS if tasks and not any(t.home for t in tasks) else 1, 0, -1):
            self._report(0, len(tasks))
            try:
                results = self.scheduler.compute(tasks, wanted, done, kept) if tasks else []
                break
            except WorkerLost:
                if attempt == 1:
                    raise
        for task in tasks:
            record.warnings += said[task.key].warnings
            record.records += said[task.key].records
        self._note(tasks, {key: one.spans for key, one in said.items()}, record)
        return results

    def _note(self, tasks: Sequence[Task], spans: dict[str, list[Span]], record: Log) -> None:
        """Enters tasks in the trace, after whatever their module has done so far."""
        with self._lock:
            numbers = {task.key: len(self.trace.tasks) + n for n, task in enumerate(tasks)}
            before = self._last if record.last is None else record.last
            waits = {t.key: [numbers[key] for key in (*t.inputs, *t.after)] for t in tasks}
            for key, number in numbers.items():
                self.trace.tasks.append(
                    TaskRun(key, _duration(spans[key]), waits[key] or [*before])
                )
                for span in spans[key]:
                    span.task = number
            awaited = {number for earlier in waits.values() for number in earlier}
            record.last = [n for n in numbers.values() if n not in awaited] or [*before]

    def module(self, name: str, job: Job, first: Callable[[str], Task]) -> tuple[Output, Log]:
        """Runs a module to its end. `first` makes the task that brings it to a given home."""
        self._promised = max(0, self._promised - 1)
        attempts = 0
        hooks = Lifecycle(job.recipe)  # It outlives an attempt, so each hook runs once.
        while True:
            attempts += 1
            home, record = f"module {next(self._homes)}", Log(name)
            try:
                output = self._drive(home, job, first(home), record, hooks)
                self.history.add(job, output.triple, record.spans)
                return output, record
            except WorkerLost as loss:
                if attempts == ATTEMPTS:
                    raise Error(f"{name}: {loss}, in each of {ATTEMPTS} attempts") from None
            except Crashed as crash:
                raise Error(f"{name}: {crash}") from None

    def recall(
        self,
        name: str,
        job: Job,
        given: Sequence[object],
        compute: Callable[[], tuple[Output, Log]],
    ) -> tuple[Output, Log]:
        """Calls `compute`, unless the cache has the output of this job for what it is `given`."""
        if not (memo := job.memo):
            return compute()
        record = Log(name)

        def computed() -> Done[Output]:
            output, log = compute()
            record.last = log.last
            return Done(output, log.spans, log.warnings, log.records)

        done = memo.recall(Output, given, computed, Log(name))
        record.spans, record.warnings, record.records = done.spans, done.warnings, done.records
        self.history.add(job, done.value.triple, ())
        return done.value, record

    def publish(self, record: Log) -> None:
        self.trace.spans += record.spans
        self._last = sorted({*self._last, *(record.last or ())})
        for text in dict.fromkeys(record.warnings):
            _logger.warning("%s", text)

    def _drive(self, home: str, job: Job, first: Task, record: Log, hooks: Lifecycle) -> Output:
        step: Step = self.compute([first], [first.key], record)[0].value
        while not isinstance(step, Output):
            if isinstance(step, Fork) and step.work.code_target:
                return self._compile_shards(home, step, record)
            if isinstance(step, Fork):
                tasks = splicing(home, step, self._priorities)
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
        numbers = range(len(fork.shards))
        tasks = compiling(home, fork, self._priorities)
        wanted = [*(f"shard {n}" for n in numbers), "release"]
        results = self.compute(tasks, wanted, record, [f"extract {n}" for n in numbers])
        codes, envelopes = results[: len(numbers)], results[len(wanted) :]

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
        return Output(fork.work.optimizer_target.triple, parts, fork.head, bool(fork.work.memo))

    def _report(self, finished: int, planned: int) -> None:
        with self._lock:
            self._finished += finished
            self._planned += planned
            if self._progress:
                self._progress(self._activity, self._finished, self._planned + self._promised)


def _duration(spans: Sequence[Span]) -> float:
    return max(s.start + s.seconds for s in spans) - min(s.start for s in spans) if spans else 0.0
