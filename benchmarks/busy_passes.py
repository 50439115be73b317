"""The Python passes that the benchmarks time."""

import graphpm as gp


@gp.function_pass
def visit_all(fn: gp.ir.Function) -> None:
    """Reads every instruction."""
    gp.emit(sum(bool(inst.opcode) for block in fn.blocks for inst in block.instructions))


@gp.function_pass
def churn(fn: gp.ir.Function, *, steps: int) -> None:
    """Does arithmetic in proportion to the function's size."""
    sum(step * step for step in range(steps * len(fn.instructions)))
