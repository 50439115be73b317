"""Builds LLVM 19's llc, for X86, as a program of the size that people wait for.

The build takes hours, and goes on where it stopped: `python benchmarks/llc.py` runs just that step.
"""

import shlex
from pathlib import Path

from large import Link
from profiled import quick_linker, recorded_link
from programs import CPUS, call, once, unpack

from graphpm.llvm.toolchain import find

# Parsing is most of a compile, so each file is parsed once, and optimized for each kind of LTO.
_LAUNCHER = """#!/bin/sh -e
for word; do [ "$before" != -o ] || object=$word; before=$word; done
"$@" -Xclang -disable-llvm-passes
sections="-ffunction-sections -fdata-sections"
{clang} -O2 $sections -flto=thin -c -x ir "$object" -o "$object.thin"
{clang} -O2 $sections -flto -c -x ir "$object" -o "$object"
"""
_OFF = ("ENABLE_ZLIB", "ENABLE_ZSTD", "ENABLE_LIBXML2", "INCLUDE_BENCHMARKS", "INCLUDE_EXAMPLES")


@once
def llvm(folder: Path) -> None:
    """The source, and a build folder that is configured."""
    unpack("llvm-toolchain-19", folder / "source")
    (launcher := folder / "launcher").write_text(_LAUNCHER.format(clang=shlex.quote(find("clang"))))
    launcher.chmod(0o755)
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
        settings[f"CMAKE_{language}_COMPILER_LAUNCHER"] = str(launcher)
        settings[f"CMAKE_{language}_FLAGS_RELEASE"] = "-O2 -DNDEBUG -flto -w"
    definitions = (f"-D{name}={value}" for name, value in settings.items())
    call("cmake", "-GNinja", "-Ssource/llvm", "-Bbuild", *definitions, cwd=folder)


def full_link() -> Link:
    call("ninja", f"-j{CPUS}", "llc", cwd=llvm() / "build")
    return recorded_link(llvm() / "build/bin/llc")


def objects_of(archive: str) -> list[str]:
    listed = call("ninja", "-t", "query", archive, cwd=llvm() / "build").partition("outputs:")[0]
    return [word for word in listed.split() if word.endswith(".o")]


@once
def llvm_thin(folder: Path) -> None:
    """The link's archives, with the objects for ThinLTO."""
    for archive in {str(word) for word in full_link().arguments if str(word).startswith("lib/")}:
        members = (f"{path}.thin" for path in objects_of(archive))
        call(find("llvm-ar"), "qcs", folder / Path(archive).name, *members, cwd=llvm() / "build")


def thin_link() -> Link:
    def thin(word: str) -> object:
        if word.startswith("lib/"):
            return llvm_thin() / Path(word).name
        return f"{word}.thin" if word.endswith(".cpp.o") else word

    full = full_link()
    return Link(full.folder, [thin(str(word)) for word in full.arguments])


if __name__ == "__main__":
    thin_link()
