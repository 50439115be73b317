"""The benchmarks of `graphpm-ld`, `graphpm-cc` and the cache."""

import os
import shutil
from pathlib import Path

import programs
from measure import GRAPHPM, Command, Race, report

from graphpm.llvm.toolchain import find

_OURS = f"--ld-path={GRAPHPM.with_name('graphpm-ld')}"
FULL, THIN = "lld, full LTO", "ThinLTO with its cache"


def relink(out: Path, rounds: int) -> None:
    full, thin = programs.objdump_inputs("-flto"), programs.objdump_inputs("-flto=thin")
    caches = out / "caches"
    clang = (find("clang"), "-O2", "-fuse-ld=lld")

    def commands() -> dict[str, Command]:
        lto = (*clang, "-flto", *full)
        flags = f"GRAPHPM_FLAGS=--cache-dir {caches / 'ours'}"
        return {
            "graphpm": ["env", flags, *lto, _OURS, "-o", out / "ours"],
            FULL: [*lto, "-o", out / "full"],
            THIN: [
                *(*clang, "-flto=thin", *thin, "-o", out / "thin"),
                f"-Wl,--thinlto-jobs=2,--thinlto-cache-dir={caches / 'thin'}",
            ],
        }

    def empty() -> None:
        shutil.rmtree(caches, ignore_errors=True)

    before = commands()
    plain = [GRAPHPM, "link", *full, "-o", out / "plain"]
    race = Race({"graphpm": before["graphpm"], "graphpm link": plain}, rounds, empty)
    race.report_speed("cold, through graphpm-ld", "graphpm", "graphpm link", round(1 / 1.05, 3))
    programs.call(*before[THIN])

    race = Race(before, rounds)
    race.report_speed("relink with nothing changed", "graphpm", FULL, 15)
    race.report_speed("relink with nothing changed", "graphpm", THIN, 0.9)


def native(out: Path, rounds: int) -> None:
    objects = programs.driver_objects("gtest_unittest")
    link = (find("clang++"), "-fuse-ld=lld", *objects, "-o", os.devnull)
    race = Race({"graphpm": [*link, _OURS], "lld": link}, 10 * rounds)
    ours, theirs = race.seconds("graphpm"), race.seconds("lld")
    figures = f"{ours - theirs:.3f} s more; {ours:.3f} s against {theirs:.3f} s"
    report("a link with no bitcode", "lld", figures, "at most 0.02 s more", ours - theirs <= 0.02)


def idle_compile(out: Path, rounds: int) -> None:
    (out / "line.c").write_text("int twice(int n) { return 2 * n; }\n")
    words = ("-O2", "-flto", "-c", out / "line.c", "-o", out / "line.o")
    commands = {
        "graphpm": [GRAPHPM.with_name("graphpm-cc"), *words],
        "clang": [find("clang"), *words],
    }
    Race(commands, 20 * rounds).report_speed("compile one line", "graphpm", "clang", 0.5)
