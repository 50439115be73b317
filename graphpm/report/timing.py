"""The table that `-time-passes` prints."""

from collections import Counter, defaultdict

from graphpm.passes.points import PRE_BUILTIN_LINK
from graphpm.serialization.trace import Trace, length

_OVERHEADS = {
    "analysis": "(module analyses)",
    "cache": "(the cache)",
    "codegen": "(code generation)",
    "hooks": "(initializers and finalizers)",
    "io": "(reading and writing)",
    "link": "(clang and lld)",
    "merge": "(merging, or summaries and regions)",
    "plan": "(planning, and building pipelines)",
    "split": "(splitting and splicing)",
    "verify": "(verifier)",
}


def timing_report(trace: Trace, output: str) -> str:
    """Passes are timed by the clock, so each is given its share of its step's CPU time."""
    seconds: dict[str, float] = defaultdict(float)
    runs: dict[str, int] = defaultdict(int)
    for span in trace.spans:
        row = _OVERHEADS.get(span.category, "(pass managers and their analyses)")
        scale = length(span) / span.seconds if span.seconds else 0
        seconds[row] += scale * (span.seconds - sum(run.seconds for run in span.passes))
        for run in span.passes:
            seconds[run.name] += scale * run.seconds
            runs[run.name] += run.runs
    total = sum(seconds.values())
    elapsed = max(s.start + s.seconds for s in trace.spans) - min(s.start for s in trace.spans)
    lines = [
        f"Pass execution timing report: {total:.3f} s of work in {elapsed:.3f} s"
        + ("" if output == "-" else f", for {output}"),
        f"{'seconds':>9} {'share':>6} {'runs':>9}  name",
    ]
    for name, time in sorted(seconds.items(), key=lambda item: -item[1]):
        lines.append(f"{time:9.4f} {time / total:6.1%} {runs.get(name, ''):>9}  {name}")
    if at_point := [length(span) for span in trace.spans if "point" in span.details]:
        time = sum(at_point)
        lines.append(f"{time:9.4f} {time / total:6.1%} {'':>9}  of these, at {PRE_BUILTIN_LINK}")
    if watching := sum(span.details.get("watching", 0) for span in trace.spans):
        lines.append(f"Watching took another {watching:.3f} s")
    if looked := Counter(s.details["cache"] for s in trace.spans if "cache" in s.details):
        lines.append(f"Cache: {looked['hit']} hits, {looked['miss']} misses")
    for chosen in (span.details for span in trace.spans if "merge" in span.details):
        lines.append(f"Merge: {chosen['merge']} ({chosen['why']})")
    if parts := sum(span.category == "codegen" for span in trace.spans):
        lines.append(f"Code generation: {parts} {'tasks' if parts > 1 else 'task'}")
    scaling = trace.scaling()
    predicted = ", ".join(f"{gain:.1f}x on {count}" for count, gain in scaling.speed_ups.items())
    lines.append(
        f"Tasks: {scaling.work:.3f} s, of which {scaling.critical_path:.3f} s on the critical path"
    )
    lines.append(f"Predicted speed-up by workers: {predicted}")
    return "\n".join(lines) + "\n"
