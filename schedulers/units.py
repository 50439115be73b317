"""The sets of symbols that no boundary may divide, for each kind of split."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from networkx.utils import UnionFind

from graphpm.llvm._native import (
    BLOCK_ADDRESS,
    COROUTINE,
    DEFINED,
    FUNCTION,
    LOCAL,
    READABLE,
    VARIABLE,
)
from graphpm.schedulers.reach import components
from graphpm.schedulers.symbols import Symbols

_USED_LISTS = ("llvm.used", "llvm.compiler.used")  # Each shard gets its own share of these.
_TABLE_SIZE = 256  # Passes see through constants, but seldom pick from a larger one.


@dataclass(frozen=True)
class Units:
    symbols: Symbols
    members: list[list[int]]  # Those that have a function, for the schedule to group.
    needs: list[tuple[int, ...]]
    stable: bool = True  # Whether their keys matter.
    data: list[list[int]] = field(default_factory=list)  # Those that have none.
    remainder: list[int] = field(default_factory=list)
    bound: frozenset[int] = frozenset()


def left_whole(symbols: Symbols) -> list[int]:
    """The address of a block cannot follow it through bitcode and back."""
    return symbols.having(FUNCTION | DEFINED | BLOCK_ADDRESS)


def of_functions(symbols: Symbols) -> Units:
    movable = symbols.having(FUNCTION | DEFINED, without=BLOCK_ADDRESS)
    return Units(symbols, [[function] for function in movable], [()] * len(movable))


def of_calls(symbols: Symbols) -> Units:
    """SCCs, in the order of LLVM's walk: after what they call, and if it can be, what they name."""
    movable = symbols.having(FUNCTION | DEFINED, without=BLOCK_ADDRESS)
    offered = set(movable)
    named = {function: _named_functions(symbols, function, offered) for function in movable}
    calls = {f: [callee for callee in symbols.calls[f] if callee in offered] for f in movable}
    # Splitting a coroutine also edits its callers.
    for caller in movable if symbols.having(COROUTINE) else ():
        for callee in symbols.calls[caller]:
            if symbols.flags[callee] & COROUTINE and callee in offered:
                calls[callee].append(caller)
                named[callee].append(caller)
    order = [function for group in components(named) for function in group]
    members = components({function: calls[function] for function in order})
    home = {function: number for number, group in enumerate(members) for function in group}
    needs = [
        tuple({home[other] for f in group for other in named[f] if home[other] < number})
        for number, group in enumerate(members)
    ]
    return Units(symbols, members, needs, stable=False)


def _named_functions(symbols: Symbols, function: int, offered: set[int]) -> list[int]:
    """Directly, or through a constant such as a table of virtual functions."""
    named = list(symbols.refs[function])
    for symbol in symbols.refs[function]:
        if symbols.flags[symbol] & READABLE and symbols.sizes[symbol] <= _TABLE_SIZE:
            named += symbols.refs[symbol]
    return [symbol for symbol in named if symbol in offered]


def of_objects(symbols: Symbols) -> Units:
    """Every definition is in exactly one, as each shard becomes an object file."""
    owned = [s for s in symbols.having(DEFINED) if symbols.names[s] not in _USED_LISTS]
    bound = _bound_by_asm(symbols, owned)
    once = [s for s in owned if symbols.names[s].startswith("llvm.") or s in bound]
    groups = _tied(symbols, owned, once)
    remainder = next((group for group in groups if once and once[0] in group), [])
    code: list[list[int]] = []
    data: list[list[int]] = []
    for group in groups:
        if group is not remainder:
            (code if symbols.flags[group[0]] & FUNCTION else data).append(group)
    return Units(symbols, code, [()] * len(code), data=data, remainder=remainder, bound=bound)


def _bound_by_asm(symbols: Symbols, owned: list[int]) -> frozenset[int]:
    """What must share an object file with all the assembly, which may define and use local
    labels and macros: the symbols that it names, and the users of those that it may define."""
    named = symbols.named_by_asm
    labels = {symbol for symbol in named if not symbols.flags[symbol] & DEFINED}
    return frozenset(
        symbol
        for symbol in (owned if named or symbols.inline_asm else ())
        if symbol in named
        or symbol in symbols.inline_asm
        or not labels.isdisjoint(symbols.refs[symbol])
    )


def _tied(symbols: Symbols, owned: list[int], together: list[int]) -> list[list[int]]:
    """In the module's order, in which functions come first."""
    sets: UnionFind[int] = UnionFind()
    sets.union(*together)
    for ties in symbols.ties.values():
        for tie in ties:
            sets.union(*(symbol for symbol in tie if symbols.flags[symbol] & DEFINED))
    # Local data with one user goes with it, and so stays local.
    only_user: dict[int, int | None] = {}
    for user in owned:
        for symbol in symbols.refs[user]:
            if symbol != user:
                only_user[symbol] = None if symbol in only_user else user
    # Most of that is strings. They tie nothing else together, and a union for each would be slow.
    followers: dict[int, int] = {}
    for symbol in symbols.having(VARIABLE | LOCAL):
        if (leader := only_user.get(symbol)) is None:
            continue
        if symbols.refs[symbol] or symbol in sets.parents:
            sets.union(leader, symbol)
        else:
            followers[symbol] = leader

    root = cache(sets.__getitem__)
    groups: dict[int, list[int]] = defaultdict(list)
    for symbol in owned:
        groups[root(followers.get(symbol, symbol))].append(symbol)
    return list(groups.values())
