"""The wheel that `make wheel` builds: how long it takes to install, and how fast it is."""

import sys
import time
from pathlib import Path

import programs
from measure import GRAPHPM, Race, report

_ROOT = Path(__file__).resolve().parent.parent
_PEER = "the source build"


def wheel(out: Path, rounds: int) -> None:
    programs.call("make", "wheel", f"PYTHON={sys.executable}", cwd=_ROOT)
    (built,) = _ROOT.glob("dist/*.whl")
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

    for job, words, times in (
        ("link objdump", ("link", *programs.objdump_inputs("-flto")), rounds),
        ("gtest_unittest", ("opt", "-O2", programs.large_modules() / "gtest_unittest.bc"), rounds),
        ("a tiny module", ("opt", "-O2", out / "tiny.ll"), 10 * rounds),
    ):
        commands = {
            "wheel": [ours, *words, "-o", out / "ours"],
            _PEER: [GRAPHPM, *words, "-o", out / "theirs"],
        }
        Race(commands, times).report_speed(f"{job}, from the wheel", "wheel", _PEER, 0.97)
        same = (out / "ours").read_bytes() == (out / "theirs").read_bytes()
        report("its output", _PEER, "identical" if same else "different", "identical", same)
