"""Links that have a profile, beside full LTO. Each program is trained on other work than the work
whose instructions are counted."""

import shlex
import shutil
from pathlib import Path

import programs
from large import FULL, Link
from measure import (
    GRAPHPM,
    Race,
    executed,
    report,
    report_count,
    report_parallelism,
    text_size,
    traced,
)
from programs import CPUS, call, once, unpack

from graphpm.llvm.toolchain import find

# A build's own links only have to work, as a profile's counts do not depend on them. This notes the
# folder and arguments of each, and spends little time on it.
_QUICK_LINKER = """#!/bin/sh
for word; do [ "$before" != -o ] || output=$word; before=$word; done
printf '%s\\0' "$PWD" "$@" > "$output.args"
exec {lld} "$@" --lto-O0 --lto-CGO1
"""
_PYTHON_WORK = """import ast, decimal, difflib, json, re
text = open(difflib.__file__).read()
words = re.findall(r"\\w+", ast.unparse(ast.parse(text)))
print(len(json.loads(json.dumps(sorted(words)))), sum(map(decimal.Decimal, range(9999))))
print(difflib.SequenceMatcher(None, words[:3000], words[1000:]).ratio())
"""


def quick_linker(folder: Path) -> str:
    (script := folder / "quick-ld").write_text(
        _QUICK_LINKER.format(lld=shlex.quote(find("ld.lld")))
    )
    script.chmod(0o755)
    return f"-fuse-ld=lld --ld-path={script}"


def recorded_link(output: Path) -> Link:
    folder, *words = Path(f"{output}.args").read_text().split("\0")[:-1]
    del words[words.index("-o") : words.index("-o") + 2]
    return Link(Path(folder), words)


def _merged(folder: Path) -> str:
    """Returns the option that uses the profiles in the folder."""
    call(find("llvm-profdata"), "merge", *folder.glob("*.profraw"), "-o", folder / "all.profdata")
    return f"-fprofile-use={folder}/all.profdata"


@once
def cpython(folder: Path) -> None:
    unpack("python3.11", source := folder / "source")
    tools = {"CC": "clang", "LLVM_AR": "llvm-ar", "LLVM_PROFDATA": "llvm-profdata"}
    call(
        *("./configure", "--enable-optimizations", "--with-lto=full", "--without-ensurepip"),
        *(f"{variable}={find(tool)}" for variable, tool in tools.items()),
        f"LDFLAGS={quick_linker(folder)} -Qunused-arguments",
        cwd=source,
    )
    call("make", f"-j{CPUS}", cwd=source)
    call(find("llvm-strip"), *source.glob("build/lib.*/*.so"))  # Valgrind cannot read their DWARF.


@once
def zstd(folder: Path) -> None:
    unpack("libzstd", source := folder / "source")

    def build(profile: str) -> None:
        call(
            *("make", f"-j{CPUS}", "-C", "programs", "zstd", f"CC={find('clang')}"),
            *("HAVE_ZLIB=0", "HAVE_LZMA=0", "HAVE_LZ4=0", "BUILD_DIR=obj"),
            f"MOREFLAGS=-g -flto {profile} {quick_linker(folder)} -Qunused-arguments",
            cwd=source,
        )

    build(f"-fprofile-generate={folder}")
    call("sh", "-c", "cat lib/*/*.c programs/zstd > sample", cwd=source)
    call("programs/zstd", "-b1", "-e16", "-i0", "sample", cwd=source)
    shutil.rmtree(source / "programs/obj")
    build(_merged(folder))


@once
def objdump_with_profile(folder: Path) -> None:
    modules = sorted(programs.objdump_modules().glob("*.bc"))
    pairs = [(path, folder / f"{path.stem}.o") for path in modules]
    link = (find("clang"), "-O2", "-flto", *quick_linker(folder).split(), *(o for _, o in pairs))

    def build(profile: str) -> None:
        programs.compile_all(pairs, "-O2", "-flto", profile)
        call(*link, profile, "-o", folder / "objdump")

    build(f"-fprofile-generate={folder}")
    call(folder / "objdump", "-dxr", "/usr/bin/tar", "/usr/bin/sed")
    build(_merged(folder))


def _compare(name: str, output: Path, out: Path, rounds: int, parallelism: int, *work: str) -> None:
    link, linker, trace = recorded_link(output), GRAPHPM.with_name("graphpm-ld"), out / "trace.json"
    commands = {
        "graphpm": link.by(linker, out / "ours"),
        FULL: link.by(find("ld.lld"), out / "full"),
    }
    Race(commands, rounds).report_speed(f"link {name} with a profile", "graphpm", FULL, 1.9)
    report_count("its .text", FULL, text_size(out / "ours"), text_size(out / "full"), 0.005)
    results = []
    program = output.with_name("measured")  # CPython looks for its library beside itself.
    for side in ("ours", "full"):
        call(find("llvm-strip"), out / side, "-o", program)
        results.append(executed(program, *work, PYTHONHASHSEED="0"))
    report_count("instructions that it executes", FULL, results[0][0], results[1][0], 0.005)
    same = results[0][1] == results[1][1]
    report("its output", FULL, "the same" if same else "different", "the same", same)
    tracing = link.by(linker, out / "ours", own=f"--trace {trace}")
    report_parallelism(traced(tracing, trace, rounds), parallelism)


def profiled_cpython(out: Path, rounds: int) -> None:
    _compare("CPython", cpython() / "source/python", out, rounds, 10, "-c", _PYTHON_WORK)


def profiled_zstd(out: Path, rounds: int) -> None:
    work = ("--single-thread", "-9", "-c", "/usr/bin/make", "/usr/bin/tar")
    _compare("zstd", zstd() / "source/programs/obj/zstd", out, rounds, 0, *work)


def profiled_objdump(out: Path, rounds: int) -> None:
    _compare("objdump", objdump_with_profile() / "objdump", out, rounds, 0, "-dxr", "/usr/bin/make")
