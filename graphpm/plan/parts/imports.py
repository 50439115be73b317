"""Chooses the copies that a region gets of other regions' functions and constants.

A copy lets passes inline the function, or fold loads from the constant. It is never emitted.
"""

from collections.abc import Iterable, Set

from graphpm.summary import flags as bits
from graphpm.summary.symbols import Symbols

# The largest callees to import, in instructions: a region's own, then theirs, and so on.
_SIZES = (100, 100, 70, 50)
_CONSTANT_SIZE = 65  # In elements, or about a kilobyte.
_CONSTANT_DEPTH = 3
LARGEST = max(_SIZES), _CONSTANT_SIZE


def is_in_excerpt(symbols: Symbols, imported: int) -> bool:
    """See regions/excerpt.h. The others must be imported whatever their size."""
    is_function = symbols.flags[imported] & bits.FUNCTION
    return symbols.sizes[imported] <= (max(_SIZES) if is_function else _CONSTANT_SIZE)


class Importer:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        assembly = symbols.assembly
        # Their assembly works only in their own object file.
        self._fixed = {*assembly.users, *(symbol for tie in assembly.ties for symbol in tie)}
        self._fixed &= {*assembly.users, *assembly.of_functions}
        self._fixed |= assembly.unrepeatable
        # The inliner takes in a function's only call first, and then finds its caller too large.
        self._weights = weights = list(symbols.sizes)
        absorbed = set(symbols.having(bits.CALLED_ONCE | bits.INLINABLE))
        for caller in symbols.callees_first:
            for callee in absorbed.intersection(symbols.calls[caller]) - {caller}:
                weights[caller] += weights[callee]
        plain = symbols.having(bits.READABLE, without=bits.BLOCK_ADDRESS)
        self._constants = {s for s in plain if symbols.sizes[s] <= _CONSTANT_SIZE} - self._fixed

    def of(self, owned: Set[int]) -> set[int]:
        symbols, found = self._symbols, set[int]()
        callers: Iterable[int] = owned
        for depth in range(len(symbols.names)):
            limit = _SIZES[depth] if depth < len(_SIZES) else 0
            called = {f for caller in callers for f in symbols.calls[caller]} - owned - found
            if not (callers := [f for f in called if self._is_worth_inlining(f, limit)]):
                break
            found.update(callers)
        users: Iterable[int] = (*owned, *found)
        for _ in range(_CONSTANT_DEPTH):
            found.update(users := (symbols.named_by(users) & self._constants) - owned - found)
        return found

    def _is_worth_inlining(self, function: int, limit: int) -> bool:
        flags = self._symbols.flags[function]
        wanted = flags & (bits.ALWAYS_INLINE | bits.IMPORT_ONLY) or self._weights[function] <= limit
        return bool(wanted and flags & bits.INLINABLE) and function not in self._fixed
