"""The Python passes that the benchmarks time."""

import time

import graphpm as gp


@gp.function_pass
def visit_all(fn: gp.ir.Function) -> None:
    """Reads every instruction."""
    gp.emit(sum(bool(inst.opcode) for block in fn.blocks for inst in block.instructions))


@gp.module_pass
def print_all(module: gp.ir.Module) -> None:
    """Emits the seconds that it takes to print each instruction, and those for the module."""
    start = time.process_time()
    for fn in module.functions:
        for inst in fn.instructions:
            str(inst)
    middle = time.process_time()
    str(module)
    gp.emit((middle - start, time.process_time() - middle))


@gp.function_pass
def churn(fn: gp.ir.Function, *, steps: int) -> None:
    """Does arithmetic in proportion to the function's size."""
    sum(step * step for step in range(steps * len(fn.instructions)))
