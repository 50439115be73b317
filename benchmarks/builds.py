"""The benchmarks of `graphpm-ld` and the cache."""

import os
import shutil
from collections import Counter
from pathlib import Path

import programs
from measure import GRAPHPM, Command, Race, report

import graphpm as gp
from graphpm.llvm.toolchain import find

_OURS = f"--ld-path={GRAPHPM.with_name('graphpm-ld')}"
FULL, THIN = "lld, full LTO", "ThinLTO with its cache"


def relink(out: Path, rounds: int) -> None:
    full, thin = programs.objdump_inputs("-flto"), programs.objdump_inputs("-flto=thin")
    edited, caches = programs.objdump_edited(), out / "caches"
    clang = (find("clang"), "-O2", "-fuse-ld=lld")

    def commands(full_first: Path, thin_first: Path) -> dict[str, Command]:
        """objdump.o has the same path before and after its edit, as in a real build."""
        shutil.copy(full_first, out / "full.o")
        shutil.copy(thin_first, out / "thin.o")
        lto = (*clang, "-flto", out / "full.o", *full[1:])
        flags = f"GRAPHPM_FLAGS=--cache-dir {caches / 'ours'}"
        return {
            "graphpm": ["env", flags, *lto, _OURS, "-o", out / "ours"],
            FULL: [*lto, "-o", out / "full"],
            THIN: [
                *(*clang, "-flto=thin", out / "thin.o", *thin[1:], "-o", out / "thin"),
                f"-Wl,--thinlto-jobs=2,--thinlto-cache-dir={caches / 'thin'}",
            ],
        }

    def empty() -> None:
        shutil.rmtree(caches, ignore_errors=True)

    def as_before_the_edit() -> None:
        empty()
        shutil.copytree(out / "filled", caches)

    before = commands(full[0], thin[0])
    plain = [GRAPHPM, "link", *full, "-o", out / "plain"]
    race = Race({"graphpm": before["graphpm"], "graphpm link": plain}, rounds, empty)
    race.report_speed("cold, through graphpm-ld", "graphpm", "graphpm link", round(1 / 1.05, 3))
    programs.call(*before[THIN])
    shutil.copytree(caches, out / "filled")

    race = Race(before, rounds)
    race.report_speed("relink with nothing changed", "graphpm", FULL, 15)
    race.report_speed("relink with nothing changed", "graphpm", THIN, 0.9)

    after = commands(edited / "full.o", edited / "thin.o")
    race = Race(after, rounds, as_before_the_edit)
    race.report_speed("relink after a one-line edit", "graphpm", FULL, 4)
    race.report_speed("relink after a one-line edit", "graphpm", THIN)
    as_before_the_edit()
    env, flags, *command = after["graphpm"]
    programs.call(env, f"{flags} --trace {out / 'trace'}", *command)
    spans = gp.Trace.read(out / "trace").spans
    found = Counter(s.details["cache"] for s in spans if {"cache", "shard"} <= s.details.keys())
    share = found["miss"] / found.total()
    figures = f"{share:.1%}; {found['miss']} of {found.total()}"
    report("shards recompiled", "", figures, "at most 5%", share <= 0.05)
    warm = (out / "ours").read_bytes()
    programs.call(*command)
    same = (out / "ours").read_bytes() == warm
    report("that program", "no cache", "identical" if same else "different", "identical", same)


def native(out: Path, rounds: int) -> None:
    objects = sorted(programs.drivers().glob("gtest_unittest-*.o"))
    link = (find("clang++"), "-fuse-ld=lld", *objects, "-o", os.devnull)
    race = Race({"graphpm": [*link, _OURS], "lld": link}, 10 * rounds)
    ours, theirs = race.seconds("graphpm"), race.seconds("lld")
    figures = f"{ours - theirs:.3f} s more; {ours:.3f} s against {theirs:.3f} s"
    report("a link with no bitcode", "lld", figures, "at most 0.02 s more", ours - theirs <= 0.02)
