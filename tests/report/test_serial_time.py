"""Findings name why workers were idle. The traces are made up, so the cause is known."""

import pytest
from browsing import figure, in_both_browsers, region
from playwright.sync_api import expect

import graphpm as gp
from graphpm.report import findings, timeline
from graphpm.serialization.trace import PassRun, Span, TaskRun

REGIONS = {"merge": "regions", "why": "the program is large", "shards": 2}


def trace_of(*tasks, load=1):
    """A task is its name, its worker, those that it waits for, and its steps' starts and ends."""
    trace = gp.Trace()
    for number, (name, worker, after, *steps) in enumerate(tasks):
        kind, _, part = name.partition(" ")
        about = {
            "region": ("codegen", "codegen", {"shard": int(part or 0)}),
            "prepare-regions": ("partition", "split", REGIONS),
        }
        label, category, details = about.get(kind, (kind, "merge", {}))
        for start, end in steps:
            span = Span(label, category, "the merged module", worker, start, end - start, details)
            span.task, span.cpu_seconds = number, (end - start) / load
            trace.spans.append(span)
        cpu = sum(end - start for start, end in steps) / load
        trace.tasks.append(TaskRun(name, steps[-1][1] - steps[0][0], after, cpu))
    return trace


def found(trace, python=()):
    every = findings.find(trace, timeline.in_order(trace), python)
    return [(one.figure, one.claim, one.advice) for one in every if "speed-up" not in one.claim]


START = (("merge-summaries", "w1", [], (0, 4)), ("prepare-regions", "w1", [0], (4, 4)))
EVEN = (
    *START,
    ("region 0", "w1", [1], (4, 5), (7, 10)),
    ("region 1", "w2", [1], (4, 7), (9, 9.8)),
)


def test_workers_that_end_together_leave_only_the_serial_start():
    assert found(trace_of(*EVEN)) == [
        (
            "40%",
            "of the elapsed time was a serial start",
            "Of the 4 s before the first region, 4 s went to merge-summaries, as one worker merges "
            "all the summaries.",
        )
    ]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (([1], (4, 5)), "5 s went to region 0, as it outlasted the other regions"),
        (([2], (10, 10)), "6 s went to region 0, as the regions that were left had to wait for it"),
        (([1], (9, 10)), "5 s went to regions that ran alone, as other tasks were ready"),
    ],
    ids=["outlasts", "is waited for", "a worker comes late"],
)
def test_why_a_region_ran_alone(second, cause):
    trace = trace_of(*START, ("region 0", "w1", [1], (4, 10)), ("region 1", "w2", *second))
    (_, claim, advice), start = found(trace)
    assert claim == "of the elapsed time only one task ran, after the start"
    assert cause in advice
    assert start[0] == "40%"


def test_a_wait_counts_once():
    tasks = *START, ("region 0", "w1", [1], (6, 8)), ("region 1", "w2", [1], (6, 8))
    start, wait = found(trace_of(*tasks, ("join", "main", [2, 3], (10, 10))))
    assert (start[0], wait[:2]) == ("60%", ("20%", "of the elapsed time no task ran"))
    assert "; 2 s to starting Dask" in start[2]


def test_an_overloaded_machine_is_told_from_a_python_pass_that_sleeps():
    trace = trace_of(*EVEN, load=4)
    assert [one[0] for one in found(trace) if "overloaded" in one[1]] == ["4.0x"]
    for span in trace.spans[2:]:
        span.passes = [PassRun(0, "nap", 1, 0, span.seconds, {}, {})]
    assert not any("overloaded" in one[1] for one in found(trace, {"nap"}))


def test_a_long_name_is_cut_short():
    trace = trace_of(*EVEN)
    trace.spans[2].functions = {"_Z5parse" + "St6vectorIiSaIiEE" * 9: 1.0}
    assert "is parse(…), the costliest function" in found(trace)[1][1]


@pytest.mark.sampled(4)
@in_both_browsers
def test_a_running_task_is_not_idle_and_times_say_which_they_are(show):
    page, _ = show(trace_of(*EVEN, load=4), "Timeline")
    expect(figure(page, "idle, on 2 workers")).to_have_text("21%")  # 4 s and 0.2 s, of 20.
    expect(figure(page, "elapsed, by the clock")).to_have_text("10.0 s")
    expect(figure(page, "critical path, in CPU time")).to_have_text("2.00 s")
    path = region(page, "On the critical path")
    expect(path.locator("th").nth(2)).to_have_text("CPU time")
    expect(path.locator("td:nth-child(3)")).to_have_text(["1.00 s", "1.00 s", "0"])
    expect(path.locator("td:nth-child(4)")).to_have_text(["4.00 s", "4.00 s", "0"])

    chart = page.get_by_label("Timeline", exact=True)
    for second, words in (
        (2, "w2 is idlefor 4.00 s"),
        (8, "region 1The worker is busy"),
        (5, "3.00 s by the clock, 750 ms of CPU timeregion 1 of the program"),
    ):
        width = chart.evaluate("chart => chart.clientWidth")
        chart.hover(position={"x": 124 + (width - 124) * second / 10, "y": 120})
        expect(page.get_by_role("tooltip")).to_contain_text(words)
    assert "merged module" not in page.locator("body").inner_text()
