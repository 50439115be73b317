"""Divides a module's symbols among shards. Pure functions of the summary and the grain.

Boundaries are chosen by content: a shard ends after a symbol whose name hashes low enough, with
odds of its size in `grain`. So shards average `grain` instructions, and adding, removing or
resizing a symbol can move no boundary but its own.
"""

import hashlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from networkx.utils import UnionFind

from graphpm.llvm._native import (
    BLOCK_ADDRESS,
    DEFINED,
    FUNCTION,
    LIBRARY_NAME,
    LOCAL,
    READABLE,
    VARIABLE,
)
from graphpm.schedulers.symbols import Symbols

# A shard is given the initializers of the constants that it names, and of those that they name,
# so that passes can fold loads. These limits keep a program's big tables out of every shard.
_READABLE_SIZE = 1024
_READABLE_DEPTH = 3

_ELEMENTS_PER_INSTRUCTION = 16  # Data is that much cheaper to emit than code is to compile.
_USED_LISTS = ("llvm.used", "llvm.compiler.used")  # Each shard gets its own share of these.


@dataclass(frozen=True)
class Shard:
    owned: list[int]
    readable: list[int]
    visible: list[int]
    size: int
    remainder: bool = False


@dataclass(frozen=True)
class Layout:
    shards: list[Shard]  # The largest first, so that workers finish together.
    exported: list[int]  # Symbols that a shard other than their owner may come to name.


def for_splicing(
    symbols: Symbols, grain: int, left: Iterable[int] = (), *, all_data: bool = False
) -> Layout:
    """Shards own only function bodies, except those `left`; all else stays in the parent.
    With `all_data`, a constant that holds plain data comes along however large it is."""
    movable = sorted(set(symbols.functions).difference(left))
    chunks = _chunks(symbols, [[function] for function in movable], grain)
    visible = _library_lookalikes(symbols)
    shards = [_shard(symbols, owned, visible, frozenset(), all_data=all_data) for owned in chunks]
    return Layout(sorted(shards, key=lambda shard: -shard.size), [])


def for_code(symbols: Symbols, grain: int) -> Layout:
    """Every definition gets exactly one owner, as each shard becomes an object file."""
    owned = [s for s in symbols.having(DEFINED) if symbols.names[s] not in _USED_LISTS]
    bound = _bound_by_asm(symbols, owned)
    once = [s for s in owned if symbols.names[s].startswith("llvm.") or s in bound]
    groups = _groups(symbols, owned, once)
    remainder = next((group for group in groups if once and once[0] in group), [])

    visible = _library_lookalikes(symbols)
    chunks = _chunks(symbols, [group for group in groups if group is not remainder], grain)
    shards = [_shard(symbols, chunk, visible, bound) for chunk in chunks]
    named = sorted({*visible, *symbols.named_by_asm})
    shards.append(_shard(symbols, remainder, named, bound, remainder=True))

    exported = {symbol for shard in shards for symbol in _foreign(symbols, shard)}
    return Layout(sorted(shards, key=lambda shard: -shard.size), sorted(exported))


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


def _groups(symbols: Symbols, owned: list[int], together: list[int]) -> list[list[int]]:
    """The sets of symbols that no boundary may divide, in the module's order."""
    sets: UnionFind[int] = UnionFind()
    sets.union(*together)
    for ties in symbols.ties.values():
        for tie in ties:
            sets.union(*(symbol for symbol in tie if symbols.flags[symbol] & DEFINED))
    # Local data with one user goes with it, and so stays local.
    users: dict[int, list[int]] = defaultdict(list)
    for user in owned:
        for symbol in symbols.refs[user]:
            if symbol != user:
                users[symbol].append(user)
    for symbol in symbols.having(VARIABLE | LOCAL):
        if len(users[symbol]) == 1:
            sets.union(users[symbol][0], symbol)

    groups: dict[int, list[int]] = defaultdict(list)
    for symbol in owned:
        groups[sets[symbol]].append(symbol)
    return list(groups.values())


def _chunks(symbols: Symbols, groups: list[list[int]], grain: int) -> list[list[int]]:
    chunks: list[list[int]] = [[]]
    for group in groups:
        chunks[-1] += group
        name = symbols.stable_names[group[0]].encode(errors="surrogateescape")
        draw = int.from_bytes(hashlib.blake2b(name, digest_size=8).digest())
        if draw % grain < _size(symbols, group):
            chunks.append([])
    return [sorted(chunk) for chunk in chunks if chunk]


def _size(symbols: Symbols, members: Iterable[int]) -> int:
    flags, sizes = symbols.flags, symbols.sizes
    total = sum(
        sizes[s] * (_ELEMENTS_PER_INSTRUCTION if flags[s] & FUNCTION else 1) for s in members
    )
    return max(1, total // _ELEMENTS_PER_INSTRUCTION)


def _library_lookalikes(symbols: Symbols) -> list[int]:
    """A pass that adds a call to `puts` must see it if the module has a `puts` of its own."""
    return [
        symbol
        for symbol in symbols.having(LIBRARY_NAME)
        if symbols.flags[symbol] & (DEFINED | VARIABLE)
    ]


def _shard(
    symbols: Symbols,
    owned: list[int],
    visible: list[int],
    unreadable: frozenset[int],
    *,
    remainder: bool = False,
    all_data: bool = False,
) -> Shard:
    seen = set(owned)
    readable: list[int] = []
    frontier = [symbol for symbol in owned if symbols.flags[symbol] & FUNCTION]
    for _ in range(_READABLE_DEPTH):
        named = {symbol for user in frontier for symbol in symbols.refs[user]}
        # A function can fold its way through the shard's own constants as well.
        frontier = [s for s in sorted(named) if symbols.flags[s] & READABLE]
        added = [
            symbol
            for symbol in frontier
            if symbol not in seen
            and symbol not in unreadable
            and (symbols.sizes[symbol] <= _READABLE_SIZE or (all_data and not symbols.refs[symbol]))
            and not symbols.flags[symbol] & BLOCK_ADDRESS
        ]
        readable += added
        seen.update(added)
        frontier = [symbol for symbol in frontier if symbol in seen]
    return Shard(owned, readable, visible, _size(symbols, owned), remainder)


def _foreign(symbols: Symbols, shard: Shard) -> set[int]:
    """The definitions of other shards that passes could make this one refer to."""
    named = {*shard.visible}
    for user in (*shard.owned, *shard.readable):
        named.update(symbols.refs[user])
    aliases = [symbol for symbol in named if not symbols.flags[symbol] & (FUNCTION | VARIABLE)]
    for alias in aliases:
        targets = set(symbols.refs[alias]) - named
        named |= targets
        aliases += (s for s in targets if not symbols.flags[s] & (FUNCTION | VARIABLE))
    return {symbol for symbol in named.difference(shard.owned) if symbols.flags[symbol] & DEFINED}
