"""The passes that `python_campaign.py` mixes into links. Each adds to the variable `counted`."""

from collections import Counter
from collections.abc import Iterable, Mapping
from zlib import crc32

import graphpm as gp
from graphpm.analyses import Loop
from graphpm.ir import Builder, Function, Instruction, Symbol

_NOT_BEFORE = ("phi", "landingpad", "alloca")


def _add(places: Iterable[Instruction], amount: int) -> None:
    for place in places:
        total, build = place.module.declare_variable("counted", "i64"), Builder.before(place)
        # LICM may keep a plain variable in a register, and so undo what a later pass adds to it.
        build.atomic("add", total, place.module.constant("i64", amount), ordering="monotonic")


def _is_fit(fn: Function) -> bool:
    return "naked" not in fn.attributes and not fn.name.startswith("counted_")


@gp.program_analysis
def callers(fn: Function) -> list[Symbol]:
    return [inst.callee.symbol for inst in fn.instructions if inst.callee]


@callers.reducer
def _count(calls: Mapping[Symbol, list[Symbol]]) -> dict[Symbol, int]:
    return dict(Counter(callee for callees in calls.values() for callee in callees))


@gp.function_pass(requires=[callers], symbols=["counted"], required=True, cache=True)
def count_blocks(
    fn: Function, counts: Mapping[Symbol, int], *, seed: int, entries: bool = False
) -> None:
    """In the functions that the seed picks by name, and by amounts that depend on all that it
    sees."""
    seen = fn.name, fn.linkage, counts.get(fn.symbol, 0)
    gp.emit(seen)
    if _is_fit(fn) and (key := crc32(repr((seed, seen)).encode())) % 4:
        blocks = fn.blocks[:1] if entries else fn.blocks
        _add(
            (next(i for i in one.instructions if i.opcode not in _NOT_BEFORE) for one in blocks),
            key,
        )


@gp.loop_pass(symbols=["counted"], required=True)
def count_trips(loop: Loop) -> None:
    if _is_fit(loop.header.function):
        _add([loop.header.terminator], 3)


@gp.function_pass(symbols=["counted"], required=True, cache=True)
def count_volatile(fn: Function) -> None:
    """No pass changes how often those run, so it may stand at any point."""
    if _is_fit(fn):
        _add([inst for inst in fn.instructions if "volatile" in inst.flags], 1)


@count_blocks.finalizer
def _print(records: list[object]) -> None:
    print(*records, sep="\n")
