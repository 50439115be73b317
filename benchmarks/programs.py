"""Builds the real programs that the benchmarks use, from Debian's source packages.

Each is built once, outside the checkout: in $GRAPHPM_BENCH_DIR, or else ~/.cache/graphpm-bench.
"""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import wraps
from pathlib import Path

from graphpm.llvm.toolchain import find

HOME = Path(os.environ.get("GRAPHPM_BENCH_DIR") or Path.home() / ".cache/graphpm-bench").resolve()
CPUS = len(os.sched_getaffinity(0))
GOOGLETEST = Path("/usr/src/googletest/googletest")
GOOGLEMOCK = GOOGLETEST.with_name("googlemock")
_INCLUDES = [
    f"-I{root}{inside}" for root in (GOOGLETEST, GOOGLEMOCK) for inside in ("", "/include")
]
_INCLUDES.append("-I/usr/share/duktape")
UNOPTIMIZED = ("-O2", "-Xclang", "-disable-llvm-passes")

_CONFIGURE = (
    *("--disable-nls", "--disable-gdb", "--disable-gprofng", "--disable-werror"),
    *("--disable-shared", "--without-zstd", "--without-debuginfod"),
    "--enable-targets=x86_64-linux-gnu,aarch64-linux-gnu,arm-linux-gnueabi,riscv64-linux-gnu,"
    "powerpc64-linux-gnu,mips64-linux-gnu",
)
ALL_TARGETS = "--enable-targets=all"  # Among the flags of objdump, in place of those six.
_OBJECTS = (
    *("objdump", "dwarf", "prdbg", "demanguse", "rddbg", "debug"),
    *("stabs", "rdcoff", "bucomm", "version", "filemode", "elfcomm"),
)
_ARCHIVES = (
    *("opcodes/.libs/libopcodes.a", "libctf/.libs/libctf.a", "bfd/.libs/libbfd.a"),
    *("zlib/libz.a", "libiberty/libiberty.a", "libsframe/.libs/libsframe.a"),
)


def _objects(flags: Sequence[str]) -> tuple[str, ...]:
    return (*_OBJECTS, "od-xcoff") if ALL_TARGETS in flags else _OBJECTS


def call(*command: object, cwd: Path | None = None) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, cwd=cwd, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"{' '.join(words)[:300]} failed:\n{done.stderr[-3000:]}")
    return done.stdout


def once(build: Callable[..., None]) -> Callable[..., Path]:
    """Calls `build(folder, *variant)` unless an earlier call finished, and gives the folder."""

    @wraps(build)
    def built(*variant: str) -> Path:
        folder = HOME / "".join([build.__name__, *variant])
        if not (folder / ".done").exists():
            print(f"building {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            build(folder, *variant)
            (folder / ".done").touch()
        return folder

    return built


def unpack(package: str, folder: Path) -> None:
    """The upstream source of one of Debian's source packages."""
    call(sys.executable, Path(__file__).parents[1] / "tools/package_sources.py", package, folder)


def compile_all(pairs: Sequence[tuple[Path, Path]], *flags: object) -> None:
    with ThreadPoolExecutor(CPUS) as pool:
        list(pool.map(lambda p: call(find("clang"), *flags, "-w", "-c", p[0], "-o", p[1]), pairs))


@once
def binutils(folder: Path, *flags: str) -> None:
    """binutils' own build, stopped at unoptimized bitcode."""
    (tarball,) = Path("/usr/src/binutils").glob("binutils-*.tar.xz")
    (folder / "source").mkdir()
    for_clang = [flag for flag in flags if flag != ALL_TARGETS]
    call("tar", "xf", tarball, "--strip-components=1", "-C", folder / "source")
    tools = {"CC": "clang", "AR": "llvm-ar", "RANLIB": "llvm-ranlib", "NM": "llvm-nm"}
    call(
        "source/configure",
        *_CONFIGURE,
        *({ALL_TARGETS} & {*flags}),
        *(f"{variable}={find(tool)}" for variable, tool in tools.items()),
        f"CFLAGS={' '.join([*UNOPTIMIZED, '-flto', *for_clang])}",
        "LDFLAGS=-fuse-ld=lld -Wl,--lto-O0",
        cwd=folder,
    )
    make = ("make", f"-j{CPUS}", "MAKEINFO=true")
    libraries = ("all-bfd", "all-opcodes", "all-libctf", "all-libsframe")
    call(*make, *libraries, "configure-binutils", cwd=folder)
    call(*make, "-C", "binutils", *(f"{name}.o" for name in _objects(flags)), cwd=folder)


@once
def objdump_modules(folder: Path, *flags: str) -> None:
    """The unoptimized modules that objdump's link takes, named LIBRARY-MEMBER.bc."""
    build = binutils(*flags)
    objects = [build / f"binutils/{name}.o" for name in _objects(flags)]
    why = folder / "why-extract"
    call(
        *(find("clang"), "-fuse-ld=lld", *objects, *(build / name for name in _ARCHIVES)),
        *(f"-Wl,--why-extract={why},--lto-O0,--lto-emit-llvm", "-o", os.devnull),
    )
    needed = {line.split("\t")[1] for line in why.read_text().splitlines()[1:]}
    for path in objects:
        shutil.copy(path, folder / f"main-{path.stem}.bc")
    for archive in (build / name for name in _ARCHIVES):
        for member in call(find("llvm-ar"), "t", archive).split():
            if f"{archive}({member})" in needed:
                call(find("llvm-ar"), "x", archive, member, cwd=folder)
                (folder / member).rename(folder / f"{archive.stem}-{Path(member).stem}.bc")


@once
def objdump(folder: Path, lto: str, *flags: str) -> None:
    """Those modules compiled with `lto`, such as -flto=thin, and put back in their archives."""
    modules = sorted(objdump_modules(*flags).glob("*.bc"))
    compile_all([(path, folder / f"{path.stem}.o") for path in modules], "-O2", lto)
    for name in _ARCHIVES:
        members = sorted(folder.glob(f"{Path(name).stem}-*.o"))
        call(find("llvm-ar"), "rcs", folder / Path(name).name, *members)


def objdump_inputs(lto: str, *flags: str) -> list[Path]:
    folder = objdump(lto, *flags)
    objects = [folder / f"main-{name}.o" for name in _objects(flags)]
    return [*objects, *(folder / Path(name).name for name in _ARCHIVES)]


@once
def gold(folder: Path, lto: str) -> None:
    """binutils' other linker, a C++ program, as far as its objects."""
    source = binutils() / "source"
    flags = f"-O2 {lto} -w -I{binutils() / 'bfd'}"  # It includes ../bfd/bfdver.h.
    call(
        *(source / "gold/configure", "--disable-nls", "--disable-werror", "--without-zstd"),
        *("--enable-gold", f"CC={find('clang')}", f"CXX={find('clang++')}", "LDFLAGS=-fuse-ld=lld"),
        *(f"AR={find('llvm-ar')}", f"RANLIB={find('llvm-ranlib')}"),
        *(f"CFLAGS={flags}", f"CXXFLAGS={flags} -std=c++14"),
        cwd=folder,
    )
    call("make", "yyscript.h", cwd=folder)
    call("make", f"-j{CPUS}", "libgold.a", "main.o", "x86_64.o", "i386.o", cwd=folder)


@once
def gold_libraries(folder: Path, lto: str) -> None:
    for archive in (binutils() / "libiberty/libiberty.a", binutils() / "zlib/libz.a"):
        members = [folder / name for name in call(find("llvm-ar"), "t", archive).split()]
        call(find("llvm-ar"), "x", archive, cwd=folder)
        compile_all([(path, path) for path in members], "-O2", lto, "-xir")
        call(find("llvm-ar"), "rcs", folder / archive.name, *members)


def gold_inputs(lto: str = "-flto") -> list[Path]:
    own = [gold(lto) / name for name in ("main.o", "x86_64.o", "i386.o", "libgold.a")]
    return [*own, *sorted(gold_libraries(lto).glob("*.a"))]


@once
def sqlite(folder: Path) -> None:
    """Its amalgamation, and its shell."""
    unpack("sqlite3", folder / "source")
    call("source/configure", f"CC={find('clang')}", cwd=folder)
    call("make", "sqlite3.c", "shell.c", cwd=folder)


@once
def large_module(folder: Path, name: str) -> None:
    """One large source file as module.bc, unoptimized."""
    source = {
        "duktape": lambda: Path("/usr/share/duktape/duktape.c"),
        "gtest_unittest": lambda: GOOGLETEST / "test/gtest_unittest.cc",
        "gmock": lambda: GOOGLEMOCK / "test/gmock-actions_test.cc",
        "sqlite": lambda: sqlite() / "sqlite3.c",
    }[name]()
    compile_all([(source, folder / "module.bc")], *UNOPTIMIZED, "-emit-llvm", *_INCLUDES)


@once
def objdump_merged(folder: Path) -> None:
    call(find("llvm-link"), *sorted(objdump_modules().glob("*.bc")), "-o", folder / "objdump.bc")


@once
def driver(folder: Path, name: str) -> None:
    """The objects that make a program of a large module."""
    of_gtest = [GOOGLETEST / "src/gtest-all.cc", GOOGLETEST / "src/gtest_main.cc"]
    sources = {
        "duktape": lambda: [Path(__file__).with_name("duktape_main.c")],
        "gtest_unittest": lambda: of_gtest,
        "gmock": lambda: [*of_gtest, GOOGLEMOCK / "src/gmock-all.cc"],
        "sqlite": lambda: [sqlite() / "shell.c"],
    }[name]()
    compile_all([(path, folder / f"{path.stem}.o") for path in sources], "-O1", *_INCLUDES)


def driver_objects(name: str) -> list[Path]:
    return sorted(driver(name).glob("*.o"))


@once
def gtest(folder: Path, *flags: str) -> None:
    names = ("test/gtest_unittest.cc", "src/gtest-all.cc", "src/gtest_main.cc")
    pairs = [(GOOGLETEST / name, folder / f"{Path(name).stem}.o") for name in names]
    compile_all(pairs, "-O2", "-flto", *flags, *_INCLUDES)


def gtest_inputs(*flags: str) -> list[Path]:
    return sorted(gtest(*flags).glob("*.o"))
