"""The engine: plan, run, and plan again from what the tasks have found."""

from collections.abc import Callable, Mapping
from typing import Any

from graphpm.engine.execution import Execution
from graphpm.graph.dag import Dag
from graphpm.plan.goal import Goal, State
from graphpm.plan.planner import plan
from graphpm.tasks.whole import Output


def drive(
    graph_for: Callable[[str], Dag],
    goal: Goal,
    given: Mapping[str, Any],
    execution: Execution,
    state: State,
) -> Output:
    """Takes one module to its end. `graph_for` is told its triple, and `given` has the values that
    exist before any task has run."""
    values: dict[str, Any] = {}
    while True:
        with execution.planning():
            graph = graph_for(state.module.outline.triple) if state.module else None
            step = plan(graph, goal, state)
        if not step:
            output: Output = execution.fetch(values[state.output])
            return output
        execution.rewind(marks=step.marks, undoes=step.undoes)
        needed = step.then.values.union(*(task.inputs for task in step.tasks))
        values = {key: value for key, value in values.items() if key in needed}
        made, summaries = execution.run(step.tasks, {**given, **values}, step.then.values)
        state, values = step.then.told(summaries), values | made
