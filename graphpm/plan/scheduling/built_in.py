"""The built-in schedules. They see what a user's schedule sees, and nothing more.

No answer rests on the number of workers, so the output does not either.
"""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from graphpm.plan.scheduling.interface import DEFER, Answer, Schedule, Stage, Summary, Whole
from graphpm.plan.scheduling.rounds import in_rounds

Item = TypeVar("Item")

DEFAULT_GRAIN = 4000
# Each object file repeats the debug types that its functions use, so fewer are better.
DEBUG_GRAIN = 16000
# Each shard of a CGSCC stage opens those of its callees, so their number is held down.
_CALL_GRAIN = 8000
_MOST_CALL_GROUPS = 64

# Below these sizes, in instructions, shards cost more than they save.
_SMALL_FOR_CODE = 8000
_SMALL_FOR_PYTHON = 10000
_SMALL_FOR_SPLICING = 30000
_SMALL_FOR_CALLS = 30000
SMALLEST_SPLIT = min(_SMALL_FOR_CODE, _SMALL_FOR_PYTHON, _SMALL_FOR_SPLICING, _SMALL_FOR_CALLS)
CHEAP = 20
# A function that is more than one such part of its module takes as long to go through a shard and
# back as the whole module takes to go through the passes.
_ROUND_TRIP = 6
_HEAVY = 70  # Bytes for each instruction. With debug info, C has about 30, and C++ 100.

SERIAL, SMALL = Whole("the schedule is serial"), Whole("the module is small")


def serial(stage: Stage, module: Summary) -> Answer:
    """The schedule that splits nothing, so that the output is what `opt` would write."""
    return SERIAL


def parallel(stage: Stage, module: Summary) -> Answer:
    """The default schedule. It splits a stage if the module is large enough and the passes are
    costly enough to gain by it. If the user has given a grain, it splits every stage that it is
    asked about. For the scope `"program"` it gives the usual cut into regions."""
    if stage.scope == "program":
        return module._default_cut()
    if stage.can_defer and (
        module.grain or (stage.cost < CHEAP and module.instructions >= _SMALL_FOR_CALLS)
    ):
        return DEFER
    if module.grain is None:
        if not stage.makes_code and stage.cost < CHEAP:
            return Whole("the stage is cheap")
        if module.instructions < _small(stage):
            return SMALL
        if stage.scope == "function" and not (stage.makes_code or stage.has_python):
            if module.debug_info and module.input_bytes > _HEAVY * module.instructions:
                return Whole("its debug info's trip through shards would take as long")
            largest = max((unit.size for unit in module.units), default=0)
            if largest * _ROUND_TRIP > module.instructions:
                return Whole("one function's trip through a shard would take as long")
    grain = grain_for(stage, module)
    if stage.scope == "cgscc":
        return in_rounds(module.units, grain)
    return by_content(((unit.functions, unit.size, unit.key) for unit in module.units), grain)


SCHEDULES: dict[str, Schedule] = {"parallel": parallel, "serial": serial}


def _small(stage: Stage) -> int:
    if stage.makes_code or stage.has_python:
        return _SMALL_FOR_CODE if stage.makes_code else _SMALL_FOR_PYTHON
    return _SMALL_FOR_CALLS if stage.scope == "cgscc" else _SMALL_FOR_SPLICING


def grain_for(stage: Stage, module: Summary) -> int:
    if module.grain:
        return module.grain
    if stage.scope == "cgscc":
        return max(_CALL_GRAIN, module.instructions // _MOST_CALL_GROUPS)
    return DEBUG_GRAIN if stage.makes_code and module.debug_info else DEFAULT_GRAIN


def by_content(
    units: Iterable[tuple[Sequence[Item], int, int]], grain: int, *, least: int = 0, most: int = 0
) -> list[list[Item]]:
    """Given each unit's members, size and key: a group ends after a unit whose key is low enough,
    with odds of its size in `grain`. So groups are of about `grain` instructions, and an edit moves
    no boundary beyond the next such unit. A group also ends before it passes twice the grain, as
    the largest is on the critical path; `most` sets another such limit, and `least` one below."""
    groups: list[list[Item]] = [[]]
    filled = 0
    for members, size, key in units:
        if filled + size > (most or 2 * grain):
            groups.append([])
            filled = 0
        groups[-1] += members
        filled += size
        if key % grain < size and filled >= least:
            groups.append([])
            filled = 0
    return [group for group in groups if group]
