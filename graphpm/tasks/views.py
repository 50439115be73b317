"""The tasks that cut each region's view of the program from the merged summaries.

They run where those summaries are in memory, while earlier regions compile. regions/view.h says
what a view is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from graphpm.llvm import _native
from graphpm.observe.log import Log, TaskResult
from graphpm.plan.parts.region_inputs import SharedRoles, ViewContents
from graphpm.tasks.context import TaskContext


@dataclass
class MergedSummaries:
    """What a worker keeps from the merge of the summaries until the last view is cut."""

    module: _native.IRModule
    names: Sequence[str]  # Of its symbols, in the regions.
    views: _native.Views | None = None


class View(NamedTuple):
    bitcode: bytes

    @property
    def nbytes(self) -> int:
        return len(self.bitcode)


def begin(context: TaskContext, roles: SharedRoles) -> TaskResult[None]:
    merged, log = _open(context)
    with log.span("describe", "split"):
        merged.views = _native.Views(merged.module, merged.names, *roles)
    return log.done(None)


def extract(context: TaskContext, batch: Sequence[ViewContents]) -> TaskResult[list[View]]:
    merged, log = _open(context)
    assert merged.views
    with log.span("extract", "split"):
        views = [View(merged.views.extract(*contents)) for contents in batch]
    return log.done(views)


def release(context: TaskContext) -> TaskResult["_native._JoinPlan"]:
    """Works out the plan for the join, and frees the summaries."""
    merged, log = _open(context)
    assert merged.views
    with log.span("describe", "split"):
        plan = merged.views.join_plan()
    context.free(log)
    return log.done(plan)


def _open(context: TaskContext) -> tuple[MergedSummaries, Log]:
    kept, log = context.open()
    return cast(MergedSummaries, kept), log
