"""The public interface for watching passes and analyses, and for vetoing optional passes."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Event:
    """What an `Instrumentation` is told about one run of a pass or an analysis."""

    name: str
    """The name of the pass or the analysis, as it is written in a pipeline."""
    scope: str
    """What it runs on: `"module"`, `"cgscc"`, `"function"` or `"loop"`."""
    module: str
    """The name of the module."""
    functions: tuple[str, ...]
    """The names of the functions that it runs on. It is empty at module scope."""
    unit: Any = None
    """The IR that a pass of this scope would be given. It is read-only, and valid until the method
    returns. It is `None` for an analysis, and after a pass that has deleted its unit."""


class Instrumentation:
    """The base class for watching passes and analyses, and for skipping optional passes.

    Override any of the methods, and give an instance as `instrumentation=`. All but `finish` run on
    the workers, perhaps on copies of the object, so they hand results back with `graphpm.emit`.
    """

    def should_run(self, event: Event) -> bool:
        """Is asked before each optional pass. Returning `False` skips the pass."""
        return True

    def before_pass(self, event: Event) -> None:
        """Is called before each pass runs."""

    def after_pass(self, event: Event, changed: bool) -> None:
        """Is called after each pass, with whether that pass has changed the IR."""

    def skipped(self, event: Event, reason: str) -> None:
        """Is called in place of those two for a pass that is skipped. `reason` is `"optnone"`,
        `"vetoed"`, `"opt-bisect"` or `"opt-disable"`."""

    def analysis_computed(self, event: Event) -> None:
        """Is called when an analysis is computed, and not when its cached result is used."""

    def analysis_invalidated(self, event: Event) -> None:
        """Is called when the cached result of an analysis is dropped."""

    def finish(self, records: list[Any]) -> None:
        """Runs once at the end, in the calling process. It gets all that the other methods have
        emitted, in a fixed order."""


def overridden(instrumentation: Instrumentation | None) -> frozenset[str]:
    names = (name for name in vars(Instrumentation) if name[0] != "_" and instrumentation)
    kind = type(instrumentation)
    return frozenset(n for n in names if getattr(kind, n) is not getattr(Instrumentation, n))
