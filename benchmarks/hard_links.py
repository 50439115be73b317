"""Links that cannot go by regions, beside full LTO."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import programs
from large import FULL, Link
from measure import GRAPHPM, Race, report, report_count, text_size
from programs import call, once, unpack

from graphpm.llvm.toolchain import find

_LINKER = GRAPHPM.with_name("graphpm-ld")
_CFI_FLAGS = "-fvisibility=hidden -fwhole-program-vtables -fsanitize=cfi -g -gsplit-dwarf".split()
_WHOLE_CODE = {
    "AArch64 at -Oz": ("--target=aarch64-linux-gnu", "-Oz"),
    "32-bit ARM": ("--target=arm-linux-gnueabihf", "-O2"),
}


def _race(link: Link, out: Path, rounds: int) -> Race:
    ours, full = link.by(_LINKER, out / "ours"), link.by(find("ld.lld"), out / "full")
    return Race({"graphpm": ours, FULL: full}, rounds)


@once
def lua(folder: Path, *flags: str) -> None:
    unpack("lua5.4", folder / "source")
    sources = (path for path in folder.glob("source/src/*.c") if path.stem != "luac")
    programs.compile_all([(path, folder / f"{path.stem}.o") for path in sources], "-flto", *flags)


@once
def leveldb(folder: Path) -> None:
    """The library and its tests as one program, with googletest."""
    unpack("leveldb", source := folder / "source")
    roots = source, programs.GOOGLETEST, programs.GOOGLETEST.with_name("googlemock")
    files = [*source.glob("[dtu]*/*.cc"), *source.glob("helpers/*/*.cc")]
    files += roots[1] / "src/gtest-all.cc", roots[2] / "src/gmock-all.cc"
    includes = (f"-I{root}/{name}" for root in roots for name in ("", "include"))
    flags = "-O2", "-flto", *_CFI_FLAGS, "-DLEVELDB_PLATFORM_POSIX", *includes
    kept = [path for path in files if not re.search("windows|posix_test|dbutil", path.name)]
    with ThreadPoolExecutor(programs.CPUS) as pool:
        words = ((*flags, f"-Dmain=main_{p.stem.replace('-', '')}", "-w", "-c", p) for p in kept)
        list(pool.map(lambda own: call(find("clang++"), *own, cwd=folder), words))
    call(find("clang++"), *flags, "-c", roots[1] / "src/gtest_main.cc", cwd=folder)


def devirtualized(out: Path, rounds: int) -> None:
    link = Link(out, [*sorted(leveldb().glob("*.o")), *_CFI_FLAGS, "-lbenchmark"], "clang++")
    job = "link LevelDB with -fwhole-program-vtables, CFI and split DWARF"
    _race(link, out, rounds).report_speed(job, "graphpm", FULL, 1.5)
    report_count("its .text", FULL, text_size(out / "ours"), text_size(out / "full"), 0.005)
    passed = call(out / "ours", "--gtest_filter=Table*:Cache*:Log*").splitlines()[-1]
    report("some of its tests", "", passed.replace("[  PASSED  ]", "passed:"))


def whole_code(out: Path, rounds: int) -> None:
    """Here code generation cannot be split, so all that graphpm can do is to add little."""
    (out / "empty.c").write_text("int main() {}")
    for name, flags in _WHOLE_CODE.items():
        call(find("clang"), "-flto", *flags, "-c", "empty.c", cwd=out)
        empty = _race(Link(out, ["empty.o", *flags], "clang"), out, 5)
        race = _race(
            Link(out, [*sorted(lua(*flags).glob("*.o")), *flags, "-lm"], "clang"), out, rounds
        )
        race.report_speed(f"link Lua for {name}", "graphpm", FULL)
        start_up = empty.seconds("graphpm") - empty.seconds(FULL)
        ratio = (race.seconds("graphpm") - start_up) / race.seconds(FULL)
        figures = f"{ratio:.2f}x the time, without {start_up:.2f} s of start-up"
        report("that link", FULL, figures, "at most 1.1x", ratio <= 1.1)
