"""Chooses what a region imports: other regions' functions and constants, whose definitions it gets
so that passes can inline them, or fold loads from them. An import is never emitted.

The same limits decide, as an input is summarized, what goes into its excerpt.
"""

from collections.abc import Iterable, Iterator, Set
from itertools import count

from graphpm.summary import flags as bits
from graphpm.summary.profile import Profile
from graphpm.summary.program import SideTable
from graphpm.summary.symbols import Symbols

# The largest callees to import, in instructions: a region's own, then theirs, and so on.
_SIZES = (100, 100, 70, 50)
_CALLING_ARGUMENT = 2  # One that calls its argument may be this many times as large.
# Up to this size, LLVM's bonus for a local's last call outweighs any cost.
_SURE_AS_LAST_CALL = 600
_CONSTANT_SIZE = 65  # In elements, or about a kilobyte.
_CONSTANT_DEPTH = 3
NOT_INLINABLE = (
    bits.INTERPOSABLE | bits.NAKED | bits.COROUTINE | bits.NO_INLINE | bits.BLOCK_ADDRESS
)
# Of a variable and of a function. A named section's strings must stay known to the plan.
_IMPORTED_ANYWAY = bits.IMPORT_ONLY | bits.NAMED_SECTION, bits.IMPORT_ONLY | bits.ALWAYS_INLINE

# With a profile, the inliner takes a callee at a cold call only if that makes the code no larger.
# At a hot call it weighs the cycles saved against the callee's instructions that ever run, so the
# limit grows with the count. These are what it usually allows at the least hot count, and at most.
_COLD_SIZE = 25
_USUAL_HOT_SIZE, _GREATEST_HOT_SIZE = 50, 400
# A function that was called this often is in its input's excerpt, whatever its size.
_OFTEN = 10_000


def fits_excerpt(flags: int, size: int, entry_count: int) -> bool:
    """Whether a definition is one for its input's excerpt: see native/summary/excerpt.h."""
    if flags & bits.FUNCTION:
        return size <= _SIZES[0] * _allowance(flags) or entry_count >= _OFTEN
    return size <= _CONSTANT_SIZE


def _allowance(flags: int) -> int:
    return _CALLING_ARGUMENT if flags & bits.CALLS_ARGUMENT else 1


def of_input(table: SideTable) -> tuple[list[int], list[int]]:
    """The rows of an input's definitions that no region will import, and those for its excerpt.
    Some are in neither list, as they may be imported whatever their size."""
    never, excerpt = [], []
    for row, (flags, size) in enumerate(zip(table.flags, table.sizes, strict=True)):
        if not flags & (bits.FUNCTION | bits.VARIABLE):
            continue
        if fits_excerpt(flags, size, table.entry_counts.get(row, 0)):
            if not flags & (bits.BLOCK_ADDRESS | bits.NO_INLINE):
                excerpt.append(row)
        elif not (flags & _IMPORTED_ANYWAY[bool(flags & bits.FUNCTION)] or row in table.profiles):
            never.append(row)
    return never, excerpt


class ImportChooser:
    def __init__(self, symbols: Symbols, profile: Profile | None = None) -> None:
        self._symbols, self._profile = symbols, profile
        assembly = symbols.assembly
        # These are never imported, as their assembly works only in their own object file.
        self._fixed = {*assembly.users, *(symbol for tie in assembly.ties for symbol in tie)}
        self._fixed &= {*assembly.users, *assembly.of_functions}
        self._fixed |= assembly.unrepeatable
        # The inliner takes in a function's only call first, and then finds its caller too large.
        self._weights = weights = list(symbols.sizes)
        self._warm_weights = dict(profile.warm_sizes) if profile else {}
        absorbed = set(symbols.having(bits.CALLED_ONCE, without=NOT_INLINABLE))
        for caller in symbols.callees_first:
            if profile and caller in symbols.entry_counts:
                self._weigh_by_profile(profile, caller, absorbed)
                continue
            for callee in absorbed.intersection(symbols.calls[caller]) - {caller}:
                weights[caller] += weights[callee]
        # For each function that can be imported, the least limit at which it is.
        importable = filter(self._can_import, symbols.having(bits.FUNCTION))
        self._limits = {f: self._least_limit(f) for f in importable}
        plain = symbols.having(bits.READABLE, without=bits.BLOCK_ADDRESS)
        self._constants = {s for s in plain if symbols.sizes[s] <= _CONSTANT_SIZE} - self._fixed
        self._calling_arguments = set(symbols.having(bits.CALLS_ARGUMENT))
        self._pointed_to = set(symbols.having(bits.FUNCTION | bits.DEFINED, bits.ONLY_CALLED))

    def _weigh_by_profile(self, profile: Profile, caller: int, absorbed: Set[int]) -> None:
        for callee, calls in profile.likely_calls(caller):
            is_last = callee in absorbed and calls > profile.cold
            if callee != caller and (
                is_last or self._pays(profile, callee, calls, _USUAL_HOT_SIZE)
            ):
                self._weights[caller] += self._weights[callee]
                self._warm_weights[caller] += self._warm_weights.get(callee, 0)

    def _pays(self, profile: Profile, callee: int, calls: int, at_least_hot: int) -> bool:
        """Whether a call is hot enough for the size of its callee."""
        if calls < profile.hot or callee not in self._warm_weights or not self._can_import(callee):
            return False
        return self._warm_weights[callee] * profile.hot <= at_least_hot * calls

    def of(self, owned: Set[int]) -> set[int]:
        """The imports of a region that owns these symbols."""
        found = set[int]()
        callers: Set[int] = owned
        for depth in count():
            limit = _SIZES[depth] if depth < len(_SIZES) else 0
            if not (callers := set(self._worth_inlining(callers, limit)) - owned - found):
                break
            found |= callers
        return found | self._constants_of({*owned, *found}, owned)

    def handed_on_by(self, callers: Iterable[int]) -> set[int]:
        """The functions that these may pass, by themselves or in a vtable, to one that calls its
        argument. The inliner looks at them too, and would take a declaration to cost nothing."""
        calls = self._symbols.calls
        handing = [f for f in callers if not self._calling_arguments.isdisjoint(calls[f])]
        return self._symbols.named_by((*handing, *self._constants_of(handing))) & self._pointed_to

    def private_copies(self, imported: Set[int]) -> set[int]:
        """The imports whose one call in the program is in another import. The inliner takes the
        only call of a local, so they are to be local here too, and stay so for their owner."""
        symbols, weights = self._symbols, self._weights
        called = {f for caller in imported for f in self._not_cold(caller) if f != caller}
        kinds = bits.CALLED_ONCE | bits.LIBRARY_NAME | bits.RUNTIME_NAME | bits.NAMED_SECTION
        once = (f for f in called & imported if symbols.flags[f] & kinds == bits.CALLED_ONCE)
        return {f for f in once if weights[f] <= _SURE_AS_LAST_CALL}

    def _not_cold(self, caller: int) -> Iterable[int]:
        """What it calls directly, other than at calls that a profile says are cold."""
        if not (profile := self._profile) or caller not in self._symbols.entry_counts:
            return self._symbols.calls[caller]
        return (callee for callee, calls in profile.calls.get(caller, ()) if calls > profile.cold)

    def _constants_of(self, users: Iterable[int], owned: Set[int] = frozenset()) -> set[int]:
        found = set[int]()
        for _ in range(_CONSTANT_DEPTH):
            found.update(users := (self._symbols.named_by(users) & self._constants) - owned - found)
        return found

    def _worth_inlining(self, callers: Set[int], limit: int) -> Iterator[int]:
        symbols, profile = self._symbols, self._profile
        counted = callers & symbols.entry_counts.keys() if profile else set()
        called = {f for caller in callers - counted for f in symbols.calls[caller]}
        cold = {f for caller in counted for f in symbols.calls[caller]}
        for caller in counted if profile else ():
            assert profile
            for callee, calls in profile.likely_calls(caller):
                if self._pays(profile, callee, calls, _GREATEST_HOT_SIZE):
                    yield callee
                elif calls > profile.cold:
                    called.add(callee)
        called |= self.handed_on_by(callers)
        limits, weights = self._limits, self._weights
        yield from [f for f in limits.keys() & called if limits[f] <= limit]
        only_cold, least = limits.keys() & (cold - called), min(limit, _COLD_SIZE)
        yield from [f for f in only_cold if not limits[f] or weights[f] <= least]

    def _least_limit(self, function: int) -> float:
        flags = self._symbols.flags[function]
        anyway = flags & (bits.ALWAYS_INLINE | bits.IMPORT_ONLY)
        return 0 if anyway else self._weights[function] / _allowance(flags)

    def _can_import(self, function: int) -> bool:
        return not self._symbols.flags[function] & NOT_INLINABLE and function not in self._fixed
