"""The wheel that `make wheel` builds: how long it takes to install, and how fast it is."""

import sys
import time
from pathlib import Path

import programs
from measure import GRAPHPM, Race, report

from graphpm.llvm.toolchain import MAJOR, find, wheel_for

_ROOT = Path(__file__).resolve().parent.parent
_PEER = "the source build"


def _built() -> Path:
    """The one in dist/, unless the source has changed since."""
    pattern = f"dist/{wheel_for(MAJOR)}"
    sources = (_ROOT / name for name in ("graphpm", "schedulers", "serialization", "tools/wheel"))
    edited = max(
        path.stat().st_mtime
        for one in sources
        for path in one.rglob("*.[chp]*")
        if path.suffix != ".pyc"
    )
    if not any(path.stat().st_mtime > edited for path in _ROOT.glob(pattern)):
        programs.call("make", "wheel", f"PYTHON={sys.executable}", f"LLVM={MAJOR}", cwd=_ROOT)
    (built,) = _ROOT.glob(pattern)
    return built


def wheel(out: Path, rounds: int) -> None:
    built = _built()
    (out / "tiny.ll").write_text("define i32 @f(i32 %x) {\n  ret i32 %x\n}\n")
    programs.call(sys.executable, "-m", "venv", out / "venv")
    ours = out / "venv/bin/graphpm"

    start = time.monotonic()
    programs.call(ours.with_name("pip"), "install", "--no-cache-dir", built)
    programs.call(ours, "opt", "-O2", out / "tiny.ll", "-o", out / "tiny.bc")
    seconds = time.monotonic() - start
    report("pip install, then optimize a module", "", f"{seconds:.1f} s", "30 s", seconds < 30)
    (package,) = out.glob("venv/lib/*/site-packages/graphpm")
    installed = sum(path.stat().st_size for path in package.rglob("*"))
    size = f"{built.stat().st_size / 1e6:.1f} MB, and {installed / 1e6:.0f} MB installed"
    report(built.name, "", size)

    full, thin = programs.objdump_inputs("-flto"), programs.objdump_inputs("-flto=thin")
    lld = (find("clang"), "-O2", "-fuse-ld=lld", "-o", out / "lld")
    linkers = {
        "full LTO": ([*lld, "-flto", *full], None),
        "ThinLTO": ([*lld, "-flto=thin", *thin, "-Wl,--thinlto-jobs=2"], 1.3),
    }
    gtest = programs.large_module("gtest_unittest") / "module.bc"
    for job, words, times, target, peers in (
        ("link objdump", ("link", *full), rounds, 1.15, linkers),
        ("optimize gtest_unittest", ("opt", "-O2", gtest), rounds, 1.15, {}),
        ("optimize a tiny module", ("opt", "-O2", out / "tiny.ll"), 10 * rounds, 0.97, {}),
    ):
        commands = {
            "wheel": [ours, *words, "-o", out / "ours"],
            _PEER: [GRAPHPM, *words, "-o", out / "theirs"],
            **{name: command for name, (command, _) in peers.items()},
        }
        race = Race(commands, times)
        race.report_speed(f"{job}, from the wheel", "wheel", _PEER, target)
        same = (out / "ours").read_bytes() == (out / "theirs").read_bytes()
        report("its output", _PEER, "identical" if same else "different", "identical", same)
        for name, (_, wanted) in peers.items():
            race.report_speed(f"{job}, from the wheel", "wheel", name, wanted)
            race.report_speed(f"{job}, from source", _PEER, name)
