"""What the planner is given, and what it returns. All are frozen values."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import field, replace
from typing import TYPE_CHECKING, Any

from graphpm.frozen import frozen
from graphpm.plan.scheduling.built_in import parallel
from graphpm.plan.scheduling.interface import Schedule, Shard
from graphpm.plan.task import Task
from graphpm.summary.liveness import Uses
from graphpm.summary.module import ModuleSummary

if TYPE_CHECKING:
    from graphpm.summary.program import Program

# The engine always has these values, and the module's inputs.
JOB, HOOKS, RECORDS = "job", "hooks", "records"
INPUT = "input"

Order = Callable[[Shard], Any]
"""A sort key: of the shards that can start, the lowest goes first."""

CHECKPOINT = Task("checkpoint")
"""Copies the module before a split, so that the split can be done over."""


@frozen
class Merge:
    """The inputs of a link, and how they are to become one program."""

    arguments: tuple[Any, ...]  # The linker's resolutions and settings, which plans only hand on.
    sizes: tuple[int, ...]  # Of the inputs, in bytes.
    thin: tuple[int, ...] = ()  # Those that were compiled for ThinLTO.
    choice: str = "whole"  # Or "regions", or "auto".
    why: str = ""  # For the trace.
    # "executable", "library" or "relocatable". Empty if the inputs are known to fit together.
    linked_as: str = ""
    digests: tuple[str, ...] = ()  # Of the inputs, if there is a cache.
    summarized: frozenset[int] = frozenset()  # Those whose summaries the cache is likely to have.
    unsplit: bool = False  # lld has failed to link the code that a split has made.

    @staticmethod
    def key(number: int) -> str:
        return f"{INPUT} {number}"


@frozen
class Goal:
    """What is to become of one module. It does not change from plan to plan."""

    name: str
    merge: Merge | None = None  # Otherwise it is read from one input.
    makes_code: bool = False
    schedule: Schedule = parallel
    grain: int | None = None
    order: Order | None = None
    repeatable: bool = True  # No pass has side effects, so all could be done over.
    unsplit: str = ""  # Why nothing may be split, if so.
    inlines_whole: str = ""  # Why no stage with an inliner may be.
    one_object: str = ""  # Why code generation may not be.
    real_names: bool = False  # Code generation looks functions up by name.
    unusual_dwarf: bool = False  # Options ask for debug info that the join does not merge.
    checked_after: frozenset[str] = frozenset()  # --audit needs the module whole after these.
    compares: bool = False  # --audit wants the code compared with that of an unsplit build,
    incomparable: str = ""  # and this is why it cannot be, if so.


@frozen
class CodeSummary:
    """Of a shard that has been compiled."""

    number: int
    uses: Uses | None = None  # Only if its passes were to drop dead code.
    failure: str = ""


@frozen
class Failure:
    """Shards have failed at something that the whole module might not."""

    reason: str
    is_limit: bool = True  # Users can know of it beforehand, so it refuses `--merge regions`.


@frozen
class State:
    """How far a module has come."""

    module: ModuleSummary | None = None  # None until it is loaded.
    values: frozenset[str] = frozenset()
    """The keys of the results that later plans need. All others are freed once they are read."""
    compiles: tuple[Task, ...] = ()  # While its shards wait to be joined.
    codes: Mapping[int, CodeSummary] = field(default_factory=dict)
    join_inputs: tuple[str, ...] = ()
    dead: tuple[str, ...] | None = None  # What shards kept only for each other, once that is known.
    was_split: bool = False
    summaries: tuple[tuple[str, int], ...] = ()
    """For each input, the key of the list that has its summary, and its place in that."""
    program: "Program | None" = None  # Between the summaries and the regions.
    in_regions: bool = False
    whole: str = ""  # Why it has given up on regions.
    failure: str = ""
    unsplit: str = ""  # Why it is being built again, unsplit.
    output: str = ""  # The key of its output.
    audited: str = ""  # The key of the output that is being compared with an unsplit build.

    def told(self, summaries: Iterable[object]) -> "State":
        """After tasks that have returned these."""
        changes: dict[str, Any] = {"codes": dict(self.codes)}
        for summary in filter(None, summaries):
            match summary:
                case ModuleSummary():
                    changes["module"] = summary
                case CodeSummary():
                    changes["codes"][summary.number] = summary
                case Failure():
                    changes["failure"] = summary.reason
                case _:
                    changes["program"] = summary
        return replace(self, **changes)


@frozen
class Plan:
    tasks: tuple[Task, ...]
    """Each comes after those that it waits for. What they print is shown in this order."""
    then: State
    """Once they have run, and before their summaries are added."""
    marks: bool = False
    """A later plan may go back to the point just before this one."""
    undoes: bool = False
    """It goes back to the last such point, or to the start. What was printed since is dropped."""
