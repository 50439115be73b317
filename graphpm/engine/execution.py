"""Hands one module's tasks to the scheduler, and gathers what they say in an order that timing has
no part in."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NoReturn

from graphpm.engine.observers import Observers
from graphpm.engine.timeline import Timeline
from graphpm.errors import Crash
from graphpm.observe.log import Log, TaskResult
from graphpm.plan.goal import INPUT
from graphpm.plan.task import Task
from graphpm.schedulers.scheduler import Batch, Scheduler
from graphpm.tasks.context import TaskContext, perform
from graphpm.tasks.kinds import TaskFunction, function_for


@dataclass
class Execution:
    scheduler: Scheduler
    observers: Observers
    timeline: Timeline
    log: Log
    die: Callable[[Crash], NoReturn]  # After a crash in this very process.
    home: str = ""
    function_for: Callable[[str], TaskFunction] = function_for

    def __post_init__(self) -> None:
        self._reports: dict[str, TaskResult[None] | None] = {}  # In the plan's order.
        self._mark = 0, 0, 0, self.observers.total.count
        self._places: dict[str, int] = {}  # In the trace, of the latest task of each key.

    @contextmanager
    def planning(self) -> Iterator[None]:
        """Traces it as a task, since the module's next ones wait for it."""
        with self.log.span("plan", "plan") as span:
            yield
        self.timeline.note({"plan": ()}, {"plan": [span]}, self.log)

    def rewind(self, *, marks: bool, undoes: bool) -> None:
        """As `Plan` has them."""
        log, total = self.log, self.observers.total
        if marks:
            self._mark = len(log.warnings), len(log.records), len(log.seen), total.count
        if undoes:
            warnings, records, seen, total.count = self._mark
            del log.warnings[warnings:], log.records[records:], log.seen[seen:]

    def run(
        self, tasks: Sequence[Task], given: Mapping[str, Any], keep: Set[str]
    ) -> tuple[dict[str, Any], list[Any]]:
        """Returns the values of the tasks that `keep` names, and each task's summary. On a cluster
        a value stays on its worker, and what is returned stands for it until it is fetched."""
        self._reports = dict.fromkeys(task.key for task in tasks)
        self.timeline.count(planned=len(tasks))
        try:
            if self.observers.numbering or any(task.site == "caller" for task in tasks):
                values = self._one_by_one(tasks, given)
            else:
                values = self._together(tasks, given, keep)
        finally:
            reports = self._gather()
        waits = {task.key: [key for key in task.waits_for if key in reports] for task in tasks}
        spans = {key: one.spans for key, one in reports.items()}
        self._places |= self.timeline.note(waits, spans, self.log)
        for task in tasks:
            self._describe(task, reports[task.key].nbytes, given)
        kept = {key: values[key] for key in reports if key in keep}
        return kept, [one.summary for one in reports.values()]

    def _describe(self, task: Task, nbytes: int, given: Mapping[str, Any]) -> None:
        """Adds what it read and made to the trace."""
        files = (given[key] for key in task.inputs if key.partition(" ")[0] == INPUT)
        details = {
            "bytes": nbytes,
            "reads": [self._places[key] for key in task.inputs if key in self._places],
            "inputs": [(one.name, one.nbytes) for one in files],
            "owns": task.shard and task.shard.functions,
        }
        entered = self.timeline.trace.tasks[self._places[task.key]]
        entered.details = {key: value for key, value in details.items() if value}

    def fetch(self, value: Any) -> Any:
        return self.scheduler.fetch([value])[0]

    def _together(
        self, tasks: Sequence[Task], given: Mapping[str, Any], keep: Set[str]
    ) -> dict[str, Any]:
        batch = Batch(tasks, self._bind, given, keep, self.home, self._hear)
        return self.scheduler.compute(batch) if tasks else {}

    def _one_by_one(self, tasks: Sequence[Task], given: Mapping[str, Any]) -> dict[str, Any]:
        """Under a bisection, this gives each optional pass the same number on every scheduler."""
        values = dict(given)
        for task in tasks:
            if task.site == "caller":
                inputs = self.scheduler.fetch([values[key] for key in task.inputs])
                values[task.key], report = self._bind(task)(*inputs)
                self._hear(task.key, report)
            else:
                alone = replace(task, after=(), follows=None)
                values |= self._together([alone], values, {task.key})
            if self.observers.numbering and (heard := self._reports[task.key]):
                self.observers.total.count = heard.seen.count
                self.observers.show(self.log.module, heard.seen)
        return values

    def _bind(self, task: Task) -> Callable[..., tuple[Any, TaskResult[None]]]:
        count = self.observers.total.count if self.observers.numbering else 0
        about = self.log.module, self.home, self.observers.observation, count
        context = TaskContext(*about, self._last_words)
        return partial(perform, context, self.function_for(task.kind), *task.arguments)

    def _hear(self, key: str, report: TaskResult[None]) -> None:
        self.log.spans += report.spans
        self._reports[key] = report
        self.timeline.count(finished=1)

    def _gather(self) -> dict[str, TaskResult[None]]:
        """Adds to the log all but the spans, which it has been given as they came."""
        reports, self._reports = {key: one for key, one in self._reports.items() if one}, {}
        for one in reports.values():
            self.log.warnings += one.warnings
            self.log.records += one.records
            self.log.seen.append(one.seen)
        return reports

    def _last_words(self, crash: Crash) -> NoReturn:
        self._gather()
        self.die(crash)
