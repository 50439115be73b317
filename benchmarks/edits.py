"""Relinks objdump after each of 28 small edits, beside ThinLTO with its cache."""

import re
import shutil
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import programs
from measure import GRAPHPM, Command, median_by, median_pair, report, report_same_bytes, sample

from graphpm.llvm.toolchain import find

_PEER = "ThinLTO with its cache"
FILES = {
    "main-objdump": "binutils/objdump.c",
    "main-dwarf": "binutils/dwarf.c",
    "main-stabs": "binutils/stabs.c",
    "libbfd-elf": "bfd/elf.c",
    "libbfd-archive": "bfd/archive.c",
    "libopcodes-arm-dis": "opcodes/arm-dis.c",
    "libiberty-cp-demangle": "libiberty/cp-demangle.c",
}
_HELPER = '__attribute__((noinline)) static void added(void) { __asm__ volatile ("nop"); }\n'
# Each is given the text before a function's opening brace, and after it.
EDITS: dict[str, Callable[[str, str], str]] = {
    "statement": lambda before, after: f'{before}{{ __asm__ volatile ("nop");{after}',
    "string": lambda before, after: f'{before}{{\n  __builtin_printf ("an edit");{after}',
    "function": lambda before, after: f"{_HELPER}{before}{{\n  added ();{after}",
}
# These name nothing new, so they usually leave the file's skeleton as it was.
_LOCAL_EDITS: dict[str, Callable[[str, str], str]] = {
    "variable": lambda before, after: f"{before}{{\n  volatile int added = 1;{after}",
}


def _versions(text: str) -> Iterator[tuple[str, str]]:
    """The edits are a quarter, a half and three quarters of the way through the functions, of which
    those inside an #if do not count."""
    braces, depth = [], 0
    for match in re.finditer(r"(?m)^# *(if|endif)|\)\n(\{)$", text):
        depth += {"if": 1, "endif": -1}.get(match[1], 0)
        braces += [match.start(2)] if match[2] and not depth else []
    yield "original", text
    for quarter, (name, edit) in zip((1, 2, 3, 2), (EDITS | _LOCAL_EDITS).items(), strict=True):
        at = braces[len(braces) * quarter // 4]
        yield name, edit(text[:at], text[at + 1 :])


@programs.once
def objdump_edits(folder: Path, *flags: str) -> None:
    """MODULE.EDIT.full.o and MODULE.EDIT.thin.o. A source has the same path in each version."""
    build = programs.binutils()

    def compile_(module: str) -> None:
        source, own = folder / Path(FILES[module]).name, Path(FILES[module]).parent
        folders = (own, "source" / own, "bfd", "source/bfd", "source/include", "source/zlib")
        words = [find("clang"), "-O2", "-w", *flags, *(f"-I{build / one}" for one in folders)]
        words += [
            "-DHAVE_CONFIG_H",
            '-DLOCALEDIR=""',
            "-DOBJDUMP_PRIVATE_VECTORS=",
            "-c",
            str(source),
        ]
        for name, text in _versions((build / "source" / FILES[module]).read_text()):
            source.write_text(text)
            for kind in ("full", "thin"):
                programs.call(*words, f"-flto={kind}", "-o", folder / f"{module}.{name}.{kind}.o")

    with ThreadPoolExecutor(programs.CPUS) as pool:
        list(pool.map(compile_, FILES))


def _relinks(out: Path, rounds: int, target: float, *flags: str) -> None:
    edited, clang = objdump_edits(*flags), (find("clang"), "-O2", "-fuse-ld=lld")
    inputs = {}
    for kind, lto in (("full", "-flto"), ("thin", "-flto=thin")):
        (out / kind).mkdir()
        inputs[kind] = [
            shutil.copy(one, out / kind)
            for one in sorted(programs.objdump(lto, *flags).glob("*.o"))
        ]

    def use(module: str, version: str) -> None:
        for kind in inputs:
            shutil.copy(edited / f"{module}.{version}.{kind}.o", out / kind / f"{module}.o")

    cold = [*clang, f"--ld-path={GRAPHPM.with_name('graphpm-ld')}", "-flto", *inputs["full"], "-o"]
    ours: Command = ["env", f"GRAPHPM_FLAGS=--cache-dir {out / 'ours'}", *cold, out / "warm"]
    theirs: Command = [*clang, "-flto=thin", *inputs["thin"], "-o", out / "peer"]
    theirs = [*theirs, f"-Wl,--thinlto-jobs=2,--thinlto-cache-dir={out / 'theirs'}"]
    for module in FILES:
        use(module, "original")
    sample(ours), sample(theirs)
    caches = {out / name: out / f"{name}-before" for name in ("ours", "theirs")}
    for cache, before in caches.items():
        shutil.copytree(cache, before)
    times = defaultdict[tuple[str, str], list[tuple[float, float]]](list)
    for _ in range(rounds):
        for cache, before in caches.items():
            shutil.rmtree(cache)
            shutil.copytree(before, cache)
        for module, edit in product(FILES, EDITS | _LOCAL_EDITS):
            use(module, edit)
            times[module, edit].append((sample(ours).seconds, sample(theirs).seconds))
            use(module, "original")

    # Each edit counts with its median round, so the range is from the worst edit to the best.
    typical = {key: median_by(lambda t: t[1] / t[0], own) for key, own in times.items()}
    usual = [typical[key] for key in product(FILES, EDITS)]
    median, figures = median_pair(usual)
    met = median >= target and all(peer / own >= 0.5 for own, peer in usual)
    job = " ".join(["relink after an edit", *flags])
    report(job, _PEER, figures, f"at least {target}x, and 0.5x at worst", met)
    for key in sorted(product(FILES, EDITS), key=lambda k: typical[k][1] / typical[k][0])[:3]:
        own, peer = typical[key]
        figures = f"{peer / own:.2f}x as fast; {own:.2f} s against {peer:.2f} s"
        report(f"among the worst: a new {key[1]} in {FILES[key[0]]}", _PEER, figures)
    local = [typical[key] for key in product(FILES, _LOCAL_EDITS)]
    report("after one that names nothing new", _PEER, median_pair(local)[1])
    use(module, edit)
    programs.call(*cold, out / "cold")
    report_same_bytes("the last of those programs", "no cache", out / "cold", out / "warm")


def edits(out: Path, rounds: int) -> None:
    _relinks(out, rounds, 2.5)


def edits_with_debug_info(out: Path, rounds: int) -> None:
    _relinks(out, rounds, 1.5, "-g")
