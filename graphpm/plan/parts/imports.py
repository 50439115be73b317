"""Chooses what a region imports: other regions' functions and constants, whose definitions it gets
so that passes can inline them, or fold loads from them. An import is never emitted.

The same limits decide, as an input is summarized, what goes into its excerpt.
"""

from collections.abc import Iterable, Set

from graphpm.summary import flags as bits
from graphpm.summary.program import SideTable
from graphpm.summary.symbols import Symbols

# The largest callees to import, in instructions: a region's own, then theirs, and so on.
_SIZES = (100, 100, 70, 50)
_CONSTANT_SIZE = 65  # In elements, or about a kilobyte.
_CONSTANT_DEPTH = 3
_NOT_INLINABLE = (
    bits.INTERPOSABLE | bits.NAKED | bits.COROUTINE | bits.NO_INLINE | bits.BLOCK_ADDRESS
)
# Of a variable and of a function. A named section's strings must stay known to the plan.
_IMPORTED_ANYWAY = bits.IMPORT_ONLY | bits.NAMED_SECTION, bits.IMPORT_ONLY | bits.ALWAYS_INLINE


def is_small(flags: int, size: int) -> bool:
    """Whether a definition is small enough for its input's excerpt: see
    native/summary/excerpt.h."""
    return size <= (_SIZES[0] if flags & bits.FUNCTION else _CONSTANT_SIZE)


def of_input(table: SideTable) -> tuple[list[int], list[int]]:
    """The rows of an input's definitions that no region will import, and those for its excerpt.
    Some are in neither list, as they are imported whatever their size."""
    never, excerpt = [], []
    for row, (flags, size) in enumerate(zip(table.flags, table.sizes, strict=True)):
        if not flags & (bits.FUNCTION | bits.VARIABLE):
            continue
        if is_small(flags, size):
            if not flags & (bits.BLOCK_ADDRESS | bits.NO_INLINE):
                excerpt.append(row)
        elif not flags & _IMPORTED_ANYWAY[bool(flags & bits.FUNCTION)]:
            never.append(row)
    return never, excerpt


class ImportChooser:
    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        assembly = symbols.assembly
        # These are never imported, as their assembly works only in their own object file.
        self._fixed = {*assembly.users, *(symbol for tie in assembly.ties for symbol in tie)}
        self._fixed &= {*assembly.users, *assembly.of_functions}
        self._fixed |= assembly.unrepeatable
        # The inliner takes in a function's only call first, and then finds its caller too large.
        self._weights = weights = list(symbols.sizes)
        absorbed = set(symbols.having(bits.CALLED_ONCE, without=_NOT_INLINABLE))
        for caller in symbols.callees_first:
            for callee in absorbed.intersection(symbols.calls[caller]) - {caller}:
                weights[caller] += weights[callee]
        plain = symbols.having(bits.READABLE, without=bits.BLOCK_ADDRESS)
        self._constants = {s for s in plain if symbols.sizes[s] <= _CONSTANT_SIZE} - self._fixed

    def of(self, owned: Set[int]) -> set[int]:
        """The imports of a region that owns these symbols."""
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
        return bool(wanted) and not flags & _NOT_INLINABLE and function not in self._fixed
