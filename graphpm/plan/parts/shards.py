"""Makes shards of a schedule's groups: what each owns, and what context it is given."""

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

from graphpm.plan.parts.layout import Layout, Part, Roles
from graphpm.plan.scheduling.built_in import by_content
from graphpm.plan.scheduling.units import Units
from graphpm.summary.flags import BLOCK_ADDRESS, DEFINED, FUNCTION, LIBRARY_NAME, READABLE
from graphpm.summary.reach import reached
from graphpm.summary.symbols import Symbols, key_of

# A shard is given the initializers of the constants that it names, and of those that they name,
# so that passes can fold loads. Constants lead to one another, so the chain must end somewhere.
# Past this depth, or past a large table, it goes on for only a little. Sizes are in elements.
_READABLE_SIZE = 1024
_READABLE_DEPTH = 3
_LITTLE = 1024
# A constant is not given at all if its copies in all the shards would add up to more than this.
_MOST_COPIED = 1 << 20


def for_splicing(
    symbols: Symbols, groups: Sequence[list[int]], *, all_data: bool = False
) -> list[Part]:
    """Shards own only function bodies, and all else stays in the module. With `all_data`, a
    constant that holds plain data is imported however many copies that makes."""
    visible = symbols.having(LIBRARY_NAME)
    withheld = {s for s in _too_costly(symbols, groups) if symbols.refs[s] or not all_data}
    return [_shard(symbols, group, visible, withheld) for group in groups]


def for_code(units: Units, groups: Sequence[list[int]], grain: int, roles: Roles) -> Layout:
    """Data that no function is tied to gets shards of its own. The remainder is the last."""
    symbols = units.symbols
    weighed = ((g, symbols.size(g), key_of(symbols.stable_names[g[0]])) for g in units.data)
    visible = symbols.having(LIBRARY_NAME)
    withheld = {*_too_costly(symbols, groups), *symbols.assembly.users}
    chunks = [*groups, *map(sorted, by_content(weighed, grain))]
    shards = [_shard(symbols, chunk, visible, withheld) for chunk in chunks]
    declared = (symbol for symbol in symbols.assembly.named if not symbols.flags[symbol] & DEFINED)
    last = _shard(symbols, units.remainder, sorted({*visible, *declared}), withheld)
    shards.append(replace(last, is_remainder=True))
    exported = sorted({s for shard in shards for s in _foreign(symbols, shard)})
    spread = units.in_spread_sections
    return Layout(shards, replace(roles, exported=exported, in_spread_sections=spread))


def _too_costly(symbols: Symbols, groups: Sequence[list[int]]) -> list[int]:
    """The large constants that too many of the groups name for each to import them."""
    large = {s for s in symbols.having(READABLE) if symbols.sizes[s] > _READABLE_SIZE}
    copies = Counter(
        symbol
        for group in (groups if large else ())
        for symbol in large.intersection(s for user in group for s in symbols.refs[user])
    )
    return [s for s, count in copies.items() if (count - 1) * symbols.sizes[s] > _MOST_COPIED]


def _shard(symbols: Symbols, owned: list[int], visible: list[int], withheld: Set[int]) -> Part:
    flags, sizes = symbols.flags, symbols.sizes
    seen: set[int] = set()

    def named_by(users: Iterable[int]) -> list[int]:
        named = {symbol for user in users for symbol in symbols.refs[user]} - seen
        return [
            s
            for s in named
            if flags[s] & (READABLE | BLOCK_ADDRESS) == READABLE and s not in withheld
        ]

    # A function can fold its way through the shard's own constants as well.
    near = named_by(symbol for symbol in owned if flags[symbol] & FUNCTION)
    for _ in range(_READABLE_DEPTH - 1):
        seen.update(near)
        small = (s for s in near if sizes[s] <= _READABLE_SIZE)
        near = [s for s in named_by(small) if sizes[s] <= _READABLE_SIZE]
    seen.update(near)
    # Such as along a linked list, which a loop may be unrolled over.
    far, room = sorted(seen), _LITTLE
    while far := sorted(s for s in named_by(far) if symbols.refs[s] and sizes[s] <= room)[:room]:
        seen.update(far)
        room -= sum(sizes[s] for s in far)
    return Part(owned, sorted(seen.difference(owned)), visible, symbols.size(owned))


def _foreign(symbols: Symbols, shard: Part) -> set[int]:
    """The definitions of other shards that passes could make this one refer to."""
    named = {*shard.visible}
    for user in (*shard.owned, *shard.imported):
        named.update(symbols.refs[user])
    aliases = {symbol for symbol in named if symbols.is_alias(symbol)}
    named |= reached(aliases, lambda s: symbols.refs[s] if symbols.is_alias(s) else ())
    return {symbol for symbol in named.difference(shard.owned) if symbols.flags[symbol] & DEFINED}
