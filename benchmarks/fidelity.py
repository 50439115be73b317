"""How near a link's output is to that of lld's full LTO: its code, symbols and debug info."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import kernel
import programs
from measure import GRAPHPM, report
from programs import call

from graphpm.llvm.toolchain import find

_OURS, _PEER = GRAPHPM.with_name("graphpm-ld"), "lld, full LTO"
_WHOLE = "GRAPHPM_FLAGS=--merge=whole"
_CHAIN = 3000
# Addresses: of a branch's target, of what is reached from %rip, and in the disassembler's remarks.
_ADDRESSES = re.compile(r"\s*#.*|0x\w+ <.*>|-?0x\w+(?=\(%rip\))")


def _link_both(out: Path, inputs: Sequence[object]) -> tuple[Path, Path]:
    for linker, name in ((_OURS, "ours"), (find("ld.lld"), "full")):
        driver = (find("clang++"), "-O2", "-flto", "-fuse-ld=lld", f"--ld-path={linker}")
        call("env", _WHOLE, *driver, *inputs, "-o", out / name)
    return out / "ours", out / "full"


def _functions(path: Path) -> Counter[tuple[str, str]]:
    """Each name with its instructions, by a disassembler that knows nothing of graphpm."""
    text = call(find("llvm-objdump"), "-d", "--no-addresses", "--no-show-raw-insn", path)
    found: Counter[tuple[str, str]] = Counter()
    for name, body in re.findall(r"^<(.*)>:\n((?:.+\n)*)", text, re.M):
        lines = (_ADDRESSES.sub("", line).strip() for line in body.splitlines())
        found[name, "\n".join(line for line in lines if not re.match("int3|nop", line))] += 1
    return found


def _compare(name: str, ours: Path, theirs: Path) -> None:
    expected = _functions(theirs)
    same = (expected & _functions(ours)).total()
    share = same / expected.total()
    figures = f"{share:.2%}; {same:,} of {expected.total():,}"
    report(f"functions of {name} with the same code", _PEER, figures, "at least 99%", share >= 0.99)
    own, known = ({*call(find("llvm-nm"), "-j", path).split()} for path in (ours, theirs))
    added = len(own - known)
    report("its added symbols", _PEER, str(added), "at most 30", added <= 30)


def same_code(out: Path, rounds: int) -> None:
    _compare("objdump", *_link_both(out, programs.objdump_inputs("-flto")))
    _compare("gold", *_link_both(out, programs.gold_inputs()))
    _compare("gtest_unittest", *_link_both(out, programs.gtest_inputs()))


def same_kernel(out: Path, rounds: int) -> None:
    for linker, name in ((_OURS, "ours"), (find("ld.lld"), "full")):
        call(
            "env",
            "-C",
            kernel.linux(),
            _WHOLE,
            linker,
            *kernel.link_arguments(kernel.linux()),
            "-o",
            out / name,
        )
    _compare("Linux", out / "ours", out / "full")


def debug_size(out: Path, rounds: int) -> None:
    types = (f"struct s{n} {{ struct s{n + 1} *next; long n; }};" for n in range(_CHAIN))
    loop = "long n = 0; for (int i = 0; i < count; i++) n += p[i].n; return n;"
    users = (f"long f{n}(struct s{n} *p, int count) {{ {loop} }}" for n in range(_CHAIN))
    (out / "chain.c").write_text("\n".join([*types, *users]))
    programs.compile_all([(out / "chain.c", out / "chain.o")], "-O2", "-g", "-flto", "-fPIC")
    for name, inputs in (
        ("objdump", programs.objdump_inputs("-flto", "-g")),
        ("gtest_unittest", programs.gtest_inputs("-g")),
        (f"a chain of {_CHAIN:,} types", [out / "chain.o", "-shared"]),
    ):
        ours, theirs = map(_debug_bytes, _link_both(out, inputs))
        figures = f"{ours / theirs:.2f}x; {ours / 1e6:.2f} MB against {theirs / 1e6:.2f} MB"
        report(f"debug sections of {name}", _PEER, figures, "at most 1.3x", ours <= 1.3 * theirs)


def _debug_bytes(path: Path) -> int:
    sizes = re.findall(r"^\.debug\S*\s+(\d+)", call(find("llvm-size"), "-A", path), re.M)
    return sum(map(int, sizes))
