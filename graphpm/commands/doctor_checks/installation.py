"""Checks of graphpm itself. They need no compiler."""

import os
import platform
import shlex
import shutil
import sys
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

from graphpm import allocator
from graphpm.commands.doctor_checks.finding import Finding, install, reinstall
from graphpm.commands.doctor_checks.trials import Failed, Trials, command
from graphpm.llvm import _build, toolchain

SAMPLE = """
define internal i32 @times(i32 %a, i32 %b) noinline {
  %product = mul i32 %a, %b
  ret i32 %product
}
define i32 @answer(i32 %n) {
  %product = call i32 @times(i32 %n, i32 7)
  ret i32 %product
}
"""
_PASS = """import graphpm as gp
@gp.function_pass(at="optimizer-last")
def mark(fn): fn.attributes["marked-by-doctor"] = "yes"
"""
_CALL = "import ctypes; print(ctypes.CDLL('./sample.so').answer(6))"


def package() -> Iterator[Finding]:
    own, named = command("graphpm-cc"), shutil.which("graphpm-cc")
    text = f"{version('graphpm')} on Python {platform.python_version()}, in {own.parent}"
    first = f'export PATH={shlex.quote(str(own.parent))}:"$PATH"'
    if named is None:
        yield Finding("note", "graphpm", f"{text}, which is not on the PATH", first)
    elif Path(named).resolve() != own.resolve():
        yield Finding("FAULT", "graphpm", f"{text}, but a build would run {named}", first)
    else:
        yield Finding("ok", "graphpm", text)


def engine(trials: Trials) -> Finding:
    """Optimizes in worker processes with a Python pass, links with lld, and calls the result."""
    text = f"{_build.LLVM_VERSION}, from {_build.LIBRARY if _build.BINDIR else 'the wheel'}"
    trials.write("sample.ll", SAMPLE)
    trials.write("mark.py", _PASS)
    try:
        trials.run(command("graphpm"), "opt", "-O2", "sample.ll", "-load-pass-plugin=mark.py",
                   "--grain=1", "--scheduler=processes", "-S", "-o", "marked.ll")  # fmt: skip
        if "marked-by-doctor" not in (trials.folder / "marked.ll").read_text():
            raise Failed("the Python pass left no mark")
        trials.run(command("graphpm"), "opt", "marked.ll", "--emit=obj", "-relocation-model=pic",
                   "-o", "sample.o")  # fmt: skip
        trials.run(command("graphpm-ld"), "-shared", "sample.o", "-o", "sample.so")
        trials.expect("42", sys.executable, "-c", _CALL)
    except Failed as problem:
        gone = _build.BINDIR and not Path(_build.LIBRARY).exists()
        again = install(f"libllvm{toolchain.MAJOR}", f"libllvm{toolchain.MAJOR}")
        return Finding("FAULT", "LLVM", f"{text}\n{problem}", again if gone else reinstall())
    return Finding("ok", "LLVM", f"{text}\noptimized with a Python pass, linked and ran a module")


def memory_allocator() -> Iterator[Finding]:
    slower = "LLVM runs slower without jemalloc"
    if "LD_PRELOAD" in allocator.users_environment():
        text = f"left to your LD_PRELOAD, which is {os.environ['LD_PRELOAD']!r}"
        yield Finding("note", "allocator", text, "unset LD_PRELOAD")
    elif allocator.can_preload():
        yield Finding("ok", "allocator", _build.JEMALLOC)
    elif Path(_build.JEMALLOC).exists():
        text = f"{slower}, and {_build.JEMALLOC} has a space or colon that LD_PRELOAD cannot take"
        copy = f"cp {shlex.quote(_build.JEMALLOC)} ~/ && export LD_PRELOAD=~/libjemalloc.so.2"
        yield Finding("note", "allocator", text, copy)
    else:
        remedy = install("libjemalloc2", "jemalloc") if _build.BINDIR else reinstall()
        yield Finding("note", "allocator", f"{slower}, which is not installed", remedy)
