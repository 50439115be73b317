"""Each command in the manual runs and prints what is shown, and each link leads somewhere."""

import re

import pytest
from manual import PAGES, anchors, blocks, follow, prose, shows
from support import ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@each_page
def test_the_commands(page, tmp_path):
    follow(page, tmp_path)


@each_page
def test_the_links(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose(page)):
        other = page.parent / target if target else page
        assert other.exists()
        assert not anchor or anchor in anchors(other), f"{target}#{anchor}"


def test_the_make_targets_that_are_not_run_here_exist():
    skipped = "".join(b.text for page in PAGES for b in blocks(page) if "not run" in b.remark)
    named = set(re.findall(r"^make ([a-z-]+)", skipped, re.M))
    targets = set(re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.M))
    assert {"test", "bench"} <= named <= targets


def test_the_readme_and_its_plot_have_the_figures_of_the_performance_page():
    times = r"\| ([\d.]+) s \| ([\d.]+) s \| ([\d.]+) s \|"
    page, readme = ((ROOT / name).read_text() for name in ("docs/performance.md", "README.md"))
    measured, headline = re.findall(times, page), re.findall(times, readme)
    assert headline
    assert set(headline) <= set(measured)
    for ours, theirs in re.findall(r"\| ([\d.]+ s) \| ([\d.]+ s) \| not timed", readme):
        assert f"{ours} against {theirs}" in page
    plot = (ROOT / "docs/link-times.svg").read_text()
    assert all(f">{seconds} s<" in plot for row in measured for seconds in row)


def test_shown_output_must_be_there_in_order():
    printed = "one 1.25 s\ntwo\nthree\n"
    assert shows("one 1.25 s\n...\nthree\n", printed)
    assert not shows("three\n...\none\n", printed)
    assert not shows("one 10.5 s\n", printed)
    assert shows("one 10.5 s\n", printed, varies=True)
    assert not shows("one 10.5 ms\n", printed, varies=True)
