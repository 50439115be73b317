"""What a command line of rustc asks for, and how graphpm can do its LTO in rustc's place."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from graphpm.commands.standins.words import own_flags
from graphpm.errors import Error

_ELF_TARGET = re.compile(r"-linux-(gnu|musl)")
# With any other option, rustc does the LTO itself. These have done their work once there is
# bitcode, or reach the linker, or are passed on by `for_graphpm`.
_HONOURED = {
    "-C": """ar code-model codegen-units collapse-macro-debuginfo control-flow-guard
        debug-assertions debuginfo default-linker-libraries dlltool dwarf-version embed-bitcode
        extra-filename force-frame-pointers force-unwind-tables incremental inline-threshold
        instrument-coverage jump-tables link-arg link-args link-dead-code link-self-contained linker
        linker-features linker-flavor linker-plugin-lto llvm-args lto metadata no-redzone
        no-stack-check no-vectorize-loops no-vectorize-slp opt-level overflow-checks panic
        prefer-dynamic profile-generate profile-use relocation-model relro-level rpath save-temps
        split-debuginfo strip symbol-mangling-version target-cpu target-feature
        unsafe-allow-abi-mismatch""".split(),
    "-Z": """allow-features binary-dep-depinfo checksum-hash-algorithm crate-attr embed-metadata
        fmt-debug force-unstable-if-unmarked inline-mir location-detail macro-backtrace
        mir-opt-level next-solver on-broken-pipe remap-cwd-prefix share-generics stack-protector
        threads unstable-options""".split(),
}


class Call:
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
        if other and "graphpm-ld" not in other[0]:
            return other[0]
        if unusual := sorted(self._emitted - {"link", "dep-info", "metadata", "mir"}):
            return f"--emit={unusual[0]}"
        options = (word.partition("=")[0] for word in self.words if word[:2] in _HONOURED)
        return next((name for name in options if name[2:] not in _HONOURED[name[:2]]), "")

    def for_graphpm(self) -> list[str]:
        added = ["-Clink-arg=-Wl,--fat-lto-objects"]
        added += ["-Clinker-plugin-lto"] if self._lto else [f"-Clink-arg=-Wl,--lto-O{self._level}"]
        if self._level in "23" and not any("--icf" in word for word in self.words):
            added += ["-Clink-arg=-Wl,--icf=safe"]  # In place of rustc's last merging of functions.
        added += (f"-Clink-arg={word}" for one in self._for_lld() for word in ("-Xlinker", one))
        if own_flags():  # rustc hides what a linker prints, such as the report of -time-passes.
            added += ["--force-warn=linker-messages"]
        if self._last("-Clinker="):
            added += ["-Clink-arg=-fuse-ld=lld", f"-Clink-arg=--ld-path={beside('graphpm-ld')}"]
        else:
            triple = re.sub(r"^(riscv\d+)\w*", r"\1", self._target)
            added += [f"-Clinker={beside('graphpm-cc')}"]
            added += [f"-Clink-arg=--target={triple}"] if triple else []
        return [*(word for word in self.words if word not in self._lto), *added]

    def _for_lld(self) -> Iterator[str]:
        """What rustc would have told its own LLVM, and where the cache is."""
        level = self._last("-Copt-level=")
        options = {"-trap-unreachable": True, "-no-trap-after-noreturn": True}
        options["-vectorize-loops=false"] = level in ("s", "z") or self._has("-Cno-vectorize-loops")
        options["-vectorize-slp=false"] = level != "3" or self._has("-Cno-vectorize-slp")
        users = " ".join(self._values("-Cllvm-args=")).split()
        taken = {word.lstrip("-").partition("=")[0] for word in users}
        ours = (w for w, on in options.items() if on and w[1:].partition("=")[0] not in taken)
        yield from (f"-mllvm={word}" for word in (*ours, *users))
        if self._split_debug_info != "off":
            yield f"--plugin-opt=dwo_dir={self.dwo_folder}"
        if not any("thinlto-cache-dir" in word for word in self.words):
            folder = self._folder
            of_profile = folder.parent if folder.name in ("deps", "examples") else folder
            yield f"--thinlto-cache-dir={of_profile / 'graphpm-cache'}"

    @property
    def packs_debug_info(self) -> bool:
        """rustc then gathers the .dwo files that the program names into a .dwp file."""
        return self._split_debug_info == "packed"

    @property
    def _split_debug_info(self) -> str:
        has_any = self._last("-Cdebuginfo=") not in ("", "0", "none") or "-g" in self.words
        return (has_any and self._last("-Csplit-debuginfo=")) or "off"

    @property
    def dwo_folder(self) -> Path:
        return self._output("_dwo")

    @property
    def dependencies(self) -> Path:
        return self._output(".d")

    def _output(self, suffix: str) -> Path:
        return self._folder / f"{self.crate}{self._last('-Cextra-filename=')}{suffix}"

    @property
    def _folder(self) -> Path:
        return Path(self._last("--out-dir=")).absolute()

    def _has(self, option: str) -> bool:
        return option in self.words

    @property
    def _level(self) -> str:
        level = self._last("-Copt-level=") or "0"
        return level if level.isdigit() else "2"

    def _values(self, option: str) -> list[str]:
        return [word.removeprefix(option) for word in self.words if word.startswith(option)]

    def _last(self, option: str) -> str:
        return "".join(self._values(option)[-1:])


def expanded(words: Sequence[str]) -> Iterator[str]:
    """rustc's response files have a word on each line."""
    for word in words:
        yield from Path(word[1:]).read_text().splitlines() if word[:1] == "@" else [word]


def _joined(words: Sequence[str]) -> Iterator[str]:
    """With the options that matter here in one word each, and in one spelling."""
    stream = iter(words)
    for word in stream:
        if option := re.fullmatch("(?:-C|-Z|--codegen=?)(.*)", word, re.DOTALL):
            name, equals, value = (option[1] or next(stream, "")).partition("=")
            yield f"{'-Z' if word[1] == 'Z' else '-C'}{name.replace('_', '-')}{equals}{value}"
        elif word in ("--crate-name", "--crate-type", "--target", "--out-dir", "--emit"):
            yield f"{word}={next(stream, '')}"
        else:
            yield word


def beside(name: str) -> str:
    own = Path(sys.argv[0]).resolve().with_name(name)
    if not (found := str(own) if own.is_file() else shutil.which(name)):
        raise Error(f"{name} is neither beside {sys.argv[0]} nor on the PATH")
    return found
