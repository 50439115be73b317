"""Proof that `make packages` would notice a wrong program, or a link that avoided regions."""

import os

import pytest
from support import ROOT


@pytest.fixture
def packages(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(ROOT / "tools")
    import package_builds
    import package_sources
    import packages

    monkeypatch.setattr(package_builds, "HOME", tmp_path)
    monkeypatch.setattr(package_sources, "HOME", tmp_path)
    return packages


@pytest.fixture
def results(packages):
    return packages.package_results


def outcomes(results):
    return results.lines_like(r"^(?P<name>\w+): (?P<outcome>\w+)$", "ok")


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("echo a: ok; echo b: failed", []),
        ("echo a: failed; echo b: failed", ["a: passed with lld, failed with graphpm"]),
        ("echo a: ok; echo b: ok", ["b: failed with lld, passed with graphpm"]),
        ("echo a: ok", ["b: failed with lld, not run with graphpm"]),
        (
            "echo a: ok; echo b: failed; echo a: failed",
            ["a #2: not run with lld, failed with graphpm"],
        ),
        (
            "echo a: ok; echo b: failed; exit 3",
            ["the command: passed with lld, exit status 3 with graphpm"],
        ),
    ],
)
def test_runs_are_compared_test_by_test(results, tmp_path, script, found):
    lld, graphpm = (
        results.run(
            results.Command(one, outcomes(results)), tmp_path, os.environ, tmp_path / "log", 60
        )
        for one in ("echo a: ok; echo b: failed", script)
    )
    assert results.differences(lld, graphpm) == found


def test_output_is_compared_if_that_is_asked(results):
    command = results.Command("", same_output=True)
    one, other = (results.Result.from_output(command, "passed", text, 0) for text in (b"1", b"2"))
    assert results.differences(one, other) == ["the output differs"]


def test_a_command_that_hangs_is_stopped(results, tmp_path):
    result = results.run(results.Command("sleep 60"), tmp_path, os.environ, tmp_path / "log", 0.1)
    assert (result.status, result.passed) == ("timed out", 0)


def test_a_junit_report_is_read(results):
    report = '<testsuites><testcase name="a"/><testcase name="b"><failure/></testcase></testsuites>'
    assert dict(results.junit(f"Tests result: FAILURE\n{report}")) == {
        "a": "passed",
        "b": "failure",
    }


def test_the_main_link_must_go_by_regions(packages):
    comparison = packages.Comparison("toy", 1)
    for output in ("main", "other"):
        comparison.add_link(packages.Link.from_report(output, 0, "Merge: whole (of a reason)\n"))
    assert comparison.differences == ["main was not linked by regions: of a reason"]
    assert "toy: whole merge in 2 of the links: of a reason" in packages.report([comparison])


def test_a_planted_fault_is_found(packages, results, tmp_path, monkeypatch, capsys):
    import package_builds

    source = tmp_path / "toy/source"
    source.mkdir(parents=True)
    (tmp_path / "toy/tmp").mkdir()
    (source / "toy.c").write_text("""
        #include <stdio.h>
        const char *right(void) { return "ok"; }
        const char *wrong(void) { return "failed"; }
        int main(void) { printf("first: ok\\nsecond: %s\\n", right()); }
    """)
    toy = packages.Recipe(
        name="toy",
        package="toy",
        configure="",
        build="$CC -flto $LDFLAGS toy.c -o toy",
        links=("toy",),
        suite=lambda source, full: [results.Command("./toy", outcomes(results))],
        grain=1,
    )
    monkeypatch.setattr(packages, "RECIPES", {"toy": toy})
    monkeypatch.setattr("sys.argv", ["packages.py"])
    assert packages.main() == 0

    (source / "toy.c").unlink()  # The second run has no need to compile.
    linker = tmp_path / "faulty-ld"
    linker.write_text(f'#!/bin/sh\nexec {packages.GRAPHPM_LD} "$@" --defsym=right=wrong\n')
    linker.chmod(0o755)
    monkeypatch.setattr(package_builds, "GRAPHPM_LD", linker)
    assert packages.main() == 1
    assert "second: passed with lld, failed with graphpm" in capsys.readouterr().out
