"""The outermost strategy. A split must never fail a build that would work without it, so each one
is tried inside a way back. `--audit` takes the same way back, to compare the two results."""

from graphpm.errors import Error
from graphpm.plan.scheduling.interface import Whole
from graphpm.strategies import whole
from graphpm.strategies.protocol import Finished, Rewind, Saved, SplitFailed, Strategy, task
from graphpm.strategies.request import LinkInputs, Request
from graphpm.tasks.between_stages import report
from graphpm.tasks.whole import Output, restore, warn

AUDIT_COMPARES = "--audit compares"  # The reason for its second, unsplit build.


def build(request: Request) -> Strategy[Output]:
    if isinstance(request.source, LinkInputs) and request.goal.merge.choice != "whole":
        finished = yield from _by_regions_or_else_merged(request, request.source)
    else:
        finished = yield from _in_shards_or_else_unsplit(request)
    if request.goal.compares and finished.was_split:
        yield from _compare_with_unsplit(request, finished)
    if request.goal.has_reports:
        yield [
            task(report, site="caller")(
                request.hooks, request.job, tuple(request.records), finished.output
            )
        ]
    return finished.output


def _by_regions_or_else_merged(request: Request, inputs: LinkInputs) -> Strategy[Finished]:
    from graphpm.strategies import regions  # A small link does not wait for this.

    try:
        outcome = yield from regions.link(request, inputs)
        if not isinstance(outcome, Whole):
            return outcome
        request, repeated = request.merged_whole(_cause(outcome)), tuple[str, ...]()
    except SplitFailed as failure:
        why = f"it is done over, as in regions {_cause(failure.why)}"
        # Shards go through the same join, and could fail in the same way.
        request = request.merged_whole(why).unsplit("" if failure.shards_could else why)
        repeated = request.goal.with_effects
    yield Rewind()
    if repeated:
        yield [
            task(warn, site="caller")(
                f"pass '{repeated[0]}' may run a second time: {request.goal.merge.why}"
            )
        ]
    return (yield from _in_shards_or_else_unsplit(request))


def _in_shards_or_else_unsplit(request: Request) -> Strategy[Finished]:
    try:
        return (yield from whole.build(request, whole.load(request)))
    except SplitFailed as failure:
        why, saved = failure.why, failure.saved
    if not (loading := _load_again(request, saved)):
        raise Error(f"{request.goal.name}: {why.reason}")
    yield Rewind(saved.mark if saved else None)
    unsplit = request.unsplit(f"it is done over unsplit, as in shards {_cause(why)}")
    return (yield from whole.build(unsplit, loading))


def _compare_with_unsplit(request: Request, finished: Finished) -> Strategy[None]:
    from graphpm.tasks.audit import code

    request = request.merged_whole(AUDIT_COMPARES).unsplit(AUDIT_COMPARES)
    loading = _load_again(request, finished.saved)
    if not loading or request.goal.incomparable:
        reason = request.goal.incomparable or "a pass of yours would have to run twice"
        yield [task(code.cannot_compare, site="caller")(reason)]
        return
    mark = (yield []).start
    unsplit = yield from whole.build(request, loading, output="unsplit")
    yield Rewind(mark)
    yield [task(code.compare, site="caller")(finished.output, unsplit.output)]


def _load_again(request: Request, saved: Saved | None) -> whole.Loading | None:
    """None if that would repeat a pass's side effects."""
    if saved:
        return whole.Loading(task(restore)(request.job, saved.checkpoint))
    return whole.load(request) if request.goal.repeatable else None


def _cause(refusal: Whole) -> str:
    return refusal.reason.splitlines()[0]
