"""Adds LTO's steps and passes to the file that lld has written for `--time-trace`.

lld's profiler sees only its own process, in which LTO is one long wait. Each worker gets a lane
here. A pass has one event in each step, for all of its runs there.
"""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from graphpm.errors import Error
from graphpm.llvm.source import blame
from graphpm.lto.settings import Settings
from graphpm.report.known_as import classes
from graphpm.serialization.files import write_file
from graphpm.serialization.trace import Span, Trace


def add_passes(settings: Settings, trace: Trace) -> None:
    """After lld has ended. It writes no file if it has stopped early."""
    if not (path := Path(settings.time_trace)).is_file():
        return
    with blame(path):
        document = json.loads(path.read_bytes())
    if "graphpm" not in document:  # Or else it is an earlier link's.
        _write(settings, trace, document)


@contextmanager
def on_failure(settings: Settings) -> Iterator[None]:
    """If LTO fails, lld is stopped before it has written its file. So this has only LTO in it."""
    try:
        yield
    except Error as problem:
        if settings.time_trace and problem.trace:
            began = min(span.start for span in problem.trace.spans) + time.time() - time.monotonic()
            with suppress(Error):  # The first failure is the one to tell of.
                empty = {"traceEvents": [], "beginningOfTime": int(began * 1e6)}
                _write(settings, problem.trace, empty)
        raise


def _write(settings: Settings, trace: Trace, document: dict[str, Any]) -> None:
    began = document["beginningOfTime"] / 1e6 - time.time() + time.monotonic()
    least = int(settings.arguments.last("time-trace-granularity", "500"))
    process = 1 + max((event["pid"] for event in document["traceEvents"]), default=0)
    lanes = {name: lane for lane, name in enumerate(sorted({s.worker for s in trace.spans}))}
    events = [{"ph": "M", "name": "process_name", "tid": 0, "args": {"name": "graphpm"}}]
    events += (
        {"ph": "M", "name": "thread_name", "tid": lane, "args": {"name": name}}
        for name, lane in lanes.items()
    )
    for span in trace.spans:
        timed = (one for one in _events(span, span.start - began) if one["dur"] >= least)
        events += ({"ph": "X", "tid": lanes[span.worker], **one} for one in timed)
    document["traceEvents"] += (event | {"pid": process} for event in events)
    write_file(settings.time_trace, json.dumps(document | {"graphpm": True}).encode())


def _events(span: Span, start: float) -> Iterator[dict[str, Any]]:
    def event(name: str, seconds: float, detail: str) -> dict[str, Any]:
        times = {"ts": round(start * 1e6), "dur": round(seconds * 1e6)}
        return {"name": name, **times, "args": {"detail": detail}}

    shard = span.details.get("shard")
    yield event(span.name, span.seconds, span.module if shard is None else f"part {shard}")
    for run in span.passes:
        yield event(classes().get(run.name, run.name), run.seconds, f"{run.runs} runs")
        start += run.seconds
