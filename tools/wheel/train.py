"""Gives LLVM typical work, so that BOLT can learn which of its code is hot.

    python train.py compile DEBIAN FOLDER    # makes bitcode, with any graphpm
    python train.py run FOLDER               # works on it, with the instrumented one

The programs are Debian's libraries of headers, unpacked in DEBIAN, and `sample.rs`. None of them is
among the benchmarks. All the work is done in this one process, as only a process that ends normally
writes its profile.
"""

import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path

import graphpm as gp
from graphpm.llvm.toolchain import find

HERE = Path(__file__).resolve().parent
STB = {
    "image": "STB_IMAGE",
    "truetype": "STB_TRUETYPE",
    "vorbis": "STB_VORBIS",
    "sprintf": "STB_SPRINTF",
    "c_lexer": "STB_C_LEXER",
    "image_write": "STB_IMAGE_WRITE",
    "ds": "STB_DS",
    "dxt": "STB_DXT",
}
WITH_DEBUG_INFO = ("truetype", "sprintf", "ds")
UNOPTIMIZED = ("-Xclang", "-disable-llvm-passes", "-emit-llvm")


def compile_all(debian: Path, folder: Path) -> None:
    clang = (find("clang"), "-O2", "-fPIC", "-w", "-c", "-idirafter", debian / "usr/include")
    rustc = (
        debian / "usr/bin/rustc",
        HERE / "sample.rs",
        "--edition=2021",
        "--emit=llvm-bc",
        "-Copt-level=3",
        "-Ccodegen-units=1",
    )
    commands = [
        (*clang, "-flto", HERE / "json.cpp", "-o", "json.cxx.o"),
        (*clang, "-flto", "-g", HERE / "checks.cpp", "-o", "checks.cxx.o"),
        (*clang, *UNOPTIMIZED, HERE / "format.cpp", "-o", "format.bc"),
        (*rustc, "-Cno-prepopulate-passes", "-o", "rust.unoptimized"),
        (*rustc, "-g", "-Clinker-plugin-lto", "-o", "rust.thin"),
    ]
    for name, macro in STB.items():
        source = (f"-D{macro}_IMPLEMENTATION", "-xc", debian / f"usr/include/stb/stb_{name}.h")
        flags = ("-include", "string.h", *["-g"] * (name in WITH_DEBUG_INFO))
        commands.append((*clang, "-flto", *flags, *source, "-o", f"{name}.c.o"))
        if name in ("image_write", "c_lexer"):
            commands.append((*clang, *UNOPTIMIZED, *flags, *source, "-o", f"{name}.bc"))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda command: subprocess.run(command, cwd=folder, check=True), commands))


def run(folder: Path) -> None:
    """Prints a digest of each output."""
    for result in results(folder):
        print(sha256(result.data).hexdigest())


def results(folder: Path) -> Iterator[gp.Result]:
    for pattern, merge in (
        ("*.c.o", "regions"),
        ("json.cxx.o", "whole"),
        ("checks.cxx.o", "regions"),
    ):
        inputs = sorted(folder.glob(pattern))
        yield gp.link(inputs, merge=merge, link_args=["-shared"], scheduler="sync")
    modules = [(one, "default<O2>") for one in sorted(folder.glob("*.bc"))]
    modules += (folder / "rust.unoptimized", "default<O3>"), (folder / "rust.thin", "lto<O3>")
    for module, passes in modules:
        yield gp.Pipeline(passes).run(module, emit="obj", scheduler="sync")


if __name__ == "__main__":
    steps = {"compile": compile_all, "run": run}
    steps[sys.argv[1]](*map(Path, sys.argv[2:]))  # type: ignore[operator]
