"""Checks a schedule's answer before anything acts on it."""

import graphlib
import heapq
from collections.abc import Iterable
from itertools import pairwise

from graphpm.errors import Error
from graphpm.plan.scheduling.units import Units
from graphpm.summary.flags import FUNCTION


def checked(answer: Iterable[Iterable[str]], units: Units, *, by_calls: bool) -> list[list[int]]:
    """Each group's symbols. With `by_calls`, a group comes after those that it calls."""
    symbols, names = units.symbols, units.symbols.labels
    known = {names[s]: s for unit in units.members for s in unit if symbols.flags[s] & FUNCTION}
    group_of: dict[int, int] = {}
    for number, group in enumerate(answer):
        if isinstance(group, str) or not isinstance(group, Iterable):
            raise Error(f"it must return groups of function names, and {group!r} is no group")
        for name in group:
            if name not in known:
                raise Error(f"{name!r} is not among the functions that it was given")
            if known[name] in group_of:
                raise Error(f"'{name}' is placed twice")
            group_of[known[name]] = number
    for name, symbol in known.items():
        if symbol not in group_of:
            raise Error(f"'{name}' is in no group")

    groups: dict[int, list[int]] = {number: [] for number in sorted(set(group_of.values()))}
    for unit in units.members:
        groups[group_of[unit[0]]] += unit
        for other in unit:
            if group_of.get(other, group_of[unit[0]]) != group_of[unit[0]]:
                raise Error(_divided(units, unit, group_of, other))
    order = _callees_first(units, group_of) if by_calls else list(groups)
    return [sorted(groups[number]) for number in order]


def _divided(units: Units, unit: list[int], group_of: dict[int, int], other: int) -> str:
    symbols, names = units.symbols, units.symbols.labels
    for reason, ties in symbols.ties.items():
        for tie in ties if units.stable else ():
            apart = {group_of[s]: s for s in tie if s in group_of}
            if len(apart) > 1:
                first, second, *_ = apart.values()
                return f"'{names[first]}' and '{names[second]}' must share a group ({reason})"
    for caller in () if units.stable else unit:
        for callee in symbols.calls[caller]:
            if callee in unit and group_of[callee] != group_of[caller]:
                return (
                    f"the call '{names[caller]}' -> '{names[callee]}' lies within an SCC, or "
                    f"leads to a coroutine, and must not cross groups"
                )
    return f"'{names[unit[0]]}' and '{names[other]}' must share a group"


def _callees_first(units: Units, group_of: dict[int, int]) -> list[int]:
    names = units.symbols.labels
    crossing = {
        (group_of[callee], group): (caller, callee)
        for caller, group in group_of.items()
        for callee in units.may_call.get(caller, units.symbols.calls[caller])
        if group_of.get(callee, group) != group
    }
    sorter = graphlib.TopologicalSorter[int](dict.fromkeys(group_of.values(), ()))
    for of_callee, of_caller in crossing:
        sorter.add(of_caller, of_callee)
    try:
        sorter.prepare()
    except graphlib.CycleError as cycle:
        calls = (crossing[edge] for edge in pairwise(cycle.args[1]))
        listed = " and ".join(f"'{names[caller]}' -> '{names[callee]}'" for caller, callee in calls)
        raise Error(f"its groups would wait for each other, through the calls {listed}") from None
    order, ready = list[int](), list[int]()
    while sorter.is_active():  # As near to the schedule's own order as can be.
        for group in sorter.get_ready():
            heapq.heappush(ready, group)
        order.append(heapq.heappop(ready))
        sorter.done(order[-1])
    return order
