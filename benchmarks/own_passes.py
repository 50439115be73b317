"""Links and relinks objdump with a Python pass, and with a program analysis."""

import shutil
import subprocess
from pathlib import Path

import counting
import programs
from edits import EDITS, FILES, objdump_edits
from measure import GRAPHPM, Race, median_pair, report, report_parallelism, sample

import graphpm as gp
from graphpm.llvm.toolchain import find

_RUNTIME = """#include <stdio.h>
unsigned long counted;
__attribute__((destructor)) static void counted_print(void) { fprintf(stderr, "%lu", counted); }
"""


def _runtime(out: Path) -> Path:
    (out / "counted.c").write_text(_RUNTIME)
    programs.call(find("clang"), "-O2", "-flto", "-c", out / "counted.c", "-o", out / "counted.o")
    return out / "counted.o"


def _flags(name: str) -> list[str]:
    return [
        f"-load-pass-plugin={counting.__file__}",
        f"-passes-ep-full-link-time-optimization-early={name}",
    ]


def own_pass(out: Path, rounds: int) -> None:
    inputs = [*programs.objdump_inputs("-flto"), _runtime(out)]
    link, flags = [GRAPHPM, "link", *inputs, "-o"], _flags("count-entries")
    commands = {
        "graphpm": [*link, out / "regions", *flags],
        "--merge whole": [*link, out / "whole", *flags, "--merge=whole"],
        "no pass": [*link, out / "plain"],
    }
    race, job = Race(commands, rounds), "link objdump with a pass that counts entries"
    race.report_speed(job, "graphpm", "--merge whole")
    race.report_speed(job, "graphpm", "no pass")
    ours, theirs = (
        subprocess.run([out / name, "-dxr", "/usr/bin/make"], capture_output=True, check=True)
        for name in ("regions", "whole")
    )
    same = (ours.stdout, ours.stderr) == (theirs.stdout, theirs.stderr)
    report(
        "its output and counts",
        "--merge whole",
        "the same" if same else "different",
        "the same",
        same,
    )
    pipeline = gp.Pipeline("lto<O2>").extended(
        full_link_time_optimization_early=counting.count_entries
    )
    runs = [gp.link(inputs, passes=pipeline, jobs=1).trace.scaling() for _ in range(rounds)]
    report_parallelism(runs, 10)


def own_pass_edits(out: Path, rounds: int) -> None:
    """Each of the 21 edits is a round."""
    edited = objdump_edits()
    inputs = [shutil.copy(one, out) for one in sorted(programs.objdump("-flto").glob("*.o"))]
    link = [GRAPHPM, "link", *inputs, _runtime(out), "-o", out / "objdump"]
    commands = [
        [*link, f"--cache-dir={out}/ours", *_flags("count-by-fan-in")],
        [*link, f"--cache-dir={out}/plain"],
    ]

    def use(module: str, version: str) -> None:
        shutil.copy(edited / f"{module}.{version}.full.o", out / f"{module}.o")

    for module in FILES:
        use(module, "original")
    for command in commands:
        sample(command)
    times = []
    for module, edit in ((module, edit) for module in FILES for edit in EDITS):
        use(module, edit)
        own, plain = (sample(command).seconds for command in commands)
        times.append((own, plain))
        use(module, "original")
    median, figures = median_pair(times)
    report(
        "its relink after an edit, with a program analysis too",
        "no pass",
        figures,
        "at least 0.7x",
        median >= 0.7,
    )
