"""What a run is asked to observe, and what a task has seen. Both are data that can travel."""

from dataclasses import dataclass, field

from graphpm.observe.debug import Debug
from graphpm.observe.instrumentation import Instrumentation, overridden
from graphpm.python_passes.user_code import Portable


@dataclass(frozen=True)
class Observation:
    debug: Debug = field(default_factory=Debug)
    instrumentation: Portable | None = None
    detail: bool = False
    follow: frozenset[str] = frozenset()
    capture: bool = False  # Keep the IR around the last pass that the limit lets run.

    @property
    def vetoer(self) -> Instrumentation | None:
        """The instrumentation, if it has a say in what runs."""
        user: Instrumentation | None = getattr(self.instrumentation, "value", None)
        return user if "should_run" in overridden(user) else None

    @property
    def needs_every_pass(self) -> str:
        """What needs them all to really run, so that the cache cannot stand in for any."""
        if self.debug.values and not self.debug.only_limits:
            return self.debug.first_observing
        asked = {"--follow": self.follow, "instrumentation": self.instrumentation}
        return next((name for name in asked if asked[name]), "bisect" if self.capture else "")


@dataclass
class Capture:
    """One run of one pass, and the module or shard that it ran in."""

    name: str
    unit: str
    functions: list[str]
    scope: str  # Or "codegen".
    index: int  # In the pipeline. In code generation, its number counted from the start of that.
    before: str
    after: str = ""


@dataclass
class Observed:
    text: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # As YAML.
    records: list[bytes] = field(default_factory=list)
    names: set[str] = field(default_factory=set)  # Those asked for that have come up.
    count: int = 0  # Of the optional passes that have a number by now.
    capture: Capture | None = None
