"""Links large programs beside full LTO and ThinLTO, and predicts what more cores would give."""

import os
import shutil
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

import kernel
import prediction
import programs
import psutil
from measure import (
    GRAPHPM,
    Command,
    Race,
    executed,
    median_by,
    peaks,
    report,
    report_count,
    report_parallelism,
    report_same_bytes,
    sample,
    text_size,
    two_workers,
)

from graphpm.llvm.toolchain import find

FULL, THIN = "lld, full LTO", "ThinLTO"
_OURS = GRAPHPM.with_name("graphpm-ld")
_SMALL_WORKER = 500  # Megabytes.


@dataclass(frozen=True)
class Link:
    """A link without its linker and its output."""

    folder: Path
    arguments: Sequence[object]
    driver: str = ""  # Or the arguments are for the linker itself.

    def by(self, linker: object, output: Path, *flags: str, own: str = "") -> Command:
        start = ["env", "-C", self.folder, f"GRAPHPM_FLAGS={own}"]
        if not self.driver:
            return [*start, linker, *self.arguments, *flags, "-o", output]
        driver = [find(self.driver), "-O2", "-flto", "-fuse-ld=lld", f"--ld-path={linker}"]
        return [*start, *driver, *self.arguments, *(f"-Wl,{one}" for one in flags), "-o", output]


def _start_up(out: Path, linker: object) -> float:
    (out / "empty.c").write_text("int main() {}")
    programs.call(find("clang"), "-flto", "-c", "empty.c", cwd=out)
    command = Link(out, ["empty.o"], "clang").by(linker, out / "empty")
    return statistics.median(sample(command).seconds for _ in range(5))


def _on_one_core(full: Link, thin: Link, out: Path) -> list[tuple[float, prediction.Model]]:
    """For graphpm and for ThinLTO: the seconds of a link, and what its trace predicts."""
    one_core, trace = ("taskset", "-c", min(os.sched_getaffinity(0))), out / "trace.json"
    ours = sample([*one_core, *full.by(_OURS, out / "ours", own=f"--trace {trace}")]).seconds
    model, lld = prediction.of_graphpm(trace, _start_up(out, _OURS)), find("ld.lld")
    tracing = f"--time-trace={trace}", "--time-trace-granularity=2000"
    theirs = sample([*one_core, *thin.by(lld, out / "thin", "--thinlto-jobs=1", *tracing)]).seconds
    return [(ours, model), (theirs, prediction.of_thin_lto(trace, _start_up(out, lld)))]


def compare(name: str, full: Link, thin: Link, out: Path, rounds: int) -> Race:
    """Leaves the programs in `out`, as ours and full."""
    lld = find("ld.lld")
    commands = {
        "graphpm": full.by(_OURS, out / "ours"),
        FULL: full.by(lld, out / "full"),
        THIN: thin.by(lld, out / "thin", "--thinlto-jobs=2"),
    }
    race = Race(commands, rounds, watched=True)
    race.report_speed(f"link {name}", "graphpm", FULL)
    race.report_speed(f"link {name}", "graphpm", THIN)
    report_count("its .text", FULL, text_size(out / "ours"), text_size(out / "full"), 0.005)
    return race


def predict(full: Link, thin: Link, race: Race, out: Path, rounds: int, parallelism: int) -> None:
    """The `race` checks what the model says of two cores."""
    runs = [_on_one_core(full, thin, out) for _ in range(rounds)]
    (ours, model), (theirs, peers) = (
        median_by(itemgetter(0), side) for side in zip(*runs, strict=True)
    )

    report_parallelism([model.trace.scaling()], parallelism)
    for side, found, alone in (("graphpm", model, ours), (THIN, peers, theirs)):
        figures = f"{found.seconds(1):.1f} s against {alone:.1f} s on one core; "
        figures += f"{found.seconds(2):.1f} s against {race.seconds(side):.1f} s on two"
        report(f"the prediction for {side}", "what is measured", figures)
    for cores in (16, 64):
        mine, peer = model.seconds(cores), peers.seconds(cores)
        figures = f"{peer / mine:.2f}x as fast; {mine:.1f} s against {peer:.1f} s"
        report(f"predicted on {cores} cores", THIN, figures)


def run_both(out: Path, *arguments: object) -> None:
    """Under one name, which they may print."""
    results = []
    for side in ("ours", "full"):
        shutil.copy(out / side, out / "program")
        results.append(executed(out / "program", *arguments))
    report_count("instructions that it executes", FULL, results[0][0], results[1][0], 0.005)
    same = results[0][1] == results[1][1]
    report("its output", FULL, "the same" if same else "different", "the same", same)


def report_peak(race: Race, limit: float) -> None:
    ours = statistics.median(one.together for one in race.samples["graphpm"])
    theirs = race.megabytes(FULL)
    figures = f"{ours / theirs:.2f}x; {ours:.0f} MB against {theirs:.0f} MB"
    job = "peak memory of all its processes"
    report(job, FULL, figures, f"at most {limit}x", ours <= limit * theirs)


def all_targets(out: Path, rounds: int) -> None:
    full, thin = (
        Link(out, programs.objdump_inputs(lto, programs.ALL_TARGETS), "clang")
        for lto in ("-flto", "-flto=thin")
    )
    race = compare("objdump with all targets", full, thin, out, rounds)
    report_peak(race, 0.6)
    run_both(out, "-dxr", "/usr/bin/make")
    predict(full, thin, race, out, rounds, 40)


def small_workers(out: Path, rounds: int) -> None:
    """Passes run in a worker's child processes, which Dask does not count, and this does."""
    inputs = programs.objdump_inputs("-flto", programs.ALL_TARGETS)
    link = [GRAPHPM, "link", *inputs, "-o"]
    merged = [*link, out / "whole", "--merge=whole", "-j1"]
    whole = statistics.median(sample(merged).megabytes for _ in range(rounds))
    sample([*link, out / "threads"])
    with two_workers(out, f"--memory-limit={_SMALL_WORKER}MiB") as address:
        workers = [one for one in psutil.Process().children() if "worker" in one.cmdline()]
        on_cluster = [*link, out / "cluster", "--scheduler", address]
        peak = max(max(peaks(on_cluster, workers)) for _ in range(rounds)) >> 20
    job = f"objdump with all targets, on two Dask workers of {_SMALL_WORKER} MB"
    figures = f"{peak} MB at most on a worker, against {whole:.0f} MB"
    report(job, "--merge whole", figures, "within the limit", peak <= _SMALL_WORKER < whole)
    report_same_bytes("that program", "threads", out / "cluster", out / "threads")


def gold(out: Path, rounds: int) -> None:
    full, thin = (
        Link(out, programs.gold_inputs(lto), "clang++") for lto in ("-flto", "-flto=thin")
    )
    predict(full, thin, compare("gold", full, thin, out, rounds), out, rounds, 0)
    objects = programs.driver_objects("gtest_unittest")
    run_both(out, "-r", *objects, "--print-map", "-o", out / "joined.o")


def linux(out: Path, rounds: int) -> None:
    folders = kernel.linux(), kernel.linux("THIN")
    full, thin = (Link(folder, kernel.link_arguments(folder)) for folder in folders)
    predict(full, thin, compare("Linux", full, thin, out, rounds), out, rounds, 15)
