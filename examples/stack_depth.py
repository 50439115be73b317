"""Prints the deepest chain of calls in a program, by the stack that it takes.

    graphpm link *.o -load-pass-plugin=stack_depth.py

A frame is taken to be a function's `alloca`s and a return address, so spills are not counted. A
call through a pointer may reach any function of its type whose address is taken.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from graphlib import TopologicalSorter
from typing import Any

import networkx as nx

import graphpm as gp
from graphpm.ir import Constant, Function, Global, Symbol, Value, Variable

RETURN_ADDRESS = 8
Facts = dict[str, Any]  # Plain data, which the cache can keep.
LEAF: Facts = {"bytes": 0, "chain": []}


def depth(result: Facts) -> tuple[int, list[str]]:
    return result["bytes"], result["chain"]


def functions_in(values: Iterable[Value]) -> Iterator[tuple[str, Symbol]]:
    """The functions whose addresses these values hold, each with its type."""
    for value in values:
        if isinstance(value, Function):
            yield str(value.value_type), value.symbol
        elif isinstance(value, Constant) and not isinstance(value, Global):
            yield from functions_in(value.parts)


@gp.program_analysis(at="full-link-time-optimization-last")
def stack_depth(fn: Function) -> Facts:
    """The most stack that a call to each function takes."""
    facts: Facts = {"frame": RETURN_ADDRESS, "calls": [], "types": [], "taken": [], "open": False}
    for inst in fn.instructions:
        facts["taken"] += functions_in(inst.arguments if inst.is_call else inst.operands)
        if inst.opcode == "alloca" and inst.accessed_type:
            count = inst.operands[0]
            facts["open"] |= not isinstance(count, Constant)
            facts["frame"] += inst.accessed_type.size * (
                count.value if isinstance(count, Constant) else 1
            )
        elif inst.callee:
            facts["calls"].append(inst.callee.symbol)
        elif inst.is_call:
            facts["types"].append(str(inst.signature))
    return facts


@stack_depth.variables
def tables(variable: Variable) -> Facts:
    return {"taken": list(functions_in(filter(None, [variable.initializer])))}


@stack_depth.reducer
def deepest(program: Mapping[Symbol, Facts]) -> dict[Symbol, Facts]:
    by_type = defaultdict(set)
    for signature, function in (one for facts in program.values() for one in facts["taken"]):
        by_type[signature].add(function)
    functions = {symbol: facts for symbol, facts in program.items() if "frame" in facts}
    calls = {
        symbol: sorted(
            functions.keys() & set(facts["calls"]).union(*map(by_type.__getitem__, facts["types"]))
        )
        for symbol, facts in functions.items()
    }
    # Each cycle counts once, and leaves the depth open.
    cycles = nx.condensation(nx.DiGraph(calls))
    results: dict[int, Facts] = {}
    for cycle in TopologicalSorter({one: cycles.succ[one] for one in cycles}).static_order():
        members, below = (
            sorted(cycles.nodes[cycle]["members"]),
            [results[c] for c in cycles.succ[cycle]],
        )
        last = max(below, key=depth, default=LEAF)
        is_open = (
            len(members) > 1 or members[0] in calls[members[0]] or functions[members[0]]["open"]
        )
        results[cycle] = {
            "bytes": sum(functions[one]["frame"] for one in members) + last["bytes"],
            "chain": [members[0].name, *last["chain"]],
            "open": is_open or any(one["open"] for one in below),
        }
    return {symbol: results[cycle] for symbol, cycle in cycles.graph["mapping"].items()}


@stack_depth.finalizer
def report(depths: Mapping[Symbol, Facts]) -> None:
    worst = max(depths.values(), key=depth)
    more = ", or more by recursion or a dynamic alloca" * worst["open"]
    print(f"{worst['bytes']} bytes{more}: {' > '.join(worst['chain'])}")
