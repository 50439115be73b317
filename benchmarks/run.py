"""Measures graphpm beside LLVM's own tools, and prints a Markdown table.

Run nothing else meanwhile. The processes are held to two cores, whatever the machine has.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

import busy_passes
import programs
from builds import idle_compile, native, relink
from busy_passes import churn, print_all, visit_all
from candidates import candidates, few_candidates
from edits import edits, edits_with_debug_info
from fidelity import debug_size, same_code, same_kernel
from hard_links import devirtualized, whole_code
from kernel import boot
from large import all_targets, gold, linux, small_workers
from llc import llc
from measure import (
    GRAPHPM,
    Race,
    executed,
    greatest_speed_up,
    median_by,
    report,
    report_count,
    report_parallelism,
    text_size,
    two_workers,
)
from modules import MODULE_JOBS
from own_passes import own_pass, own_pass_edits
from planning import planning
from profiled import profiled_cpython, profiled_objdump, profiled_zstd
from report import report_
from rust import cargo, cargo_bat, cargo_ripgrep
from scale import budget, debug_shards, growth, memory, overhead, startup
from wheels import wheel

import graphpm as gp
from graphpm.llvm.toolchain import find


def link(out: Path, rounds: int) -> None:
    full, thin = programs.objdump_inputs("-flto"), programs.objdump_inputs("-flto=thin")
    lld = (find("clang"), "-O2", "-fuse-ld=lld")
    commands = {
        "graphpm": [GRAPHPM, "link", "-O2", *full, "-o", out / "ours"],
        "--merge whole": [GRAPHPM, "link", "-O2", *full, "--merge=whole", "-o", out / "whole"],
        "lld, full LTO": [*lld, "-flto", *full, "-o", out / "full"],
        "ThinLTO": [*lld, "-flto=thin", *thin, "-Wl,--thinlto-jobs=2", "-o", out / "thin"],
    }
    race, peer = Race(commands, rounds), "lld, full LTO"
    race.report_speed("link objdump", "graphpm", peer, 1.9)
    race.report_speed("link objdump", "graphpm", "--merge whole")
    race.report_speed("link objdump", "graphpm", "ThinLTO", 1.05)
    race.report_memory("its peak memory", "graphpm", peer, 2)
    report_count("objdump's .text", peer, text_size(out / "ours"), text_size(out / "full"), 0.005)
    ours, theirs = (executed(out / name, "-dxr", "/usr/bin/make") for name in ("ours", "full"))
    report_count("instructions that it executes", peer, ours[0], theirs[0], 0.005)
    same = ours[1] == theirs[1]
    report("its output", peer, "the same" if same else "different", "the same", same)


def other_links(out: Path, rounds: int) -> None:
    for name, inputs in (
        ("objdump with -g", programs.objdump_inputs("-flto", "-g")),
        ("gtest_unittest", programs.gtest_inputs()),
    ):
        peer, lld = "lld, full LTO", (find("clang++"), "-O2", "-flto", "-fuse-ld=lld")
        commands = {
            "graphpm": [GRAPHPM, "link", "-O2", *inputs, "-o", out / "ours"],
            peer: [*lld, *inputs, "-o", out / "full"],
        }
        Race(commands, rounds).report_speed(f"link {name}", "graphpm", peer, 1.6)
        report_count("its .text", peer, text_size(out / "ours"), text_size(out / "full"), 0.005)


def cluster(out: Path, rounds: int) -> None:
    command = [GRAPHPM, "link", *programs.objdump_inputs("-flto"), "-o", out / "objdump"]
    with two_workers(out) as address:
        race = Race({"cluster": [*command, "--scheduler", address], "threads": command}, rounds)
    race.report_speed("link objdump on two Dask workers", "cluster", "threads", 0.92)


def scaling(out: Path, rounds: int) -> None:
    """The prediction comes from the run on one worker alone."""
    command = [GRAPHPM, "link", *programs.objdump_inputs("-flto"), "-o", out / "objdump"]
    commands = {"two": [*command, "-j2"], "one worker": [*command, "-j1"]}
    Race(commands, rounds).report_speed("link objdump on two workers", "two", "one worker")
    # Not --trace, whose counting of instructions would lengthen the critical path.
    traces = (gp.link(programs.objdump_inputs("-flto"), jobs=1).trace for _ in range(rounds))
    found = median_by(greatest_speed_up, (trace.scaling((2, 4, 16, 256)) for trace in traces))
    predicted = ", ".join(f"{gain:.2f}x on {count}" for count, gain in found.speed_ups.items())
    report("predicted from its trace", "one worker", predicted)
    report_parallelism([found], 15)


def many(out: Path, rounds: int) -> None:
    folder = programs.objdump_modules()
    modules = sorted(folder.glob("*.bc"))
    (out / "names").write_text("".join(f"{path.name}\n" for path in modules))
    peer = "xargs -P2 opt -O2"
    commands = {
        "graphpm": [GRAPHPM, "opt", "-O2", *modules, "-o", out / "ours"],
        peer: [
            *("xargs", "-a", out / "names", "-P2", "-I{}"),
            *(find("opt"), "-O2", folder / "{}", "-o", out / "{}"),
        ],
    }
    Race(commands, rounds).report_speed(f"objdump's {len(modules)} modules", "graphpm", peer, 1.0)


def python(out: Path, rounds: int) -> None:
    module = out / "objdump.bc"
    gp.link(programs.objdump_inputs("-flto"), module, passes="", emit="bc")
    results = [gp.Pipeline(visit_all).run(module, schedule="serial") for _ in range(rounds)]
    count = sum(results[0].records["visit-all"])
    rate = count / statistics.median(r.trace.pass_times()["visit-all"] for r in results)
    figures = f"{rate / 1e6:.1f} million instructions a second, over {count:,}"
    report("a Python pass reads objdump", "", figures, "at least 1 million", rate >= 1e6)

    trial = gp.Pipeline(churn(steps=20)).run(module, schedule="serial")
    steps = round(20 * 10 / trial.trace.pass_times()["churn"])
    command = [GRAPHPM, "opt", module, f"-load-pass-plugin={busy_passes.__file__}"]
    command += [f"-passes=churn<steps={steps}>", "-o", out / "churned.bc"]
    race = Race({"two": [*command, "-j2"], "one worker": [*command, "-j1"]}, rounds)
    race.report_speed("ten seconds of Python, on two workers", "two", "one worker", 1.6)


def printing(out: Path, rounds: int) -> None:
    merged = gp.link(programs.gtest_inputs("-g"), passes="", emit="bc").module
    runs = [gp.Pipeline(print_all).run(merged).records["print-all"][0] for _ in range(rounds)]
    each, whole = median_by(lambda run: run[0] / run[1], runs)
    figures = f"{each / whole:.1f}x the time; {each:.2f} s against {whole:.2f} s"
    job = "str() of each instruction of gtest with -g"
    report(job, "str() of the module", figures, "at most 5x", each <= 5 * whole)


_JOBS = (
    *MODULE_JOBS,
    *(link, other_links, many, python, printing, cluster, scaling),
    *(own_pass, own_pass_edits),
    *(relink, native, idle_compile),
    *(edits, edits_with_debug_info, candidates, few_candidates),
    *(all_targets, small_workers, gold, linux, llc, planning),
    *(cargo, cargo_ripgrep, cargo_bat),
    *(profiled_cpython, profiled_zstd, profiled_objdump, devirtualized, whole_code),
    *(boot, same_code, same_kernel, debug_size),
    *(report_, growth, memory, budget, overhead, debug_shards, startup, wheel),
)
BENCHMARKS = {job.__name__.strip("_"): job for job in _JOBS}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(BENCHMARKS)}; by default all")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark is called {min(unknown)}")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print("| job | beside | measured | target |\n| --- | --- | --- | --- |")
    for name in arguments.names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="graphpm-bench-") as out:
            BENCHMARKS[name](Path(out), arguments.rounds)


if __name__ == "__main__":
    main()
