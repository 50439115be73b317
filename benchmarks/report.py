"""The benchmark of the HTML report."""

import shutil
import statistics
import time
from pathlib import Path

import programs
from measure import GRAPHPM, Race, report
from playwright.sync_api import Browser, sync_playwright


def report_(out: Path, rounds: int) -> None:
    page = out / "report.html"
    link = [GRAPHPM, "link", *programs.objdump_inputs("-flto"), "-o", out / "objdump"]
    race = Race({"with": [*link, "--report", page], "no report": link}, rounds)
    race.report_speed("link objdump with a report", "with", "no report", 0.95)
    every_target = programs.objdump_inputs("-flto", programs.ALL_TARGETS)
    programs.call(GRAPHPM, "link", *every_target, "-o", out / "objdump", "--report", page)
    megabytes = page.stat().st_size / 1e6
    report(
        "the report of objdump with all targets",
        "",
        f"{megabytes:.2f} MB",
        "under 10 MB",
        megabytes < 10,
    )

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        times = [_until_usable(browser, page) for _ in range(rounds)]
    seconds = statistics.median(times)
    figures = f"{seconds:.2f} s ({min(times):.2f} to {max(times):.2f})"
    report("until it is usable in Chromium", "", figures, "at most 2 s", seconds <= 2)


def _until_usable(browser: Browser, path: Path) -> float:
    """From opening the file until a click on a pass has been answered, and then one on a task."""
    with browser.new_page() as page:
        start = time.monotonic()
        page.goto(path.as_uri())
        page.locator(".canvas .pass").first.click()
        page.locator(".panel .badges").wait_for()
        page.get_by_role("tab", name="Tasks").click()
        page.locator(".tasks .panel .link").last.click()
        page.locator(".tasks .panel .badges").wait_for(state="attached")
        return time.monotonic() - start
