"""Takes a module through its stages, planning a Dask graph at each split."""

import itertools
import logging
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple, NoReturn, TypeVar

from graphpm.engine.crashes import CrashHandler, Reproducer
from graphpm.engine.execution import Execution
from graphpm.engine.history import History
from graphpm.engine.observers import Observers
from graphpm.engine.split_tasks import Priorities, compiling, splicing
from graphpm.engine.timeline import Progress, Timeline
from graphpm.errors import Crash, Error
from graphpm.llvm import _native
from graphpm.observe.gate import Gate
from graphpm.observe.observation import Observation
from graphpm.observe.unused import never_ran
from graphpm.plan.liveness import Leftovers
from graphpm.schedulers.pools import attempts
from graphpm.schedulers.process import Crashed
from graphpm.schedulers.scheduler import Scheduler, Task
from graphpm.schedulers.workspace import WorkerLost
from graphpm.serialization.trace import Span
from graphpm.tasks import audit, context, shards, whole
from graphpm.tasks.context import TaskContext
from graphpm.tasks.job import Job
from graphpm.tasks.log import Log, TaskResult
from graphpm.tasks.python import module_analyses
from graphpm.tasks.python.hooks import HookCall, ModuleHooks
from graphpm.tasks.python.module_analyses import Analyze
from graphpm.tasks.splitting import Fork
from graphpm.tasks.whole import Output, Redo, Step

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_logger = logging.getLogger("graphpm")


class _Start(NamedTuple):
    """A point from which a module can be run."""

    first: Callable[..., TaskResult[Step]]
    inputs: Sequence[object]
    said: Log  # By then.
    numbered: int  # The passes that a bisection had counted.


class Run:
    """One use of a scheduler, with its trace."""

    def __init__(
        self,
        scheduler: Scheduler,
        progress: Progress | None = None,
        priorities: Priorities | None = None,
        observers: Observers | None = None,
        crash_handler: CrashHandler | None = None,
        earlier: "Run | None" = None,
    ) -> None:
        """With an `earlier` run, this one goes on with its trace."""
        self._scheduler, self._priorities = scheduler, priorities or Priorities()
        self.observers = observers or Observers(Observation())
        self._crash_handler = crash_handler or CrashHandler(wanted=False)
        self._timeline: Timeline = earlier._timeline if earlier else Timeline(progress)
        self._homes = itertools.count()
        self._failing = threading.RLock()
        self._failure: Error | None = None
        self._history: History = earlier._history if earlier else History()
        if earlier:
            self.observers.follow(earlier.observers)
        self.trace = self._timeline.trace
        self.trace._graphs = self._history.graphs

    def expect(self, activity: str, modules: int = 0) -> None:
        """Names what comes next, and counts its modules before their first tasks are planned."""
        self._timeline.expect(activity, modules)
        self.observers.several |= modules > 1

    def each(self, drive: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        if self.observers.numbering:
            return [drive(item) for item in items]
        return self._scheduler.each(drive, items)

    @contextmanager
    def step(self, name: str, module: str, log: Log | None = None) -> Iterator[Span]:
        """Traces work that the calling thread does itself, such as waiting for the linker. It is
        part of one module's work if `log` is given, and otherwise follows all before it."""
        own = log or Log(module)
        with own.span(name, "link") as span:
            yield span
        if log:
            self._timeline.note({name: ()}, {name: [span]}, log)
        else:
            self.enter(name, own)

    def enter(self, name: str, log: Log) -> None:
        """Traces a step that is over, as one that has followed all before it."""
        self._timeline.note({name: ()}, {name: log.spans}, log)
        self._timeline.add(log, follows_all=True)

    def compute(
        self, tasks: Sequence[Task], wanted: Sequence[str], log: Log, kept: Sequence[str] = ()
    ) -> list[Any]:
        """Adds the tasks' spans to `log`, and what else they say in a fixed order."""
        execution = Execution(self._scheduler, self.observers, self._timeline, tasks, log)

        def last_words(crash: Crash) -> NoReturn:
            with self._failing:
                execution.gather()
                self._crash_handler.die(Crash(str(self._fail(crash, log))))

        sent = TaskContext(self.observers.observation, log.module, 0, last_words)
        return execution.results(wanted, kept, sent)

    def module(
        self, name: str, job: Job, first: Callable[..., TaskResult[Step]], *inputs: object
    ) -> tuple[Output, Log]:
        """Runs a module to its end. `first(home, job, *inputs)` brings it to a worker."""
        self._timeline.begin_module()
        asked, total = self.observers.observation, self.observers.total
        timeout = self._scheduler.timeout
        case = Reproducer(name, job, inputs, asked.debug.words, total.count, timeout, asked.vetoer)
        hooks = ModuleHooks(job.recipe)  # It outlives an attempt, so each hook runs once.

        def attempt() -> tuple[Output, Log]:
            log = Log(name, case=case)
            try:
                return self._drive(job, self._start(first, inputs, log), log, hooks), log
            except WorkerLost:
                total.count = case.count
                raise
            except Error as problem:
                raise self._fail(problem, log) from problem.__cause__

        try:
            output, log = attempts(attempt)
        except WorkerLost as loss:
            raise Error(f"{name}: {loss}") from None
        log.case = None
        self._history.add(job, output.triple, log.spans)
        log.warnings += never_ran(job.recipe, log.module, log.spans)
        for capture in (seen.capture for seen in log.seen if seen.capture):
            self.observers.probe.found = capture, name, job
        return output, log

    def _fail(self, problem: Error, log: Log) -> Error:
        """Shows what led up to it. The first module to fail speaks for any others."""
        with self._failing:
            if not self._failure:
                self.observers.hear(log.module, [*log.seen, *context.seen_before(problem)])
                if isinstance(problem, Crashed):
                    problem = Crash(f"{log.module}: {problem}")
                if isinstance(problem, Crash) and log.case:
                    problem = self._crash_handler.explained(problem, log.case)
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
        if not (cache := job.cache):
            return compute()
        log = Log(name)

        def computed() -> TaskResult[Output]:
            output, fresh = compute()
            log.last = fresh.last
            return TaskResult(output, fresh.spans, fresh.warnings, fresh.records)

        gate = Gate(self.observers.observation.debug, self.observers.total)
        done = cache.recall(Output, given, computed, Log(name), gate)
        log.spans, log.warnings, log.records = done.spans, done.warnings, done.records
        self._history.add(job, done.value.triple, ())
        return done.value, log

    def publish(self, log: Log) -> None:
        self._timeline.add(log)
        self.observers.hear(log.module, log.seen)
        for text in dict.fromkeys(log.warnings):
            _logger.warning("%s", text)

    def _start(
        self, first: Callable[..., TaskResult[Step]], inputs: Sequence[object], log: Log
    ) -> _Start:
        said = replace(log, warnings=[*log.warnings], records=[*log.records], seen=[*log.seen])
        return _Start(first, inputs, said, self.observers.total.count)

    def _drive(self, job: Job, start: _Start, log: Log, hooks: ModuleHooks) -> Output:
        """If shards fail, the work is done over unsplit, from the start or from a checkpoint."""
        home = f"module {next(self._homes)}"
        first = Task(start.first.__name__, start.first, (home, job, *start.inputs), home=home)
        step: Step = self.compute([first], [first.key], log)[0].value
        can_redo, was_split = job.repeatable, False
        while not isinstance(step, Output | Redo):
            was_split |= isinstance(step, Fork)
            if isinstance(step, Fork) and step.work.code_target:
                if step.checkpoint:
                    can_redo, start = True, self._start(whole.restore, [step.checkpoint], log)
                step = self._compile_shards(home, step, log)
            else:
                tasks = self._next(home, job, step, log, hooks)
                step = self.compute(tasks, ["resume"], log)[0].value
        if isinstance(step, Redo):
            if not can_redo:
                raise Error(f"{log.module}: {step.reason}")
            said = start.said
            log.warnings, log.records, log.seen = said.warnings, said.records, said.seen
            self.observers.total.count = start.numbered
            reason = f"it is done over unsplit, as in shards {step.reason.splitlines()[0]}"
            return self._drive(replace(job, unsplit=reason), start, log, hooks)
        if job.compares and was_split and can_redo and not self.observers.numbering:
            aside = Log(log.module, spans=log.spans, last=log.last)
            unsplit = self._drive(replace(job, unsplit="--audit compares"), start, aside, hooks)
            with self.step("audit", log.module, log) as span:
                found = audit.compare(step.data, unsplit.data)
                span.details.update(vars(found))
            _logger.warning("%s", found.report())
        return step

    def _next(
        self, home: str, job: Job, step: Fork | HookCall | Analyze, log: Log, hooks: ModuleHooks
    ) -> list[Task]:
        if isinstance(step, Fork):
            return splicing(home, step, self._priorities)
        if isinstance(step, HookCall):
            hooks.run(step, log)
            return [Task("resume", whole.resume, (home, hooks.states, {}), home=home)]
        results = self.compute(
            module_analyses.tasks(step, job.recipe, log.module), [*step.users], log
        )
        values = {name: done.value for name, done in zip(step.users, results, strict=True)}
        return [Task("resume", whole.resume, (home, {}, values), home=home)]

    def _compile_shards(self, home: str, fork: Fork, log: Log) -> Output | Redo:
        numbers, said = range(len(fork.shards)), len(log.warnings)
        tasks = compiling(home, fork, self._priorities)
        wanted = [*(f"shard {n}" for n in numbers), "release"]
        results = self.compute(tasks, wanted, log, [f"extract {n}" for n in numbers])
        *codes, plan = (done.value for done in results[: len(wanted)])
        envelopes, dead = results[len(wanted) :], []

        if codes[0].uses:
            leftovers = Leftovers([code.uses for code in codes])
            dead = leftovers.dead
            harmful = leftovers.harmful(n for n in numbers if codes[n].failure)
            again = {
                n: Task(f"shard {n}", shards.compile_, (fork.work, n, names, envelopes[n]))
                for n, names in enumerate(harmful)
                if names
            }
            keys = [task.key for task in again.values()]
            for n, done in zip(again, self.compute([*again.values()], keys, log), strict=True):
                codes[n] = done.value
        if failure := next((code.failure for code in codes if code.failure), ""):
            return Redo(failure)
        log.warnings[said:] = (_with_real_names(text, plan[0]) for text in log.warnings[said:])
        with self.step("combine", log.module, log):
            try:
                return _joined(fork.work, codes, plan, dead)
            except _native.LLVMError as problem:
                return Redo(str(problem))


def _with_real_names(text: str, renamed: Mapping[str, str]) -> str:
    plain = text.replace(_native.DIRECT_MARK, "")
    return re.sub(r"[\w.$]*\w", lambda word: renamed.get(word[0], word[0]), plain)


def _joined(
    work: shards.ShardWork, codes: Sequence[shards.Code], plan: "_native._JoinPlan", dead: list[str]
) -> Output:
    return Output(
        work.optimizer_target.triple,
        _native.join_objects([code.data for code in codes], plan, dead),
        {name: data for code in codes for name, data in code.dwo.items()},
        _native.join_bitcode([(c.ir, c.exports) for c in codes], plan[0]) if work.keep_ir else b"",
        reusable=bool(work.cache),
    )
