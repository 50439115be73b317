"""Checks of the compilers whose bitcode graphpm is to read, by a small build with each."""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from graphpm.commands.doctor_checks.finding import Finding, install
from graphpm.commands.doctor_checks.trials import Failed, Trials, command
from graphpm.llvm import _build, toolchain
from graphpm.llvm.toolchain import MAJOR

_RUST_THAT_FITS = "rustup default 1.95"  # It has LLVM 22.
_TIMES = "int times(int a, int b) { return a * b; }\n"
_C = """#include <stdio.h>
int times(int, int);
int main(int count, char **words) { printf("%d\\n", times(count + 5, 7)); }
"""
_CXX = """#include <cstdio>
#include <string>
int main(int count, char **) {
  try { throw std::to_string(count + 41); } catch (std::string &text) { std::puts(text.c_str()); }
}
"""
_RUST = 'fn main() { println!("{}", std::env::args().count() + 41); }\n'
_CARGO = """[package]
name = "sample"
version = "0.1.0"
edition = "2021"
[[bin]]
name = "sample"
path = "main.rs"
[workspace]
"""


def clang(trials: Trials) -> Iterator[Finding]:
    get_it = install(f"clang-{MAJOR}", f"clang={MAJOR} clangxx={MAJOR}")
    if not (path := toolchain.look_for("clang")):
        text = f"clang-{MAJOR} is not on the PATH. graphpm-cc, `link` and `cargo` need it"
        if other := next((n for n in _build.SUPPORTED if shutil.which(f"clang-{n}")), None):
            text += f"\nclang-{other} is, and the wheel for that is {toolchain.wheel_for(other)}"
        yield Finding("FAULT", "clang", text, get_it)
        return
    text, remedy = path, get_it
    try:
        text = f"{_clang_version(trials, path)}, at {path}"
        remedy = install(
            "build-essential", "c-compiler"
        )  # The C library's headers and start files.
        trials.write("main.c", _C)
        trials.write("times.c", _TIMES)
        trials.run(command("graphpm-cc"), "-O2", "-flto", "main.c", "times.c", "-o", "c",
                   GRAPHPM_FLAGS="--grain=1")  # fmt: skip
        trials.expect("42", "./c")
    except Failed as problem:
        yield Finding("FAULT", "clang", f"{text}\n{problem}", remedy)
        return
    yield Finding("ok", "clang", f"{text}\ncompiled, linked and ran a C program with graphpm-cc")
    try:
        trials.write("main.cpp", _CXX)
        trials.run(command("graphpm-c++"), "-O2", "-flto", "main.cpp", "-o", "cxx")
        trials.expect("42", "./cxx")
    except Failed as problem:
        remedy = install("g++", f"cxx-compiler clangxx={MAJOR}")
        yield Finding("FAULT", "clang++", str(problem), remedy)
    else:
        yield Finding("ok", "clang++", "compiled, linked and ran a C++ program with graphpm-c++")


def default_clang(trials: Trials) -> Iterator[Finding]:
    """A build that names only graphpm-ld compiles with this one."""
    path, ours = shutil.which("clang"), toolchain.look_for("clang")
    if path and ours and Path(path).resolve() == Path(ours).resolve():
        return
    use_ours = "export CC=graphpm-cc CXX=graphpm-c++"
    if ours:
        use_ours = f'export PATH={shlex.quote(str(Path(ours).resolve().parent))}:"$PATH"'
    if not path:
        if ours:
            text = "plain `clang` is not on the PATH. Only the manual's examples need it"
            yield Finding("note", "clang", text, use_ours)
        return
    text = path
    try:
        text = f"plain `clang` is {(version := _clang_version(trials, path))}, at {path}"
        if newer := _too_new(version):
            yield Finding("FAULT", "clang", f"{text}\n{newer}", _other_wheel(version) or use_ours)
            return
        trials.write("times.c", _TIMES)
        trials.run(path, "-O2", "-fPIC", "-flto", "-c", "times.c", "-o", "times.o")
        trials.run(command("graphpm-ld"), "-shared", "times.o", "-o", "times.so")
    except Failed as problem:
        yield Finding("FAULT", "clang", f"{text}\n{problem}", use_ours)
    else:
        yield Finding("ok", "clang", f"{text}\ngraphpm-ld linked its bitcode")


def tools() -> Iterator[Finding]:
    uses = {"llvm-ar": "static libraries in CMake", "llc": "`bisect`", "llvm-reduce": "`reduce`"}
    if not (missing := [tool for tool in uses if not toolchain.look_for(tool)]):
        yield Finding("ok", "tools", ", ".join(uses))
        return
    text = "\n".join(f"{tool}-{MAJOR} is not on the PATH; for {uses[tool]}" for tool in missing)
    yield Finding("note", "tools", text, install(f"llvm-{MAJOR}", f"llvm-tools={MAJOR}"))


def rustc(trials: Trials, *, can_link: bool) -> Iterator[Finding]:
    if not (path := shutil.which(os.environ.get("RUSTC", "rustc"))):
        yield Finding("note", "rustc", "not on the PATH. Only `graphpm cargo` needs it")
        return
    text = path
    try:
        # rustup chooses by the folder, so its choice for the user's is passed on to the sample's.
        said = re.findall(r"^([\w ]+): (.*)", trials.run(path, "-vV", here=True), re.M)
        release, llvm = (dict(said).get(key, "unknown") for key in ("release", "LLVM version"))
        text = f"{release} with LLVM {llvm}, at {path}"
        if newer := _too_new(llvm):
            yield Finding(
                "FAULT", "rustc", f"{text}\n{newer}", _other_wheel(llvm) or _RUST_THAT_FITS
            )
            return
        chosen = Path(trials.run(path, "--print=sysroot", here=True).strip(), "bin/rustc")
        if not can_link:
            yield Finding("note", "rustc", f"{text}\nnot tried, as its link needs clang")
            return
        if not shutil.which(os.environ.get("CARGO", "cargo")):
            remedy = install("cargo", "rust")
            yield Finding("FAULT", "rustc", f"{text}\ncargo is not on the PATH", remedy)
            return
        trials.write("Cargo.toml", _CARGO)
        trials.write("main.rs", _RUST)
        trace = trials.folder / "rust.json"
        trials.run(command("graphpm"), "cargo", "build", "--quiet", "--release", "--offline",
                   "--target-dir=target", RUSTC=str(chosen),
                   GRAPHPM_FLAGS=shlex.join(["--trace", str(trace)]))  # fmt: skip
        trials.expect("42", "target/release/sample")
    except Failed as problem:
        yield Finding("FAULT", "rustc", f"{text}\n{problem}", _RUST_THAT_FITS)
        return
    if trace.exists():
        yield Finding("ok", "rustc", f"{text}\nbuilt and ran a program with `graphpm cargo`")
    else:
        why = "its LTO was left to rustc, as your Cargo settings name another linker or no LTO"
        yield Finding("FAULT", "rustc", f"{text}\n{why}", _own_linker(dict(said).get("host", "")))


def _own_linker(host: str) -> str:
    variable = f"CARGO_TARGET_{host.upper().replace('-', '_')}_LINKER"
    return f"export {variable}=graphpm-cc CARGO_PROFILE_RELEASE_LTO=fat RUSTFLAGS="


def _clang_version(trials: Trials, path: str) -> str:
    return trials.run(path, "-dumpversion").strip()


def _too_new(version: str) -> str | None:
    major = version.partition(".")[0]
    if major.isdigit() and int(major) > MAJOR:
        return f"graphpm's LLVM {_build.LLVM_VERSION} cannot read its bitcode"
    return None


def _other_wheel(version: str) -> str | None:
    wheel = toolchain.wheel_for(major := int(version.partition(".")[0]))
    return wheel and f"pip install {wheel}    # `make wheel LLVM={major}` builds it, in dist/"
