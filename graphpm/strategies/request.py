"""What a strategy starts from."""

from collections.abc import Callable, Sequence, Set
from typing import TYPE_CHECKING, NamedTuple

from graphpm.graph.stages import PipelineStage
from graphpm.llvm.source import Source
from graphpm.plan.goal import Goal
from graphpm.plan.task import INPUT, given
from graphpm.python_passes.records import Record
from graphpm.serialization.envelope import Envelope
from graphpm.tasks.job import Job
from graphpm.tasks.load.merge import Resolved

if TYPE_CHECKING:
    from graphpm.tasks.python.hooks import ModuleHooks


class LinkInputs(NamedTuple):
    envelopes: Sequence[Envelope]
    resolved: Resolved
    thin: Sequence[int] = ()  # The places of those that were compiled for ThinLTO.
    digests: Sequence[str] = ()  # If there is a cache.
    tags: Sequence[int] = ()
    """What marks each one's definitions in its skeleton. With a cache, that outlasts edits and
    moves within the link. By default it is its place."""
    summarized: Set[int] = frozenset()  # Those whose summaries the cache is likely to have.

    @property
    def sizes(self) -> list[int]:
        return [one.nbytes for one in self.envelopes]

    def for_tasks(self) -> list[Envelope]:
        return [given(f"{INPUT} {place}", one) for place, one in enumerate(self.envelopes)]


class Request(NamedTuple):
    goal: Goal
    source: Source | LinkInputs
    job: Job  # A `Ref`, which only tasks can read.
    stages: Callable[[str], Sequence[PipelineStage]]  # Those of the pipeline's graph, for a triple.
    hooks: "ModuleHooks"
    records: Sequence[Record]  # What Python passes have emitted so far. The engine adds to it.

    def unsplit(self, why: str) -> "Request":
        return self._replace(goal=self.goal._replace(unsplit=why))

    def merged_whole(self, why: str) -> "Request":
        merge = self.goal.merge._replace(choice="whole", why=why)
        return self._replace(goal=self.goal._replace(merge=merge))
