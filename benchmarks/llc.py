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


def link() -> Link:
    """llc's link, for full LTO."""
    call("ninja", f"-j{CPUS}", "llc", cwd=llvm() / "build")
    return recorded_link(llvm() / "build/bin/llc")


if __name__ == "__main__":
    link()
