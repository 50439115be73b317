"""One use of a scheduler: its modules, its trace, and what becomes of a failure."""

import logging
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NoReturn, TypeVar

from graphpm.engine.crashes import CrashHandler, Reproducer
from graphpm.engine.execution import Execution
from graphpm.engine.history import History
from graphpm.engine.inputs import ModuleInput
from graphpm.engine.loop import drive
from graphpm.engine.observers import Observers
from graphpm.engine.timeline import Progress, Timeline
from graphpm.errors import Crash, Error
from graphpm.graph.stages import PipelineStage
from graphpm.observe.gate import Gate
from graphpm.observe.log import Log, TaskResult
from graphpm.observe.observation import Observation
from graphpm.observe.unused import never_ran
from graphpm.plan.goal import Order
from graphpm.plan.task import Task, given
from graphpm.schedulers.scheduler import Scheduler
from graphpm.schedulers.workspace import Crashed, WorkerLost, attempts
from graphpm.strategies import fallback
from graphpm.strategies.request import Request
from graphpm.tasks.context import seen_before
from graphpm.tasks.job import Job
from graphpm.tasks.python.hooks import ModuleHooks
from graphpm.tasks.whole import Output

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_logger = logging.getLogger("graphpm")


class Run:
    def __init__(
        self,
        scheduler: Scheduler,
        progress: Progress | None = None,
        order: Order | None = None,
        observers: Observers | None = None,
        crash_handler: CrashHandler | None = None,
        earlier: "Run | None" = None,
    ) -> None:
        """With an `earlier` run, this one goes on with its trace."""
        self.scheduler, self._order = scheduler, order
        self.observers = observers or Observers(Observation())
        self._crash_handler = crash_handler or CrashHandler(wanted=False)
        self._timeline: Timeline = earlier._timeline if earlier else Timeline(progress)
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

    def each(self, work: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        if self.observers.numbering:
            return [work(item) for item in items]
        return self.scheduler.each(work, items)

    def module(self, source: ModuleInput, job: Job) -> tuple[Output, Log]:
        """Runs a module to its end. If its worker dies, it starts again."""
        self._timeline.begin_module()
        asked, total = self.observers.observation, self.observers.total
        settings = asked.debug.words, total.count, self.scheduler.timeout, asked.vetoer
        goal = job.goal(source.name, source.merge, self._order, numbering=self.observers.numbering)
        hooks = ModuleHooks(job.recipe)  # It outlives an attempt, so each hook runs once.

        triples: list[str] = []  # A module that fails has no output to say what it is for.

        def stages(triple: str) -> Sequence[PipelineStage]:
            triples.append(triple)
            return job.stages(triple)

        def reproducer() -> Reproducer:
            return Reproducer(source.name, job, source.stored(), *settings)

        def attempt() -> tuple[Output, Log]:
            log, total.count = Log(source.name), settings[1]
            request = Request(goal, source.ir, given("job", job), stages, hooks, log.records)
            with self.scheduler.slot(source.name, source.need) as slot:
                execution = self._execution(log, reproducer, slot)
                try:
                    return drive(fallback.build(request), execution), log
                except WorkerLost:
                    raise
                except Error as problem:
                    self._enter_failed_task(problem, log)
                    if triples and any(span.passes for span in log.spans):
                        self._history.add(job, triples[0], log.spans)
                    cause = (isinstance(problem, Crash) and source.damage()) or problem
                    raise self._fail(cause, log, reproducer) from cause.__cause__

        try:
            output, log = attempts(attempt)
        except WorkerLost as loss:
            raise Error(f"{source.name}: {loss}") from None
        self._history.add(job, output.triple, log.spans)
        log.warnings += never_ran(job.recipe, log.module, log.spans)
        for capture in (seen.capture for seen in log.seen if seen.capture):
            self.observers.probe.found = capture, source.name, job
        return output, log

    def compute(self, tasks: Sequence[Task[Answer, None]], name: str) -> list[Answer]:
        """Runs tasks that need no module in a worker's memory. Returns the values that are kept."""

        def attempt() -> list[Answer]:
            execution = self._execution(log := Log(name), None, "")
            execution.run(tasks)
            values = self.scheduler.fetch([task.result.held[0] for task in tasks if task.keep])
            self.publish(log)
            return values

        return attempts(attempt)

    def _execution(
        self, log: Log, reproducer: Callable[[], Reproducer] | None, slot: str
    ) -> Execution:
        def die(crash: Crash) -> NoReturn:
            with self._failing:
                self.scheduler.before_exit()
                self._crash_handler.die(Crash(str(self._fail(crash, log, reproducer))))

        return Execution(self.scheduler, self.observers, self._timeline, log, die, slot)

    def _enter_failed_task(self, problem: Error, log: Log) -> None:
        spans = vars(problem).pop("spans", log.spans)
        if spans is not log.spans:
            self._timeline.note({"failed": ()}, {"failed": spans}, log)
            log.spans += spans

    def _fail(self, problem: Error, log: Log, reproducer: Callable[[], Reproducer] | None) -> Error:
        """Shows what led up to it. The first module to fail speaks for any others."""
        with self._failing:
            if not self._failure:
                self._timeline.add(log)
                self.observers.hear(log.module, [*log.seen, *seen_before(problem)])
                for text in dict.fromkeys([*log.warnings, *vars(problem).pop("warnings", ())]):
                    _logger.warning("%s", text)
                if isinstance(problem, Crashed):
                    problem = Crash(f"{log.module}: {problem}")
                if isinstance(problem, Crash) and reproducer:
                    problem = self._crash_handler.explained(problem, reproducer)
                self._failure = problem
            return self._failure

    def look_up(
        self,
        name: str,
        job: Job,
        inputs: Sequence[object],
        compute: Callable[[], tuple[Output, Log]],
    ) -> tuple[Output, Log]:
        """Calls `compute`, unless the cache has the output of this job for these `inputs`."""
        if not (cache := job.cache):
            return compute()
        log = Log(name)

        def computed() -> TaskResult[Output, None]:
            output, fresh = compute()
            log.last = fresh.last
            for chosen in (span.details for span in fresh.spans if "merge" in span.details):
                if chosen["why"] != fallback.AUDIT_COMPARES:
                    output = replace(output, merge=(chosen["merge"], chosen["why"]))
            return TaskResult(output, None, fresh.spans, fresh.warnings, fresh.records)

        gate = Gate(self.observers.observation.debug, self.observers.total)
        done = cache.look_up(Output, inputs, computed, Log(name), gate)
        log.spans, log.warnings, log.records = done.spans, done.warnings, done.records
        if done.value.merge and len(done.spans) == 1:
            done.spans[0].details.update(zip(("merge", "why"), done.value.merge, strict=True))
        self._history.add(job, done.value.triple, ())
        return done.value, log

    def enter(self, name: str, log: Log) -> None:
        """Traces a step that has followed all before it, such as the linker's."""
        self._timeline.note({name: ()}, {name: log.spans}, log)
        self._timeline.add(log, follows_all=True)

    def publish(self, log: Log) -> None:
        self._timeline.add(log)
        self.observers.hear(log.module, log.seen)
        for text in dict.fromkeys(log.warnings):
            _logger.warning("%s", text)
