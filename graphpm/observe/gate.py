"""Numbers the optional passes, and decides which of them run.

LLVM's own gate skips a whole wrapper, with the required passes in it, and forgets the limit when
passes are disabled. This one gives the same numbers, and does neither.
"""

from graphpm.observe.debug import Debug
from graphpm.observe.observation import Observed
from graphpm.passes import facts

_STRUCTURAL = (
    *("PassManager", "PassAdaptor", "AnalysisManagerProxy", "DevirtSCCRepeatedPass"),
    *("ModuleInlinerWrapperPass", "VerifierPass", "PrintModulePass"),
)


def is_structural(name: str) -> bool:
    """Whether `opt` leaves it out of its numbers and dumps."""
    return name.partition("<")[0].endswith(_STRUCTURAL)


class Gate:
    def __init__(self, debug: Debug, seen: Observed) -> None:
        self.limit = debug.limit
        self._intervals, self._verbose = debug.intervals, debug.lists_numbers
        self._disabled = {name.lower() for name in debug.listed("opt-disable")}
        self.seen = seen

    def __bool__(self) -> bool:
        return bool(self._intervals or self._disabled)

    @property
    def room(self) -> int | None:
        """How many more optional passes the limit lets run."""
        return None if self.limit is None else max(0, self.limit - self.seen.count)

    def refusal(self, name: str, unit: str, alias: str = "", *, needed: bool = False) -> str:
        """Why the next optional pass is not to run, or empty."""
        reason = ""
        if self._intervals:
            self.seen.count = number = self.seen.count + 1
            if not all(any(a <= number <= b for a, b in one) for one in self._intervals):
                reason = "opt-bisect"
        past_limit = self.limit is not None and self.seen.count > self.limit
        if named := self._disabled & {name.lower(), alias.lower()}:
            self.seen.names |= named
            reason = reason or "opt-disable"
        if needed or (name in facts.LOOP_FORM and not past_limit):
            reason = ""
        if self._verbose:
            verdict = "NOT running" if reason else "running"
            self.seen.text.append(f"BISECT: {verdict} pass ({self.seen.count}) {name} on {unit}\n")
        return reason
