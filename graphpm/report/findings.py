"""The few things that a run's page says first. Each has a figure, and a link to its evidence.

A link is the page's address: a tab, and what that is to show.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from graphpm.llvm.names import readable
from graphpm.report import reuse
from graphpm.report.activity import WHOLE_STAGES, Activity, Stretch
from graphpm.serialization.trace import Span, Trace, length

_MANY = 16  # Cores, for the prediction.
_NOTABLE = 0.1  # Of the elapsed time.
# A step must be long for its clock time to say anything: each waits a little for Python's lock.
_LONG_STEP, _ENOUGH_STEPS = 0.02, 0.1  # Seconds of CPU time.
_NAME = 70  # Characters.
_PARAMETERS = re.compile(r"(?<=[\w>\]])\(.+\)")
_OVERLOADED = 1.5  # Times as long by the clock as in CPU time.


class Finding(NamedTuple):
    figure: str
    claim: str
    advice: str
    tab: str
    shows: dict[str, object]


def find(trace: Trace, spans: Sequence[Span], python: Collection[str] = ()) -> list[Finding]:
    """`spans` are the trace's, as the timeline numbers them. `python` names its Python passes."""
    if not spans:
        return []
    found = list(_of_cache(trace))
    if any(span.passes or span.category == "codegen" for span in spans):
        found += (*_serial(Activity(trace.tasks, spans), spans), *_overload(spans, python))
        found += (*_dominant(trace), *_more_cores(trace))
    return [*found, *_of_options(trace, spans)]


def _seconds(time: float) -> str:
    return f"{time:.3g} s" if time >= 1 else f"{time * 1000:.3g} ms"


def _brief(name: str) -> str:
    """A C++ name can fill the window. Its parameters go first, and then its middle."""
    name = name if len(name) <= _NAME else _PARAMETERS.sub("(…)", name)
    return name if len(name) <= _NAME else f"{name[: _NAME // 2]}…{name[-_NAME // 2 :]}"


def _of_cache(trace: Trace) -> Iterator[Finding]:
    if not (counts := reuse.tally(trace)):
        return
    hits, total, kinds = counts
    others = [part for part in reuse.parts(trace) if not part.reused]
    reasons = [one for part in others for one in reuse.reasons(part)]
    changed = (name for one in reasons if one["text"] == "changed" for name in one["names"])
    took = f"{_seconds(sum(part.seconds for part in others))} of CPU time"
    if any(one["text"] == reuse.OTHER_SETTINGS for one in reasons):
        advice = f"The others took {took}, and {reuse.OTHER_SETTINGS}."
    elif edited := list(dict.fromkeys(changed)):
        more = f" and {len(edited) - 1} more" * (len(edited) > 1)
        advice = f"The others took {took}. Changed: {_brief(edited[0])}{more}."
    elif hits == total:
        advice = "Their passes and their code generation did not run."
    else:
        advice = "The next run can reuse what this one has stored."
    yield Finding(f"{hits} of {total}", f"{kinds} came from the cache", advice, "reuse", {})


def _serial(activity: Activity, spans: Sequence[Span]) -> list[Finding]:
    """The times in which at most one task ran, the longest first. Each moment is in one finding."""
    elapsed, stretches = activity.end - activity.origin, list(activity.serial())
    waits = [one for one in stretches if not one.cause.why]
    busy = [one for one in stretches if one.cause.why]
    kinds: list[tuple[str, str, list[Stretch]]] = []
    if not activity.has_several_workers:  # Then everything has run alone.
        whole = [one for one in busy if "whole" in spans[one.step].details]
        kinds.append(("of the elapsed time went to stages that ran whole", "", whole))
    else:
        if first := activity.first_part():
            began, kind = first
            start = [one for one in stretches if one.start < began]
            kinds.append(
                ("of the elapsed time was a serial start", f" before the first {kind}", start)
            )
            waits, busy = ([one for one in own if one.start >= began] for own in (waits, busy))
        claim = f"of the elapsed time only one task ran{', after the start' * bool(first)}"
        kinds.append((claim, "", busy))
    kinds.append(("of the elapsed time no task ran", "", waits))
    return [
        _explained(claim, when, own, elapsed, spans)
        for claim, when, own in sorted(kinds, key=lambda kind: -_total(kind[2]))
        if _total(own) > _NOTABLE * elapsed
    ]


def _explained(
    claim: str, when: str, stretches: Sequence[Stretch], elapsed: float, spans: Sequence[Span]
) -> Finding:
    """Names the greatest cause, and the next one too if it matters."""
    total, shares = _total(stretches), list[str]()
    greatest, *others = _grouped(stretches, lambda one: one.cause.what)
    for own in (greatest, *(one for one in others[:1] if _total(one) > total / 5)):
        reasons = _grouped(own, lambda one: one.cause.why)
        what, why = reasons[0][0].cause
        longest = _grouped(own, lambda one: one.step)[0]
        if what == WHOLE_STAGES and _total(longest) > _total(own) / 2:
            what += f", most of it to {spans[longest[0].step].name}"
            reasons = [longest]
        because = f", {'above all ' * (len(reasons) > 1)}as {why}" * bool(why)
        shares.append(f"{_seconds(_total(own))} {'' if shares else 'went '}to {what}{because}")
    advice = f"Of the {_seconds(total)}{when}, {'; '.join(shares)}."
    shows: dict[str, object] = {"step": _grouped(greatest, lambda one: one.step)[0][0].step}
    return Finding(f"{total / elapsed:.0%}", claim, advice, "timeline", shows)


def _grouped(stretches: Sequence[Stretch], key: Callable[[Stretch], object]) -> list[list[Stretch]]:
    """The longest group is first."""
    groups: defaultdict[object, list[Stretch]] = defaultdict(list)
    for one in stretches:
        groups[key(one)].append(one)
    return sorted(groups.values(), key=_total, reverse=True)


def _total(stretches: Sequence[Stretch]) -> float:
    return sum(one.seconds for one in stretches)


def _overload(spans: Sequence[Span], python: Collection[str]) -> Iterator[Finding]:
    """LLVM's passes wait for nothing but a core. A Python pass may sleep, or wait for a file."""
    steps = [
        span
        for span in spans
        if span.category in ("module", "cgscc", "function", "codegen")
        and (span.cpu_seconds or 0) >= _LONG_STEP
        and not any(run.name in python for run in span.passes)
    ]
    clock, cpu = sum(span.seconds for span in steps), sum(map(length, steps))
    if cpu >= _ENOUGH_STEPS and clock >= _OVERLOADED * cpu:
        claim = "as long by the clock as in CPU time: the machine was overloaded"
        advice = "Workers had to wait for a core, so go by the figures in CPU time."
        yield Finding(f"{clock / cpu:.1f}x", claim, advice, "timeline", {"at": "Workers"})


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
        advice = f"That is {_seconds(time)} by the clock, and a function is never split."
        claim = f"of the workers' time is {_brief(readable(symbol))}, the costliest function"
        shows = {"at": "Functions", "filter": readable(symbol)}
        yield Finding(f"{time / total:.1%}", claim, advice, "costs", dict(shows))
    if (passes := trace.pass_times()) and total:
        name, time = next(iter(passes.items()))
        code = sum(span.seconds for span in spans if span.category == "codegen")
        advice = f"That is {_seconds(time)} by the clock, in all of its places."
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
        f"critical path is {_seconds(scaling.critical_path)} of CPU time."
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
        advice = "It is in the elapsed time, and in the time of no step, pass or task."
        yield Finding(_seconds(watching), "went to watching passes", advice, "timeline", {})


def _watching(spans: Sequence[Span]) -> float:
    return sum(span.details.get("watching", 0) for span in spans)
