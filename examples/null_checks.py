"""Hardens a program: it traps before it reads or writes through a parameter that is null.

    graphpm link *.o -load-pass-plugin=null_checks.py

A program analysis finds the parameters that no call can make null, and those get no check. In a
relink with `--cache-dir`, the pass runs again only where a file or one of those answers has
changed.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import graphpm as gp
from graphpm.ir import (
    Argument,
    Builder,
    Constant,
    Function,
    Global,
    Instruction,
    Symbol,
    Value,
    Variable,
)

Parameter = tuple[Symbol, int]
Facts = dict[str, list[Any]]
ADDRESS = {"load": 0, "store": 1}  # Which operand it is.


def escaping(values: Iterable[Value]) -> Iterator[Symbol]:
    """The functions whose addresses these values hold. Anyone may call those."""
    for value in values:
        if isinstance(value, Function):
            yield value.symbol
        elif isinstance(value, Constant) and not isinstance(value, Global):
            yield from escaping(value.parts)


def is_object(pointer: Value) -> bool:
    """Whether it points into a local or a global, which has an address."""
    if isinstance(base := pointer.underlying_object, Global):
        return base.linkage != "extern_weak"
    return isinstance(base, Instruction) and base.opcode == "alloca"


@gp.program_analysis
def never_null(fn: Function) -> Facts:
    """The numbers of each function's parameters that are never null."""
    own = {one: (fn.symbol, n) for n, one in enumerate(fn.arguments) if str(one.type) == "ptr"}
    facts: Facts = {"parameters": [*own.values()], "doubtful": [], "passed": [], "escapes": []}
    if fn.linkage != "internal":  # Native code may call it.
        facts["escapes"].append(fn.symbol)
    for inst in fn.instructions:
        facts["escapes"] += escaping(inst.arguments if inst.callee else inst.operands)
        for number, given in enumerate(inst.arguments if inst.callee else ()):
            assert inst.callee
            if isinstance(given, Argument) and given in own:
                facts["passed"].append((own[given], (inst.callee.symbol, number)))
            elif str(given.type) == "ptr" and not is_object(given):
                facts["doubtful"].append((inst.callee.symbol, number))
    return facts


@never_null.variables
def tables(variable: Variable) -> Facts:
    return {"escapes": list(escaping(filter(None, [variable.initializer])))}


@never_null.reducer
def follow_calls(program: Mapping[Symbol, Facts]) -> dict[Symbol, list[int]]:
    def all_of(kind: str) -> list[Any]:
        return [one for facts in program.values() for one in facts.get(kind, ())]

    escapes, passed = set(all_of("escapes")), all_of("passed")
    doubtful: set[Parameter] = {
        *all_of("doubtful"),
        *(p for p in all_of("parameters") if p[0] in escapes),
    }
    while more := {callee for caller, callee in passed if caller in doubtful} - doubtful:
        doubtful |= more
    safe: dict[Symbol, list[int]] = {}
    for function, number in sorted(set(all_of("parameters")) - doubtful):
        safe.setdefault(function, []).append(number)
    return safe


@gp.function_pass(
    at="full-link-time-optimization-early", requires=[never_null], required=True, cache=True
)
def null_checks(fn: Function, safe: Mapping[Symbol, list[int]]) -> None:
    """Traps before an access through a null parameter."""
    numbers: dict[Value, int] = {one: n for n, one in enumerate(fn.arguments)}
    checked = left_out = 0
    for inst in fn.instructions:
        base = (
            inst.operands[ADDRESS[inst.opcode]].underlying_object
            if inst.opcode in ADDRESS
            else None
        )
        if base is None or base not in numbers:
            continue
        if numbers[base] in safe.get(fn.symbol, ()):
            left_out += 1
            continue
        build = Builder.before(inst)
        failed = build.if_then(build.compare("eq", base, None), unlikely=True)
        failed.call(fn.module.declare("llvm.trap", "void ()"), [])
        checked += 1
    gp.emit((checked, left_out))


@null_checks.finalizer
def report(records: list[tuple[int, int]]) -> None:
    checked, left_out = (sum(one[n] for one in records) for n in (0, 1))
    print(f"{checked} accesses are checked, and {left_out} need no check")
