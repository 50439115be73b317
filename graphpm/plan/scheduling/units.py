"""The sets of symbols that no boundary may divide, for each kind of split."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain

from graphpm.summary.assembly import MODULE
from graphpm.summary.flags import (
    BLOCK_ADDRESS,
    COROUTINE,
    DEFINED,
    FUNCTION,
    LOCAL,
    PRIVATE,
    READABLE,
    VARIABLE,
)
from graphpm.summary.reach import DisjointSets, components, reached
from graphpm.summary.symbols import Symbols

_USED_LISTS = ("llvm.used", "llvm.compiler.used")  # Each shard gets its own share of these.
# In instructions. A smaller section stays in one shard, and keeps its short jumps.
_LARGE_SECTION = 2000
_LARGE_FILE = 8000  # Instructions.
_TABLE_SIZE = 256  # Passes see through constants, but seldom pick from a larger one.


@dataclass(frozen=True)
class Units:
    symbols: Symbols
    members: list[list[int]]  # Those that have a function, for the schedule to group.
    needs: list[tuple[int, ...]]  # In a CGSCC stage, the earlier units that each waits for.
    stable: bool = True  # Whether their keys matter.
    data: list[list[int]] = field(default_factory=list)  # The units that have no function.
    remainder: list[int] = field(default_factory=list)  # What is tied to the module itself.
    in_spread_sections: list[int] = field(default_factory=list)
    """The functions of the named sections that are large enough to spread over several parts."""
    may_call: dict[int, list[int]] = field(default_factory=dict)
    """What a function must wait for, where that is more than its direct callees."""

    def with_data(
        self, groups: Sequence[list[int]], otherwise: Sequence[Sequence[int]]
    ) -> list[list[int]]:
        """Data goes with the first of the groups that uses it. The rest follows those, grouped as
        it is in `otherwise`."""
        unplaced = {symbol: unit for unit in self.data for symbol in unit}
        filled = [list(group) for group in groups]
        for group in filled:
            for used in sorted(self.symbols.named_by(group)):
                for symbol in unplaced.get(used, ()):
                    group.append(symbol)
                    del unplaced[symbol]
        rest = ([symbol for symbol in group if symbol in unplaced] for group in otherwise)
        return [sorted(group) for group in (*filled, *rest) if group]


def left_whole(symbols: Symbols) -> list[int]:
    """The functions that stay in the module while shards are away, as the address of a block
    cannot follow it through bitcode and back."""
    return symbols.having(FUNCTION | DEFINED | BLOCK_ADDRESS)


def of_functions(symbols: Symbols) -> Units:
    movable = symbols.having(FUNCTION | DEFINED, without=BLOCK_ADDRESS)
    return Units(symbols, [[function] for function in movable], [()] * len(movable))


def of_calls(symbols: Symbols, *, has_python: bool = False) -> Units:
    """SCCs, in the order of LLVM's walk: after what they call, and if it can be, what they name.

    A Python pass may make a callee's attributes false, and a caller that had not waited for that
    would delete the call. So with one, every function that could become a callee counts as one."""
    movable = symbols.having(FUNCTION | DEFINED, without=BLOCK_ADDRESS)
    offered = set(movable)
    if has_python:
        calls = _possible_callees(symbols, offered)
        named = {function: list(calls[function]) for function in movable}
    else:
        named = {function: _named_functions(symbols, function, offered) for function in movable}
        calls = {f: [callee for callee in symbols.calls[f] if callee in offered] for f in movable}
        named |= {function: list(calls[function]) for function in _initializers(symbols, calls)}
    # Splitting a coroutine also edits its callers.
    for caller in movable if symbols.having(COROUTINE) else ():
        for callee in symbols.calls[caller]:
            if symbols.flags[callee] & COROUTINE and callee in offered:
                calls[callee].append(caller)
                named[callee].append(caller)
    members = [scc for cycle in components(named) for scc in _by_calls(cycle, calls)]
    unit_of = {function: number for number, group in enumerate(members) for function in group}
    needs = [
        tuple({unit_of[other] for f in group for other in named[f] if unit_of[other] < number})
        for number, group in enumerate(members)
    ]
    return Units(symbols, members, needs, stable=False, may_call=calls if has_python else {})


def _by_calls(cycle: list[int], calls: dict[int, list[int]]) -> list[list[int]]:
    """The SCCs among functions that all lead to one another, by calls or by naming."""
    if len(cycle) == 1:
        return [cycle]
    inside = set(cycle)
    return components({f: [callee for callee in calls[f] if callee in inside] for f in cycle})


def _initializers(symbols: Symbols, calls: dict[int, list[int]]) -> set[int]:
    """Static constructors, and what only they call. They run once, and name much that they only
    register. Inlined into one function they are a long task, which should not wait for all that."""
    lists = (s for s in symbols.having(VARIABLE, LOCAL) if symbols.names[s] == "llvm.global_ctors")
    if not (starts := symbols.named_by(lists) & calls.keys()):
        return set()
    callers = Counter(chain.from_iterable(calls.values()))
    return reached(starts, lambda caller: (f for f in calls[caller] if callers[f] == 1))


def _named_functions(symbols: Symbols, function: int, offered: set[int]) -> list[int]:
    """Directly, or through a constant such as a table of virtual functions."""
    named = list(symbols.refs[function])
    for symbol in symbols.refs[function]:
        if symbols.flags[symbol] & READABLE and symbols.sizes[symbol] <= _TABLE_SIZE:
            named += symbols.refs[symbol]
    return [symbol for symbol in named if symbol in offered]


def _possible_callees(symbols: Symbols, offered: set[int]) -> dict[int, list[int]]:
    """Of each function, all that it names: directly, or through any constants and aliases."""

    def behind(symbol: int) -> Sequence[int]:
        is_seen_through = symbols.flags[symbol] & READABLE or symbols.is_alias(symbol)
        return symbols.refs[symbol] if is_seen_through else ()

    through = cache(lambda symbol: reached([symbol], behind) & offered)
    return {f: sorted(set[int]().union(*map(through, symbols.refs[f]))) for f in offered}


def of_objects(
    symbols: Symbols,
    *,
    whole_units: bool = False,
    final_debug_info: bool = False,
    spreads_sections: bool = True,
) -> Units:
    """Every definition is in exactly one, as each shard becomes an object file. With
    `whole_units`, so is each compile unit of the debug info. For `final_debug_info`, see
    `Split`."""
    owned = [s for s in symbols.having(DEFINED) if symbols.names[s] not in _USED_LISTS]
    once = [MODULE, *(s for s in owned if symbols.names[s].startswith("llvm."))]
    sections = symbols.ties.get("section", ()) if spreads_sections else ()
    spread = [tie for tie in sections if _can_spread(symbols, tie)]
    ties = [tie for kind in symbols.ties.values() for tie in kind if tie not in spread]
    ties += (once, *symbols.assembly.ties, *(symbols.compile_units if whole_units else ()))
    ties += _for_debuggers(symbols, owned) if final_debug_info else ()
    groups = _tied(symbols, owned, ties)
    remainder = groups.pop(MODULE, [])
    code = [group for group in groups.values() if symbols.flags[group[0]] & FUNCTION]
    data = [group for group in groups.values() if not symbols.flags[group[0]] & FUNCTION]
    functions = [function for tie in spread for function in tie]
    return Units(
        symbols,
        code,
        [()] * len(code),
        data=data,
        remainder=remainder,
        in_spread_sections=functions,
    )


def _for_debuggers(symbols: Symbols, owned: list[int]) -> Iterator[list[int]]:
    """A debugger looks for a static in the object's own debug info, and then takes any of that
    name. So a function's statics stay with their users, and a file stays whole if one of its
    statics has a namesake, unless it is large."""
    statics = set(symbols.function_statics)
    yield from ([user, s] for user in owned for s in symbols.refs[user] if s in statics)
    visible = set(symbols.having(LOCAL, without=PRIVATE)) - statics
    stems = [
        {symbols.stem(s) for s in visible.intersection(unit)} for unit in symbols.compile_units
    ]
    files = Counter(chain.from_iterable(stems))
    for unit, own in zip(symbols.compile_units, stems, strict=True):
        if any(files[stem] > 1 for stem in own) and symbols.size(unit) <= _LARGE_FILE:
            yield unit


def _can_spread(symbols: Symbols, section: list[int]) -> bool:
    """Whether its members can be compiled apart, for the join to put in order."""
    return (
        all(symbols.flags[member] & FUNCTION for member in section)
        and symbols.size(section) > _LARGE_SECTION
        and symbols.assembly.leaving_sections.isdisjoint(section)
    )


def _tied(symbols: Symbols, owned: list[int], ties: list[list[int]]) -> dict[int, list[int]]:
    """In the module's order, in which functions come first. The remainder is under `MODULE`."""
    sets = DisjointSets()
    for tie in ties:
        if defined := [s for s in tie if s == MODULE or symbols.flags[s] & DEFINED]:
            sets.union(*defined)
    placed = set(sets.parents)
    # Local data with one user goes with it, unless it has a place of its own.
    only_user: dict[int, int | None] = {}
    for user in owned:
        for symbol in symbols.refs[user]:
            if symbol != user:
                only_user[symbol] = None if symbol in only_user else user
    # Most of that is strings. They tie nothing else together, and a union for each would be slow.
    followers: dict[int, int] = {}
    for symbol in symbols.having(VARIABLE | LOCAL):
        if (leader := only_user.get(symbol)) is None or symbol in placed:
            continue
        if symbols.refs[symbol] or symbol in sets.parents:
            sets.union(leader, symbol)
        else:
            followers[symbol] = leader

    root = sets.find
    groups: dict[int, list[int]] = defaultdict(list)
    for symbol in owned:
        groups[root(followers.get(symbol, symbol))].append(symbol)
    groups[MODULE] = groups.pop(root(MODULE), [])
    return groups
