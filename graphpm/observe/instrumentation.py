"""The public interface for watching passes and analyses, and for vetoing optional passes."""

from typing import Any

from graphpm.frozen import frozen


@frozen
class Event:
    name: str
    """Of the pass or the analysis, as in a pipeline."""
    scope: str
    """ "module", "cgscc", "function" or "loop"."""
    module: str
    functions: tuple[str, ...]
    """The names of the unit's functions. Empty for a module."""
    unit: Any = None
    """What a pass of this scope would be given: read-only, and good until the method returns.
    None for an analysis, and after a pass that has deleted its unit."""


class Instrumentation:
    """Override any of these. All but `finish` run on the workers, and may call `graphpm.emit`."""

    def should_run(self, event: Event) -> bool:
        """Is asked before each optional pass."""
        return True

    def before_pass(self, event: Event) -> None:
        pass

    def after_pass(self, event: Event, changed: bool) -> None:
        pass

    def skipped(self, event: Event, reason: str) -> None:
        """`reason` is "optnone", "vetoed", "opt-bisect" or "opt-disable"."""

    def analysis_computed(self, event: Event) -> None:
        pass

    def analysis_invalidated(self, event: Event) -> None:
        pass

    def finish(self, records: list[Any]) -> None:
        """Runs once, in the calling process, with all that was emitted, in a fixed order."""


def overridden(instrumentation: Instrumentation | None) -> frozenset[str]:
    names = (name for name in vars(Instrumentation) if name[0] != "_" and instrumentation)
    kind = type(instrumentation)
    return frozenset(n for n in names if getattr(kind, n) is not getattr(Instrumentation, n))
