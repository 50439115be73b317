"""Inlines more than LLVM would inside loops, and less outside of them.

graphpm opt -O2 -load-pass-plugin=inlining_policy.py program.bc -o out.bc
"""

from collections import Counter

import graphpm as gp


@gp.inlining_policy
def favour_loops(site: gp.CallSite, *, small: int = 10, largest: int = 2000) -> bool | None:
    """Spends code size where calls are repeated."""
    if site.callee_size <= small or site.cost < 0:  # As for the last call to a static function.
        return None
    depth = site.loop_depth
    wanted = site.cost < 2 * depth * site.threshold and site.caller_size < largest
    if wanted != site.advised:
        gp.emit("more" if wanted else "fewer")
    return wanted


@favour_loops.finalizer
def _(module: gp.ir.Module, records: list[str]) -> None:
    counts = Counter(records)
    print(f"against LLVM's advice: {counts['more']} inlined, {counts['fewer']} not")
