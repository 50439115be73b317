"""Takes a module through its stages, planning a Dask graph at each split."""

import itertools
import logging
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NoReturn, TypeVar

from graphpm.errors import Crash, Error
from graphpm.passes import registry
from graphpm.run import errand, module_analyses, shards, whole
from graphpm.run.crashes import Aftermath, Case
from graphpm.run.errand import Errand
from graphpm.run.history import History
from graphpm.run.job import Job
from graphpm.run.lifecycle import HookCall, Lifecycle
from graphpm.run.splitting import Fork
from graphpm.run.steps import Done, Log
from graphpm.run.tasks import Priorities, compiling, in_fixed_order, splicing
from graphpm.run.timeline import Progress, Timeline
from graphpm.run.watch.audience import Audience
from graphpm.run.watch.gate import Gate
from graphpm.run.watch.observation import Observation
from graphpm.run.whole import Output, Step
from graphpm.schedulers.liveness import harmful_leftovers
from graphpm.schedulers.pools import ATTEMPTS
from graphpm.schedulers.process import Crashed
from graphpm.schedulers.scheduler import Listener, Scheduler, Task
from graphpm.schedulers.workspace import WorkerLost
from graphpm.serialization.trace import Span

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_logger = logging.getLogger("graphpm")
_UNITS = {"cgscc": "SCCs", "loop": "loops"}


class Run:
    """One use of a scheduler, with its trace."""

    def __init__(
        self,
        scheduler: Scheduler,
        progress: Progress | None = None,
        priorities: Priorities | None = None,
        audience: Audience | None = None,
        aftermath: Aftermath | None = None,
    ) -> None:
        self._scheduler, self._priorities = scheduler, priorities or Priorities()
        self.audience = audience or Audience(Observation())
        self._aftermath = aftermath or Aftermath(wanted=False)
        self._timeline = Timeline(progress)
        self._homes = itertools.count()
        self._failing = threading.RLock()
        self._failure: Error | None = None
        self._history = History()
        self.trace = self._timeline.trace
        self.trace._graphs = self._history.graphs

    def expect(self, activity: str, modules: int = 0) -> None:
        """Names what comes next, and counts its modules before their first tasks are planned."""
        self._timeline.expect(activity, modules)
        self.audience.several |= modules > 1

    def each(self, drive: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        if self.audience.numbering:
            return [drive(item) for item in items]
        return self._scheduler.each(drive, items)

    @contextmanager
    def step(self, name: str, module: str, record: Log | None = None) -> Iterator[Span]:
        """Traces work that the calling thread does itself, such as waiting for the linker. It is
        part of one module's work if `record` is given, and otherwise follows all before it."""
        log = Log(module)
        with log.span(name, "link") as span:
            yield span
        self._timeline.note([Task(name, print)], {name: [span]}, record or log)
        if record:
            record.spans += log.spans
        else:
            self._timeline.add(log, follows_all=True)

    def compute(
        self, tasks: Sequence[Task], wanted: Sequence[str], record: Log, kept: Sequence[str] = ()
    ) -> list[Any]:
        """Adds the tasks' spans to `record`, and what else they say in a fixed order."""
        said: dict[str, Done[None]] = {}

        def done(key: str, result: Done[Any]) -> None:
            record.spans += result.spans
            said[key] = replace(result, value=None)
            self._timeline.count(finished=1)

        def gather() -> None:
            for one in (said[task.key] for task in in_fixed_order(tasks) if task.key in said):
                record.warnings += one.warnings
                record.records += one.records
                record.seen.append(one.seen)

        def last_words(crash: Crash) -> NoReturn:
            with self._failing:
                gather()
                self._aftermath.die(Crash(str(self._fail(crash, record))))

        sent = Errand(self.audience.observation, record.module, 0, last_words)
        compute = self._one_by_one if self.audience.numbering else self._together
        try:
            results = compute(tasks, wanted, kept, done, sent) if tasks else []
        finally:
            gather()
        self._timeline.note(tasks, {key: one.spans for key, one in said.items()}, record)
        return results

    def _together(
        self,
        tasks: Sequence[Task],
        wanted: Sequence[str],
        kept: Sequence[str],
        done: Listener,
        sent: Errand,
    ) -> list[Any]:
        wrapped = [
            replace(task, function=errand.perform, arguments=(sent, task.function, *task.arguments))
            for task in tasks
        ]
        # Tasks with no home can simply be run again. With one, their module must start anew.
        for attempts_left in reversed(range(1 if any(task.home for task in tasks) else ATTEMPTS)):
            self._timeline.count(planned=len(tasks))
            try:
                results = self._scheduler.compute(wrapped, wanted, done, kept)
                break
            except WorkerLost:
                if not attempts_left:
                    raise
        return results

    def _one_by_one(
        self,
        tasks: Sequence[Task],
        wanted: Sequence[str],
        kept: Sequence[str],
        done: Listener,
        sent: Errand,
    ) -> list[Any]:
        """So that each optional pass has the same number under every scheduler."""
        results: dict[str, Done[Any]] = {}
        total = self.audience.total
        for task in in_fixed_order(tasks):
            arguments = (*task.arguments, *(results[key] for key in task.inputs))
            alone = replace(task, arguments=arguments, inputs=(), after=())
            (result,) = self._together(
                [alone], [task.key], (), done, replace(sent, count=total.count)
            )
            results[task.key], total.count = result, result.seen.count
            self.audience.show(sent.module, result.seen)
        return [results[key] for key in (*wanted, *kept)]

    def module(
        self, name: str, job: Job, first: Callable[..., Done[Step]], *inputs: object
    ) -> tuple[Output, Log]:
        """Runs a module to its end. `first(home, job, *inputs)` brings it to a worker."""
        self._timeline.begin_module()
        asked, total, timeout = (
            self.audience.observation,
            self.audience.total,
            self._scheduler.timeout,
        )
        case = Case(name, job, inputs, asked.debug.words, total.count, timeout, asked.vetoer)
        hooks = Lifecycle(job.recipe)  # It outlives an attempt, so each hook runs once.
        for attempts_left in reversed(range(ATTEMPTS)):
            home, record = f"module {next(self._homes)}", Log(name, case=case)
            start = Task(first.__name__, first, (home, job, *inputs), home=home)
            try:
                output = self._drive(home, job, start, record, hooks)
                break
            except WorkerLost as loss:
                total.count = case.count
                if not attempts_left:
                    raise Error(f"{name}: {loss}, in each of {ATTEMPTS} attempts") from None
            except Error as problem:
                raise self._fail(problem, record) from problem.__cause__
        record.case = None
        self._history.add(job, output.triple, record.spans)
        record.warnings += _never_ran(job, record)
        for capture in (seen.capture for seen in record.seen if seen.capture):
            self.audience.probe.found = capture, name, job
        return output, record

    def _fail(self, problem: Error, record: Log) -> Error:
        """Shows what led up to it. The first module to fail speaks for any others."""
        with self._failing:
            if not self._failure:
                self.audience.hear(record.module, [*record.seen, *errand.seen_before(problem)])
                if isinstance(problem, Crashed):
                    problem = Crash(f"{record.module}: {problem}")
                if isinstance(problem, Crash) and record.case:
                    problem = self._aftermath.explained(problem, record.case)
                self._failure = problem
            return self._failure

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

        gate = Gate(self.audience.observation.debug, self.audience.total)
        done = memo.recall(Output, given, computed, Log(name), gate)
        record.spans, record.warnings, record.records = done.spans, done.warnings, done.records
        self._history.add(job, done.value.triple, ())
        return done.value, record

    def publish(self, record: Log) -> None:
        self._timeline.add(record)
        self.audience.hear(record.module, record.seen)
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


def _never_ran(job: Job, record: Log) -> Iterator[str]:
    """A warning for each of the user's own passes that found only `optnone` functions."""
    counts: defaultdict[tuple[int, str], Counter[str]] = defaultdict(Counter)
    for run in (run for span in record.spans for run in span.passes):
        if run.name not in registry.passes():
            counts[run.index, run.name].update(run.skipped, runs=run.runs)
    for (_, name), count in sorted(counts.items()):
        if count["optnone"] == count.total() > 0:
            declared = job.recipe.catalog.passes.get(name)
            units = _UNITS.get(declared.scope if declared else "", "functions")
            yield (
                f"in {record.module}, pass '{name}' ran on 0 of {count.total()} {units}: optnone. "
                f"Compile with -O1 or more, or make it a required pass"
            )
