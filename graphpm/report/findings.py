"""The few things that a run's page says first. Each has a figure, and a link to its evidence.

A link is the page's address: a tab, and what that is to show.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from graphpm.llvm.names import readable
from graphpm.report import reuse
from graphpm.serialization.trace import Span, Trace, length

_MANY = 16  # Cores, for the prediction.
_NOTABLE = 0.15  # Of the elapsed time.
_ALONE = {
    "merge": "the merge needs all inputs at once",
    "link": "one thread joins the objects, and lld comes last",
    "plan": "the next tasks wait for their plan",
    "split": "a module is cut and spliced by one worker",
    "io": "a module is read and written by one worker",
    "verify": "the verifier takes the whole module",
    "hooks": "initializers and finalizers run in the calling process",
}


class Finding(NamedTuple):
    figure: str
    claim: str
    advice: str
    tab: str
    shows: dict[str, object]


def find(trace: Trace, spans: Sequence[Span]) -> list[Finding]:
    """`spans` are the trace's, as the timeline numbers them."""
    if not spans:
        return []
    found = list(_of_cache(trace))
    if any(span.passes or span.category == "codegen" for span in spans):
        found += (*_alone(trace, spans), *_idle(spans), *_dominant(trace), *_more_cores(trace))
    return [*found, *_of_options(trace, spans)]


def _seconds(time: float) -> str:
    return f"{time:.3g} s" if time >= 1 else f"{time * 1000:.3g} ms"


def _of_cache(trace: Trace) -> Iterator[Finding]:
    if not (counts := reuse.tally(trace)):
        return
    hits, total, kinds = counts
    others = [part for part in reuse.parts(trace) if not part.reused]
    reasons = [one for part in others for one in reuse.reasons(part)]
    changed = (name for one in reasons if one["text"] == "changed" for name in one["names"])
    took = _seconds(sum(part.seconds for part in others))
    if any(one["text"] == reuse.OTHER_SETTINGS for one in reasons):
        advice = f"The others took {took}, and {reuse.OTHER_SETTINGS}."
    elif edited := list(dict.fromkeys(changed)):
        more = f" and {len(edited) - 1} more" * (len(edited) > 1)
        advice = f"The others took {took}. Changed: {edited[0]}{more}."
    elif hits == total:
        advice = "Their passes and their code generation did not run."
    else:
        advice = "The next run can reuse what this one has stored."
    yield Finding(f"{hits} of {total}", f"{kinds} came from the cache", advice, "reuse", {})


def _alone(trace: Trace, spans: Sequence[Span]) -> Iterator[Finding]:
    """With one worker everything runs alone, so there it is the stages that were not split."""
    if len({span.worker for span in spans if "shard" in span.details}) > 1:
        alone, claim = _time_alone(spans), "had only one worker busy"
    else:
        alone = {n: one.seconds for n, one in enumerate(spans) if "whole" in one.details}
        claim = "went to stages that ran whole"
    causes: defaultdict[str, dict[int, float]] = defaultdict(dict)
    for number, time in alone.items():
        span = spans[number]
        last = "one shard or region outlasted the others"
        cause = (
            last
            if "shard" in span.details and span.name != "extract"
            else span.details.get("whole")
        )
        causes[cause or _ALONE.get(span.category, f"'{span.name}' is one task")][number] = time
    elapsed = max(s.start + s.seconds for s in spans) - spans[0].start - _watching(spans)
    if not causes or elapsed <= 0:
        return
    cause, times = max(causes.items(), key=lambda item: sum(item[1].values()))
    longest, total = max(times, key=times.__getitem__), sum(alone.values())
    steps = spans[longest].name
    if len(times) > 1:
        steps = f"{len(times)} steps ({steps} took {_seconds(times[longest])} of it)"
    yield Finding(
        f"{min(1, total / elapsed):.0%}",
        f"of the time {claim}",
        f"Of those {_seconds(total)}, {_seconds(sum(times.values()))} went to {steps}, as {cause}.",
        "timeline",
        {"step": longest},
    )


def _idle(spans: Sequence[Span]) -> Iterator[Finding]:
    gaps, end = dict[int, float](), spans[0].start
    for number, span in enumerate(spans):
        gaps[number] = max(0.0, span.start - end)
        end = max(end, span.start + span.seconds + span.details.get("watching", 0))
    idle, longest = sum(gaps.values()), max(gaps, key=gaps.__getitem__)
    elapsed = end - spans[0].start
    if idle > _NOTABLE * elapsed:
        advice = (
            f"Those {_seconds(idle)} go to starting Dask and its workers, scheduling, and moving "
            f"data. The longest wait, of {_seconds(gaps[longest])}, is for {spans[longest].name}."
        )
        share = f"{idle / elapsed:.0%}"
        yield Finding(share, "of the time no step ran", advice, "timeline", {"step": longest})


def _time_alone(spans: Sequence[Span]) -> dict[int, float]:
    """For each span, how long no other ran."""
    starts = [(span.start, 1, number) for number, span in enumerate(spans)]
    ends = [(span.start + span.seconds, 2, number) for number, span in enumerate(spans)]
    alone: defaultdict[int, float] = defaultdict(float)
    running, since = set[int](), 0.0
    for time, _, number in sorted(starts + ends):
        if len(running) == 1:
            alone[next(iter(running))] += time - since
        running ^= {number}
        since = time
    return alone


def _dominant(trace: Trace) -> Iterator[Finding]:
    """Passes and functions are timed by the clock, so these are no shares of the CPU time."""
    spans = trace.spans
    total = sum(span.seconds for span in spans)
    functions: defaultdict[tuple[str, str], float] = defaultdict(float)
    for span in spans:
        for symbol, time in span.functions.items():
            functions[symbol, span.module] += time
    if functions and total:
        (symbol, _), time = max(functions.items(), key=lambda item: item[1])
        advice = f"A function is never split, so its {_seconds(time)} are not shared among workers."
        claim = f"of the workers' time is {readable(symbol)}, the costliest function"
        shows = {"at": "Functions", "filter": readable(symbol)}
        yield Finding(f"{time / total:.1%}", claim, advice, "costs", dict(shows))
    if (passes := trace.pass_times()) and total:
        name, time = next(iter(passes.items()))
        code = sum(span.seconds for span in spans if span.category == "codegen")
        advice = f"That is {_seconds(time)}, in all of its places."
        advice += f" Code generation is {code / total:.0%}." * bool(code)
        claim = f"of the workers' time is {name}, the costliest pass"
        yield Finding(f"{time / total:.1%}", claim, advice, "costs", {"at": "Passes"})


def _more_cores(trace: Trace) -> Iterator[Finding]:
    scaling = trace.scaling((2, _MANY))
    if not scaling.critical_path:
        return
    gain, limit = scaling.speed_ups[_MANY], scaling.work / scaling.critical_path
    advice = (
        f"On 2 it is {scaling.speed_ups[2]:.1f}x, and never more than {limit:.1f}x, as the "
        f"critical path is {_seconds(scaling.critical_path)}."
    )
    claim = f"is the predicted speed-up on {_MANY} cores, over one"
    yield Finding(
        f"{gain:.1f}x", claim, advice, "timeline", {"critical": 1, "at": "On the critical path"}
    )


def _of_options(trace: Trace, spans: Sequence[Span]) -> Iterator[Finding]:
    if off := trace._notes.get("cache"):
        yield Finding("No", "cache was used", f"{off}, which turns it off.", "reuse", {})
    elif (why := trace._notes.get("modules")) and not reuse.tally(trace):
        yield Finding("Nothing", "could be cached", f"{why[0].upper()}{why[1:]}.", "reuse", {})
    if alone := trace._notes.get("jobs"):
        yield Finding("1", "task ran at a time", f"{alone.capitalize()}.", "timeline", {})
    if (watching := _watching(spans)) > 0.01 * sum(map(length, spans)):
        advice = "It is in the elapsed time, and in no other figure."
        yield Finding(_seconds(watching), "went to watching passes", advice, "timeline", {})


def _watching(spans: Sequence[Span]) -> float:
    return sum(span.details.get("watching", 0) for span in spans)
