"""The graph's analyses of scope `program`, as a link by regions finds them on its summaries.

| analysis | stands in for | found by |
| --- | --- | --- |
| symbol-liveness | globaldce | that pass, on the merged skeletons; for shards, `liveness.py` |
| read-only-variables | globalopt | the flag ONLY_LOADED, from the loads and stores in the stubs |
| inferred-attributes | function-attrs | `findings` here, and native/summary/inference.h |
| parameter-ranges | ipsccp | native/summary/arguments.h |
| promoted-arguments | argpromotion | each region for itself: native/parts/promotion.h |
"""

from collections import defaultdict
from typing import NamedTuple

from graphpm.passes.facts import PROGRAM_ANALYSES
from graphpm.summary import flags as bits
from graphpm.summary.reach import reached
from graphpm.summary.symbols import Symbols


class Anticipated(NamedTuple):
    """Which of them the pipeline requires. No other may be used: lld's -O1 leaves a variable
    writable though no IR writes to it, and programs rely on that."""

    liveness: bool
    read_only_variables: bool
    inferred_attributes: bool
    parameter_ranges: bool = False
    promoted_arguments: bool = False

    @property
    def names(self) -> list[str]:
        """As in the graph."""
        return [name for name, on in zip(PROGRAM_ANALYSES.values(), self, strict=True) if on]


def findings(symbols: Symbols) -> dict[int, int]:
    """By symbol, the flags that hold of it though its input could not know: that a variable is
    never written to, or that a function never throws, writes or reads, whatever it calls."""
    flags, callers = symbols.flags, defaultdict(list)
    for user in symbols.having(0, without=bits.VARIABLE):
        aliases = (s for s in symbols.refs[user] if not flags[s] & (bits.VARIABLE | bits.FUNCTION))
        for callee in (*symbols.calls[user], *aliases):
            callers[callee].append(user)
    found = dict.fromkeys(symbols.having(bits.ONLY_LOADED), bits.ONLY_LOADED)

    def without(effect: int, ruled_out: int) -> set[int]:
        open_ = set(symbols.having(0, without=bits.VARIABLE | ruled_out))
        starts = (function for function in open_ if flags[function] & effect)
        return open_ - reached(starts, lambda callee: open_.intersection(callers.get(callee, ())))

    for function in without(bits.THROWS, bits.NEVER_THROWS):
        found[function] = bits.NEVER_THROWS
    for function in without(bits.WRITES, bits.NEVER_WRITES):
        found[function] = found.get(function, 0) | bits.NEVER_WRITES
    for function in without(bits.READS, bits.NEVER_READS):  # What writes counts as reading.
        found[function] = found.get(function, 0) | bits.NEVER_WRITES | bits.NEVER_READS
    return found
