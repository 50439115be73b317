"""Makes shards of a schedule's groups: what each owns, and what context it is given."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from graphpm.llvm._native import (
    BLOCK_ADDRESS,
    DEFINED,
    FUNCTION,
    LIBRARY_NAME,
    READABLE,
    VARIABLE,
)
from graphpm.schedulers.reach import reached
from graphpm.schedulers.schedule import by_content
from graphpm.schedulers.summary import key_of
from graphpm.schedulers.symbols import Symbols
from graphpm.schedulers.units import Units

# A shard is given the initializers of the constants that it names, and of those that they name,
# so that passes can fold loads. These limits keep a program's big tables out of every shard.
_READABLE_SIZE = 1024
_READABLE_DEPTH = 3


@dataclass(frozen=True)
class Walk:
    """How a shard of a CGSCC stage stands to the others."""

    inputs: tuple[int, ...]  # The shards whose results it is given.
    private: tuple[int, ...] = ()  # The functions of which it has every use.
    phase: str = "all"  # Or, of a giant SCC: "inline", "simplify" or "conclude".
    share: tuple[int, int] = (0, 1)  # Which of how many "simplify" shards it is.


@dataclass(frozen=True)
class Part:
    owned: list[int]
    readable: list[int]
    visible: list[int]
    size: int
    remainder: bool = False
    walk: Walk | None = None


@dataclass(frozen=True)
class Layout:
    shards: list[Part]  # In the order of splicing or linking.
    exported: list[int] = field(default_factory=list)
    """Symbols that a shard other than their owner may come to name."""
    sweep: list[int] = field(default_factory=list)
    """Functions that the inliner would have erased, had it seen their last use go."""


def for_splicing(
    symbols: Symbols, groups: Iterable[list[int]], *, all_data: bool = False
) -> Layout:
    """Shards own only function bodies, and all else stays in the parent. With `all_data`, a
    constant that holds plain data comes along however large it is."""
    visible = _library_lookalikes(symbols)
    return Layout([_shard(symbols, g, visible, frozenset(), all_data=all_data) for g in groups])


def for_code(units: Units, groups: Sequence[list[int]], grain: int) -> Layout:
    """Data that no function is tied to gets shards of its own."""
    symbols = units.symbols
    weighed = ((g, symbols.size(g), key_of(symbols.stable_names[g[0]])) for g in units.data)
    visible = _library_lookalikes(symbols)
    chunks = [*groups, *map(sorted, by_content(weighed, grain))]
    shards = [_shard(symbols, chunk, visible, units.bound) for chunk in chunks]
    named = sorted({*visible, *symbols.named_by_asm})
    shards.append(_shard(symbols, units.remainder, named, units.bound, remainder=True))
    return Layout(shards, sorted({s for shard in shards for s in _foreign(symbols, shard)}))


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
) -> Part:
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
    return Part(owned, readable, visible, symbols.size(owned), remainder)


def _foreign(symbols: Symbols, shard: Part) -> set[int]:
    """The definitions of other shards that passes could make this one refer to."""
    named = {*shard.visible}
    for user in (*shard.owned, *shard.readable):
        named.update(symbols.refs[user])
    aliases = {symbol for symbol in named if _is_alias(symbols, symbol)}
    named |= reached(aliases, lambda s: symbols.refs[s] if _is_alias(symbols, s) else ())
    return {symbol for symbol in named.difference(shard.owned) if symbols.flags[symbol] & DEFINED}


def _is_alias(symbols: Symbols, symbol: int) -> bool:
    return not symbols.flags[symbol] & (FUNCTION | VARIABLE)
