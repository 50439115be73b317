"""The engine: run what a strategy yields, and send it the replies, until it has its output."""

from graphpm.engine.execution import Execution
from graphpm.strategies.protocol import Replies, Rewind, Strategy
from graphpm.tasks.whole import Output


def drive(
    strategy: Strategy[Output], execution: Execution, replies: Replies | None = None
) -> Output:
    """Takes one module to its end. `replies` are for a strategy that has already begun."""
    while True:
        with execution.planning():
            try:
                step = strategy.send(replies) if replies else next(strategy)
            except StopIteration as end:
                output: Output = end.value
                break
        replies = None  # They may be large, and the strategy may be done with them.
        replies = execution.rewind(step.to) if isinstance(step, Rewind) else execution.run(step)
        del step  # The strategy alone decides how long the tasks' values live.
    return execution.fetch(output)
