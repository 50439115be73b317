"""Hands one module's tasks to the scheduler, and gathers what they report in an order that does not
depend on timing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn, TypeVar, cast

from graphpm.engine.observers import Observers
from graphpm.engine.timeline import Timeline
from graphpm.errors import Crash
from graphpm.observe.log import Log, TaskResult
from graphpm.plan.task import INPUT, AnyTask, Ref
from graphpm.schedulers.scheduler import Batch, Scheduler
from graphpm.strategies.protocol import Mark, Replies
from graphpm.tasks.context import TaskContext, perform

Value = TypeVar("Value")
Report = TaskResult[None, Any]  # A task's result without its value, which stays on the worker.


@dataclass
class Execution:
    scheduler: Scheduler
    observers: Observers
    timeline: Timeline
    log: Log
    die: Callable[[Crash], NoReturn]  # After a crash in this very process.
    slot: str = ""  # From `Scheduler.slot`.

    def __post_init__(self) -> None:
        self._reports: dict[str, Report | None] = {}  # In the plan's order.
        self._start = Mark(0, 0, 0, self.observers.total.count)
        self._places: dict[str, int] = {}  # In the trace, of the latest task of each key.

    @contextmanager
    def planning(self) -> Iterator[None]:
        """Traces the strategy's own time as a task, since the module's next ones wait for it."""
        with self.log.span("plan", "plan") as span:
            yield
        self.timeline.note({"plan": ()}, {"plan": [span]}, self.log)

    def run(self, tasks: Sequence[AnyTask]) -> Replies:
        """Runs a plan. The values that are to be kept go into their tasks' `Ref`s."""
        log = self.log
        start = Mark(len(log.warnings), len(log.records), len(log.seen), self.observers.total.count)
        given = {key: ref.held[0] for task in tasks for key, ref in task.reads.items() if ref.held}
        self._reports = dict.fromkeys(task.key for task in tasks)
        self.timeline.count(planned=len(tasks))
        try:
            if self.observers.numbering or any(task.site == "caller" for task in tasks):
                values = self._one_by_one(tasks, given)
            else:
                values = self._together(tasks, given)
        finally:
            reports = self._gather()
            ended = (task for task in tasks if task.key in reports)
            waits = {task.key: [key for key in task.waits_for if key in reports] for task in ended}
            spans = {key: one.spans for key, one in reports.items()}
            self._places |= self.timeline.note(waits, spans, log)
        for task in tasks:
            self._describe(task, reports[task.key].nbytes, given)
            if task.keep:
                task.result.held[:] = [values[task.key]]
        return Replies({key: one.reply for key, one in reports.items()}, start)

    def rewind(self, mark: Mark | None) -> Replies:
        """See `Rewind`."""
        mark, log = mark or self._start, self.log
        del log.warnings[mark.warnings :], log.records[mark.records :], log.seen[mark.seen :]
        self.observers.total.count = mark.numbered
        return Replies({})

    def fetch(self, value: Value) -> Value:
        """Brings to the caller what the `value` of a kept task stands for."""
        return cast(Value, self.scheduler.fetch(cast(Ref, value).held)[0])

    def _describe(self, task: AnyTask, nbytes: int, given: Mapping[str, Any]) -> None:
        """Adds what the task has read and made to the trace."""
        files = (given[key] for key in task.inputs if key.partition(" ")[0] == INPUT)
        details = {
            "bytes": nbytes,
            "reads": [self._places[key] for key in task.inputs if key in self._places],
            "inputs": [(one.name, one.nbytes) for one in files],
            "owns": task.shard and task.shard.functions,
        }
        entered = self.timeline.trace.tasks[self._places[task.key]]
        entered.details = {key: value for key, value in details.items() if value}

    def _together(self, tasks: Sequence[AnyTask], given: Mapping[str, Any]) -> dict[str, Any]:
        batch = Batch(tasks, self._bind, given, self.slot, self._receive)
        return self.scheduler.compute(batch) if tasks else {}

    def _one_by_one(self, tasks: Sequence[AnyTask], given: Mapping[str, Any]) -> dict[str, Any]:
        """Under a bisection, this gives each optional pass the same number on every scheduler."""
        values = dict(given)
        for task in tasks:
            if task.site == "caller":
                inputs = self.scheduler.fetch([values[key] for key in task.inputs])
                values[task.key], report = self._bind(task)(*inputs)
                self._receive(task.key, report)
            else:
                values |= self._together([replace(task, after=(), follows=None, keep=True)], values)
            if self.observers.numbering and (reported := self._reports[task.key]):
                self.observers.total.count = reported.seen.count
                self.observers.show(self.log.module, reported.seen)
        return values

    def _bind(self, task: AnyTask) -> Callable[..., tuple[Any, Report]]:
        count = self.observers.total.count if self.observers.numbering else 0
        observation = self.observers.observation
        context = TaskContext(self.log.module, self.slot, observation, count, self._on_crash)
        return partial(perform, context, task.function, task.arguments, task.inputs)

    def _receive(self, key: str, report: Report) -> None:
        self.log.spans += report.spans
        self._reports[key] = report
        self.timeline.count(finished=1)

    def _gather(self) -> dict[str, Report]:
        """Adds the reports to the log, which has already been given their spans."""
        reports, self._reports = {key: one for key, one in self._reports.items() if one}, {}
        for one in reports.values():
            self.log.warnings += one.warnings
            self.log.records += one.records
            self.log.seen.append(one.seen)
        return reports

    def _on_crash(self, crash: Crash) -> NoReturn:
        self._gather()
        self.die(crash)
