"""Runs one graph of tasks, and gathers what they say in an order that timing has no part in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from graphpm.engine.observers import Observers
from graphpm.engine.split_tasks import in_fixed_order
from graphpm.engine.timeline import Timeline
from graphpm.schedulers.pools import attempts
from graphpm.schedulers.scheduler import Scheduler, Task
from graphpm.tasks import context
from graphpm.tasks.context import TaskContext
from graphpm.tasks.log import Log, TaskResult


@dataclass
class Execution:
    scheduler: Scheduler
    observers: Observers
    timeline: Timeline
    tasks: Sequence[Task]
    log: Log

    def __post_init__(self) -> None:
        self._said: dict[str, TaskResult[None]] = {}

    def results(self, wanted: Sequence[str], kept: Sequence[str], sent: TaskContext) -> list[Any]:
        """`wanted` and `kept` are as in `Scheduler.compute`."""
        try:
            if self.observers.numbering:
                results = self._one_by_one([*wanted, *kept], sent)
            else:
                results = self._together(self.tasks, wanted, kept, sent) if self.tasks else []
        finally:
            self.gather()
        waits = {task.key: (*task.inputs, *task.after) for task in self.tasks}
        self.timeline.note(waits, {key: one.spans for key, one in self._said.items()}, self.log)
        return results

    def gather(self) -> None:
        """Adds to the log all but the spans, which it has been given as they came."""
        for task in in_fixed_order(self.tasks):
            if said := self._said.get(task.key):
                self.log.warnings += said.warnings
                self.log.records += said.records
                self.log.seen.append(said.seen)

    def _hear(self, key: str, result: TaskResult[Any]) -> None:
        self.log.spans += result.spans
        self._said[key] = replace(result, value=None)
        self.timeline.count(finished=1)

    def _together(
        self, tasks: Sequence[Task], wanted: Sequence[str], kept: Sequence[str], sent: TaskContext
    ) -> list[Any]:
        wrapped = [
            replace(
                task, function=context.perform, arguments=(sent, task.function, *task.arguments)
            )
            for task in tasks
        ]

        def compute() -> list[Any]:
            self.timeline.count(planned=len(tasks))
            return self.scheduler.compute(wrapped, wanted, self._hear, kept)

        # Tasks with no home can simply be run again. With one, their module must start anew.
        return compute() if any(task.home for task in tasks) else attempts(compute)

    def _one_by_one(self, wanted: Sequence[str], sent: TaskContext) -> list[Any]:
        """So that each optional pass has the same number under every scheduler."""
        results: dict[str, TaskResult[Any]] = {}
        total = self.observers.total
        for task in in_fixed_order(self.tasks):
            arguments = (*task.arguments, *(results[key] for key in task.inputs))
            alone = replace(task, arguments=arguments, inputs=(), after=())
            (result,) = self._together([alone], [task.key], (), replace(sent, count=total.count))
            results[task.key], total.count = result, result.seen.count
            self.observers.show(sent.module, result.seen)
        return [results[key] for key in wanted]
