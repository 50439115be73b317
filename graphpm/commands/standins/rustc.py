"""`graphpm cargo`, and `graphpm-rustc`, which it has Cargo put in front of rustc.

Cargo is told to use fat LTO, so it compiles every crate to bitcode. Where rustc would then merge
and optimize that bitcode, it is told to hand it to the linker, which is graphpm. The standard
library joins in, as its objects carry their bitcode.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from graphpm.commands.standins import identity
from graphpm.commands.standins.words import (
    FROM_RUSTC,
    asks_for_passes,
    become,
    notice,
    own_flags,
    start,
)
from graphpm.errors import Error

_WRAPPER = "RUSTC_WORKSPACE_WRAPPER"  # Cargo keeps what is built with one apart from the rest.
_USERS_WRAPPER = "_GRAPHPM_RUSTC_WRAPPER"
_DIGEST = "_GRAPHPM_ID"
_ELF_TARGET = re.compile(r"-linux-(gnu|musl)")


def cargo(words: list[str]) -> NoReturn:
    if not (program := shutil.which(os.environ.get("CARGO", "cargo"))):
        raise Error("cargo is not on the PATH")
    flags, wrapper = own_flags(), _beside("graphpm-rustc")
    if os.environ.get(_WRAPPER, wrapper) != wrapper:
        os.environ[_USERS_WRAPPER] = os.environ[_WRAPPER]
    os.environ.update({_WRAPPER: wrapper, _DIGEST: identity.digest(flags)})
    if asks_for_passes(flags):
        _require_members(program, words)
    for profile in ("RELEASE", "DEV") if asks_for_passes(flags) else ("RELEASE",):
        os.environ.setdefault(f"CARGO_PROFILE_{profile}_LTO", "fat")
    become(program, words)


def _require_members(cargo: str, words: Sequence[str]) -> None:
    """Cargo calls graphpm only for a workspace's own packages, but `-p` can name any other."""
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-p", "--package", action="append", nargs="?", default=[])
    parser.add_argument("--manifest-path", nargs="?")
    given, others = parser.parse_known_args(words)
    if not {"build", "b", "rustc"}.intersection(others):  # The rest take only members.
        return

    def ask(*question: str) -> bytes:
        where = [f"--manifest-path={given.manifest_path}"] if given.manifest_path else []
        return subprocess.run([cargo, *question, *where], capture_output=True).stdout

    for name in filter(None, given.package):
        about = json.loads(ask("metadata", "--format-version=1") or "{}")
        own = os.fsdecode(ask("pkgid", name)).strip()
        if about and own and own not in about["workspace_members"]:
            raise Error(f"{name}: graphpm's passes cannot run on a package outside the workspace")


def main() -> NoReturn:
    start(_wrap)


def _wrap(command: list[str]) -> int:
    if not command:
        raise Error("graphpm-rustc is for Cargo to run: use `graphpm cargo`")
    command[:0] = filter(None, [os.environ.get(_USERS_WRAPPER)])
    if not (program := shutil.which(command[0])):
        raise Error(f"{command[0]} is not on the PATH")
    call = _Call(given := list(_expanded(command[1:])))
    if asks_for_passes(own_flags()) and call.is_final and (obstacle := call.against_passes):
        raise Error(f"{call.crate}: graphpm's passes cannot run, because of {obstacle}")
    if not (call.is_final and call.links):
        become(program, command[1:])
    if call.wants_lto and call.obstacle:
        notice(f"{call.crate} is left to rustc's own LTO, because of {call.obstacle}")
    elif call.wants_lto:
        os.environ[FROM_RUSTC] = "1"
        given = call.for_graphpm()
    with tempfile.NamedTemporaryFile(prefix="graphpm-") as file:
        if any(word.startswith("@") for word in command[1:]):  # They did not fit a command line.
            before = given[: bool(os.environ.get(_USERS_WRAPPER))]  # That one needs rustc's name.
            file.write(os.fsencode("\n".join(given[len(before) :])))
            file.flush()
            given = [*before, f"@{file.name}"]
        status = subprocess.run([program, *given], close_fds=False, check=False).returncode
    if not status and call.dependencies.is_file():
        # So a changed option or plugin builds it again, even if graphpm has had no part this time.
        with call.dependencies.open("a") as dependencies:
            dependencies.write(f"\n# env-dep:{_DIGEST}={os.environ.get(_DIGEST, '')}\n")
    return status


def _beside(name: str) -> str:
    own = Path(sys.argv[0]).resolve().with_name(name)
    if not (found := str(own) if own.is_file() else shutil.which(name)):
        raise Error(f"{name} is neither beside {sys.argv[0]} nor on the PATH")
    return found


class _Call:
    """One command line of rustc."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = list(_joined(words))
        self.crate = self._last("--crate-name=")
        self._kinds = {kind for text in self._values("--crate-type=") for kind in text.split(",")}
        self._lto = [word for word in self.words if re.fullmatch("-Clto(=.*)?", word)]
        self._target = self._last("--target=")
        listed = ",".join(self._values("--emit=")).split(",")
        self._emitted = {kind.partition("=")[0] for kind in listed}

    @property
    def links(self) -> bool:
        return "link" in self._emitted

    @property
    def is_final(self) -> bool:
        """Whether it is for a program or a library that rustc will not link into something else.
        sccache asks for the dependencies alone, before it serves such a library from its cache."""
        is_script = self.crate.startswith("build_script_") and "CARGO_BIN_NAME" not in os.environ
        is_macro = "proc-macro" in self._kinds or "proc_macro" in self.words
        final = "--test" in self.words or not self._kinds <= {"lib", "rlib"}
        return (
            final and not (is_script or is_macro) and (self.links or self._emitted == {"dep-info"})
        )

    @property
    def against_passes(self) -> str:
        if self.obstacle or self.wants_lto:
            return self.obstacle
        if "dylib" in self._kinds:
            return "the crate type dylib, which has no LTO"
        return 'a profile without LTO: give it lto = "fat"'

    @property
    def wants_lto(self) -> bool:
        if self._lto:
            return self._lto[-1] not in ("-Clto=off", "-Clto=no", "-Clto=n", "-Clto=false")
        # rustc has no LTO for a shared library that is an rlib too, but there is bitcode for one.
        return "cdylib" in self._kinds and "-Cembed-bitcode=no" not in self.words

    @property
    def obstacle(self) -> str:
        linker = self._last("-Clinker=")
        arguments = " ".join([*self._values("-Clink-arg="), *self._values("-Clink-args=")])
        if "staticlib" in self._kinds:
            return "the crate type staticlib, which has no link"
        if self._target and not _ELF_TARGET.search(self._target):
            return f"the target {self._target}"
        if linker and not re.search("clang|graphpm-c", Path(linker).name):
            return f"the linker {linker}"
        other = re.search(r"-fuse-ld=(?!lld\b)\S+|--ld-path=\S+", arguments)
        return other[0] if other and "graphpm-ld" not in other[0] else ""

    def for_graphpm(self) -> list[str]:
        added = ["-Clink-arg=-Wl,--fat-lto-objects"]
        added += ["-Clinker-plugin-lto"] if self._lto else [f"-Clink-arg=-Wl,--lto-O{self._level}"]
        if self._level in "23" and not any("--icf" in word for word in self.words):
            added += ["-Clink-arg=-Wl,--icf=safe"]  # In place of rustc's last merging of functions.
        if own_flags():  # rustc hides what a linker prints, such as the report of -time-passes.
            added += ["--force-warn=linker-messages"]
        if self._last("-Clinker="):
            added += ["-Clink-arg=-fuse-ld=lld", f"-Clink-arg=--ld-path={_beside('graphpm-ld')}"]
        else:
            triple = re.sub(r"^(riscv\d+)\w*", r"\1", self._target)
            added += [f"-Clinker={_beside('graphpm-cc')}"]
            added += [f"-Clink-arg=--target={triple}"] if triple else []
        return [*(word for word in self.words if word not in self._lto), *added]

    @property
    def dependencies(self) -> Path:
        return Path(self._last("--out-dir="), f"{self.crate}{self._last('-Cextra-filename=')}.d")

    @property
    def _level(self) -> str:
        level = self._last("-Copt-level=") or "0"
        return level if level.isdigit() else "2"

    def _values(self, option: str) -> list[str]:
        return [word.removeprefix(option) for word in self.words if word.startswith(option)]

    def _last(self, option: str) -> str:
        return "".join(self._values(option)[-1:])


def _expanded(words: Sequence[str]) -> Iterator[str]:
    """rustc's response files have a word on each line."""
    for word in words:
        yield from Path(word[1:]).read_text().splitlines() if word[:1] == "@" else [word]


def _joined(words: Sequence[str]) -> Iterator[str]:
    """With the options that matter here in one word each, and in one spelling."""
    stream = iter(words)
    for word in stream:
        if codegen := re.fullmatch("(?:-C|--codegen=?)(.*)", word, re.DOTALL):
            name, equals, value = (codegen[1] or next(stream, "")).partition("=")
            yield f"-C{name.replace('_', '-')}{equals}{value}"
        elif word in ("--crate-name", "--crate-type", "--target", "--out-dir", "--emit"):
            yield f"{word}={next(stream, '')}"
        else:
            yield word
