"""`graphpm-cc` and `graphpm-c++`: stand in for clang.

clang's own driver does the driving, so its options, temporary files, messages and exit codes are
the real ones. It is started under this program's name, and so calls back here for each compile.
"""

import os
import shlex
import sys
from pathlib import Path
from typing import NoReturn

from graphpm.allocator import prefer_jemalloc
from graphpm.cli.response_files import expanded
from graphpm.llvm import toolchain
from graphpm.standins import ccache, identity
from graphpm.standins.words import FROM_CC, become, notice, own_flags, start

_NO_CODE = frozenset({"-E", "-M", "-MM", "-fsyntax-only", "--version", "-dumpversion"})
_PLUGIN = "-fpass-plugin="
_OWN = "-Xgraphpm="
_WITHOUT_LTO = "_GRAPHPM_CC_WITHOUT_LTO"  # For graphpm-ld, which is then to expect no bitcode.


def main() -> NoReturn:
    start(lambda words: _stand_in("clang", words))


def main_cxx() -> NoReturn:
    start(lambda words: _stand_in("clang++", words))


def _stand_in(name: str, given: list[str]) -> int:
    words = list(expanded(given))
    if words[:1] == ["-cc1"]:
        from graphpm.standins.compiling import compile_

        return compile_(words)
    clang = toolchain.find(name)
    if words[:1] == ["-cc1as"]:
        become(clang, given)
    ours = [word for word in words if _is_ours(word)]
    passed = [word for word in words if not _is_ours(word)] if ours else given
    os.environ[FROM_CC] = shlex.join(_as_flags(ours))
    if words == [ccache.ASK]:
        print(identity.digest(own_flags()))
        return 0
    if ccache.is_asking(words):
        return ccache.preprocess(clang, passed, own_flags())
    if not _NO_CODE.isdisjoint(words):
        become(clang, passed)

    prefer_jemalloc()
    own = Path(sys.argv[0]).absolute()
    if not any(word.startswith("-flto") for word in words):
        os.environ[_WITHOUT_LTO] = "1"
    added = [*_driver_options(name, clang), *_configuration(clang, words), *_linker(words, own)]
    become(clang, [*added, *passed], str(own))


def _is_ours(word: str) -> bool:
    return word.startswith(_OWN) or (word.startswith(_PLUGIN) and word.endswith(".py"))


def _as_flags(words: list[str]) -> list[str]:
    """A build may give one twice, as in both CFLAGS and LDFLAGS."""
    flags = [word.removeprefix(_OWN).replace(_PLUGIN, "-load-pass-plugin=", 1) for word in words]
    return [flag for n, flag in enumerate(flags) if "=" not in flag or flag not in flags[n + 1 :]]


def _driver_options(name: str, clang: str) -> list[str]:
    """clang finds its files by its own path, which it is no longer told."""
    folder = Path(clang).resolve().parent
    resources = folder.parent / "lib/clang" / str(toolchain.MAJOR)
    return [
        *(["--driver-mode=g++"] if name == "clang++" else []),
        "--start-no-unused-arguments",
        *("-no-canonical-prefixes", "-fno-integrated-cc1"),
        *("-ccc-install-dir", str(folder), "-resource-dir", str(resources)),
        "--end-no-unused-arguments",
    ]


def _configuration(clang: str, words: list[str]) -> list[str]:
    """The configuration files that clang reads by default, in which conda gives it its sysroot.

    clang takes the `graphpm` of our name for a target, and would look for that target's files. So
    it is asked under its own name, unless there are no files in any of the usual places."""
    folder = Path(clang).resolve().parent
    found = (root.glob("etc/clang/**/*.cfg") for root in (folder.parent, Path("/")))
    elsewhere = any(word.startswith(("--config-system-dir", "--config-user-dir")) for word in words)
    if not (elsewhere or any(folder.glob("*.cfg")) or any(map(any, found))):
        return []
    import subprocess  # Most compiles do without it.

    def files(*more: str) -> list[str]:
        command = [clang, "--version", *more, "@/dev/stdin"]
        given = os.fsencode("\n".join(toolchain.quoted(w) for w in words if not _is_ours(w)))
        said = os.fsdecode(subprocess.run(command, input=given, capture_output=True).stdout)
        lines = (line.partition("Configuration file: ") for line in said.splitlines())
        return [file for _, label, file in lines if label]

    named = files("--no-default-config") if any(w.startswith("--config") for w in words) else []
    return ["--no-default-config", *(f"--config={file}" for file in files() if file not in named)]


def _linker(words: list[str], own: Path) -> list[str]:
    chosen = [word for word in words if word.startswith(("-fuse-ld=", "--ld-path="))]
    others = [word for word in chosen if word != "-fuse-ld=lld" and "graphpm-ld" not in word]
    if not others:
        path = f"--ld-path={own.resolve().with_name('graphpm-ld')}"
        return ["--start-no-unused-arguments", "-fuse-ld=lld", path, "--end-no-unused-arguments"]
    if own_flags() and {"-c", "-S"}.isdisjoint(words):
        notice(f"graphpm has no part in the link, because of {others[-1]}")
    return []
