"""A peephole with an analysis of its own: signed division of what cannot be negative.

graphpm opt a.ll -load-pass-plugin=examples/peephole.py -passes=shift-divisions -S
"""

import graphpm as gp
from graphpm.ir import Builder, Constant, Function, Value


@gp.function_analysis
def non_negative(fn: Function) -> set[Value]:
    """The instructions whose sign bit is known to be clear."""
    known: set[Value] = set()

    def clear(value: Value) -> bool:
        return value in known or (constant(value) or -1) > 0

    for inst in fn.instructions:
        cannot_wrap = inst.opcode in ("add", "mul") and "nsw" in inst.flags
        if (
            inst.opcode == "zext"
            or (inst.opcode == "and" and any(map(clear, inst.operands)))
            or (inst.opcode == "lshr" and (constant(inst.operands[1]) or 0) > 0)
            or (cannot_wrap and all(map(clear, inst.operands)))
        ):
            known.add(inst)
    return known


@gp.function_pass(requires=[non_negative], preserves=[gp.CFG])
def shift_divisions(fn: Function, known: set[Value]) -> bool:
    """Turns `sdiv x, 2**n` into a shift, if x is not negative."""
    divisions = [i for i in fn.instructions if i.opcode == "sdiv" and i.operands[0] in known]
    changed = False
    for division in divisions:
        divisor = constant(division.operands[1]) or 0
        if divisor > 1 and divisor.bit_count() == 1:
            shift = Builder.before(division).binary(
                "lshr", division.operands[0], divisor.bit_length() - 1
            )
            division.replace_all_uses_with(shift)
            division.erase()
            changed = True
    return changed


def constant(value: Value) -> int | None:
    return value.value if isinstance(value, Constant) and value.type.kind == "integer" else None
