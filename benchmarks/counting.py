"""The plugin of `own_passes.py`: a pass that counts functions' entries, with or without an
analysis."""

from collections import Counter
from collections.abc import Mapping

import graphpm as gp
from graphpm.ir import Builder, Function, Symbol


def _count(fn: Function, amount: int) -> None:
    if not fn.name.startswith("counted_"):
        total, build = fn.module.declare_variable("counted", "i64"), Builder.at_start(fn.entry)
        build.store(build.binary("add", build.load("i64", total), amount), total)


@gp.function_pass(symbols=["counted"], required=True, cache=True)
def count_entries(fn: Function) -> None:
    _count(fn, 1 + sum(fn.name.encode()))


@gp.program_analysis
def fan_in(fn: Function) -> list[Symbol]:
    return [inst.callee.symbol for inst in fn.instructions if inst.callee]


@fan_in.reducer
def _sum(calls: Mapping[Symbol, list[Symbol]]) -> dict[Symbol, int]:
    return dict(Counter(callee for callees in calls.values() for callee in callees))


@gp.function_pass(requires=[fan_in], symbols=["counted"], required=True, cache=True)
def count_by_fan_in(fn: Function, counts: Mapping[Symbol, int]) -> None:
    _count(fn, 1 + counts.get(fn.symbol, 0))
