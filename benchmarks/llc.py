"""Links LLVM 19's llc, for X86: a program of the size that people wait for.

Compiling it takes most of an hour, and goes on where it stopped: `python benchmarks/llc.py`
runs just that step.
"""

import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import llc_launcher
from large import FULL, Link, compare, predict, report_peak, run_both
from measure import GRAPHPM, report, report_same_bytes, sample, two_workers
from profiled import quick_linker, recorded_link
from programs import CPUS, call, once, unpack

from graphpm.llvm.toolchain import find

_LIT_CONFIG = """import os, lit.formats
config.name, config.suffixes, config.targets = "X86", [".ll", ".mir"], {{"X86"}}
config.test_format = lit.formats.ShTest(execute_external=True)
config.test_source_root, config.test_exec_root = {tests!r}, {here!r}
config.environment["PATH"] = os.pathsep.join([{here!r}, {tools!r}, os.environ["PATH"]])
"""
_OFF = ("ENABLE_ZLIB", "ENABLE_ZSTD", "ENABLE_LIBXML2", "INCLUDE_BENCHMARKS", "INCLUDE_EXAMPLES")


@once
def llvm(folder: Path) -> None:
    """The source, and a build folder that is configured."""
    unpack("llvm-toolchain-19", folder / "source")
    settings = {
        **{f"LLVM_{name}": "OFF" for name in _OFF},
        "LLVM_TARGETS_TO_BUILD": "X86",
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_EXE_LINKER_FLAGS": f"-flto {quick_linker(folder)}",
        "CMAKE_AR": find("llvm-ar"),
        "CMAKE_RANLIB": find("llvm-ranlib"),
    }
    for language, compiler in (("C", "clang"), ("CXX", "clang++")):
        settings[f"CMAKE_{language}_COMPILER"] = find(compiler)
        settings[f"CMAKE_{language}_COMPILER_LAUNCHER"] = (
            f"{sys.executable};{llc_launcher.__file__}"
        )
        settings[f"CMAKE_{language}_FLAGS_RELEASE"] = "-O2 -DNDEBUG -flto -w"
    definitions = (f"-D{name}={value}" for name, value in settings.items())
    call("cmake", "-GNinja", "-Ssource/llvm", "-Bbuild", *definitions, cwd=folder)


def full_link() -> Link:
    call("ninja", f"-j{CPUS}", "llc", cwd=llvm() / "build")
    return recorded_link(llvm() / "build/bin/llc")


def objects_of(archive: str) -> list[str]:
    listed = call("ninja", "-t", "query", archive, cwd=llvm() / "build").partition("outputs:")[0]
    return [word for word in listed.split() if word.endswith(".o")]


def for_thin_lto(path: str) -> Path:
    """The counterpart of one of the build's objects."""
    full = llvm() / "build" / path
    parsed, thin = Path(f"{full}.parsed"), Path(f"{full}.thin")
    if parsed.exists() and not thin.exists():
        llc_launcher.optimize(find("clang"), parsed, "-flto=thin", thin)
    return thin if parsed.exists() else full


@once
def llvm_thin(folder: Path) -> None:
    """The link's archives, with the objects for ThinLTO."""
    for archive in {str(word) for word in full_link().arguments if str(word).startswith("lib/")}:
        with ThreadPoolExecutor(CPUS) as pool:
            members = pool.map(for_thin_lto, objects_of(archive))
        call(find("llvm-ar"), "qcs", folder / Path(archive).name, *members)


def thin_link() -> Link:
    def thin(word: str) -> object:
        if word.startswith("lib/"):
            return llvm_thin() / Path(word).name
        return for_thin_lto(word) if word.endswith(".cpp.o") else word

    full = full_link()
    return Link(full.folder, [thin(str(word)) for word in full.arguments])


def failing_tests(program: Path, *selection: str) -> tuple[int, list[str]]:
    """Runs LLVM's own tests of X86's code generation. Returns how many ran, and the failures."""
    source, folder = llvm() / "source/llvm", program.with_name(f"{program.name}-tests")
    folder.mkdir()
    shutil.copy(program, folder / "llc")
    places = {"tests": str(source / "test/CodeGen/X86"), "tools": str(Path(find("llc")).parent)}
    (folder / "lit.site.cfg.py").write_text(_LIT_CONFIG.format(here=str(folder), **places))
    lit = sys.executable, source / "utils/lit/lit.py", f"-j{CPUS}", f"-o{folder}/results.json"
    subprocess.run([*lit, *selection, folder], capture_output=True, check=False)
    tests = json.loads((folder / "results.json").read_text())["tests"]
    ran = [one for one in tests if one["code"] in ("PASS", "FAIL")]
    return len(ran), [one["name"].split(" :: ")[1] for one in ran if one["code"] == "FAIL"]


def report_tests(out: Path) -> None:
    """Some need other targets or tools, so what counts is those that full LTO's build passes."""
    count, failed = failing_tests(out / "ours")
    chosen = "|".join(f":: {re.escape(name)}$" for name in failed)
    lost = {*failed} - {*failing_tests(out / "full", f"--filter={chosen}")[1]} if failed else set()
    figures = f"{count - len(failed):,} pass; {len(lost)} fail that it passes"
    report("LLVM's tests", FULL, figures, "none of those", not lost)


def llc(out: Path, rounds: int) -> None:
    full, thin = full_link(), thin_link()
    race = compare("llc", full, thin, out, rounds)
    report_peak(race, 0.5)
    report_tests(out)
    work = llvm() / "source/llvm/test/CodeGen/X86/vector-shuffle-256-v32.ll"
    run_both(out, "-mtriple=x86_64", "-mattr=+avx2", work, "-o", "-")
    predict(full, thin, race, out, 1, 60)  # A round on one core takes half an hour.
    with two_workers(out) as address:
        sample(full.by(GRAPHPM.with_name("graphpm-ld"), out / "dask", own=f"--scheduler {address}"))
    report_same_bytes("on two Dask workers", "threads", out / "dask", out / "ours")


if __name__ == "__main__":
    thin_link()
