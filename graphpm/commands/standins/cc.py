"""`graphpm-cc` and `graphpm-c++`: stand in for clang.

Most of a build's commands never come here: native/launcher/cc.cpp hands them straight to clang. Of
the rest, `driver.py` has those in whose compiles graphpm may have a part.
"""

import os
import shlex
import sys
from pathlib import Path
from typing import NoReturn

from graphpm.commands.response_files import expanded
from graphpm.commands.standins.callers import calling_cache
from graphpm.commands.standins.words import (
    FROM_CC,
    LIMITS,
    become,
    for_clang,
    may_be_large,
    own_flags,
    start,
)
from graphpm.llvm import toolchain

_PLUGIN = "-fpass-plugin="
_OWN = "-Xgraphpm="
_WINDOWS_QUOTING = "--rsp-quoting=windows"
_ASK_FOR_DIGEST = "--graphpm-id"


def main() -> NoReturn:
    start(lambda words: _stand_in("clang++" if sys.argv[0].endswith("++") else "clang", words))


def _stand_in(name: str, given: list[str]) -> int:
    words = expanded(given, as_on_windows=_WINDOWS_QUOTING in given)
    if words[:1] == ["-cc1"]:
        from graphpm.commands.standins.compiling import compile_

        return compile_(words)
    clang = toolchain.find(name)
    if words[:1] == ["-cc1as"]:
        become(clang, for_clang(words))
    words, ours = _sorted_out(words)
    os.environ[FROM_CC] = shlex.join(_as_flags(ours))
    flags, cache = own_flags(), calling_cache()
    if words == [_ASK_FOR_DIGEST]:
        from graphpm.commands.standins.identity import digest

        print(digest(flags))
        return 0
    words[:0] = _linker(words)
    if cache:
        from graphpm.commands.standins.compiler_caches import answer

        if (status := answer(cache, clang, words, flags)) is not None:
            return status
    if not (flags or os.environ.get(LIMITS) or any(map(may_be_large, words))):
        become(clang, for_clang(words))
    from graphpm.commands.standins.driver import drive

    drive(clang, words, flags)


def _sorted_out(words: list[str]) -> tuple[list[str], list[str]]:
    """clang's words, and graphpm's."""
    theirs: list[str] = []
    ours = []
    for word in words:
        if word.startswith(_OWN) or (word.startswith(_PLUGIN) and word.endswith(".py")):
            ours.append(word)
            if theirs[-1:] == ["-Xclang"]:
                theirs.pop()
        elif word != _WINDOWS_QUOTING:  # The files that it was meant for have been read.
            theirs.append(word)
    return theirs, ours


def _as_flags(words: list[str]) -> list[str]:
    """A build may give one twice, as in both CFLAGS and LDFLAGS."""
    flags = [word.removeprefix(_OWN).replace(_PLUGIN, "-load-pass-plugin=", 1) for word in words]
    return [flag for n, flag in enumerate(flags) if "=" not in flag or flag not in flags[n + 1 :]]


def _linker(words: list[str]) -> list[str]:
    """Options that choose graphpm-ld, unless the user has chosen a linker other than lld."""
    chosen = [word for word in words if word.startswith("-fuse-ld=")]
    if chosen[-1:] not in ([], ["-fuse-ld=lld"]) and "graphpm-ld" not in chosen[-1]:
        return []
    path = Path(sys.argv[0]).with_name("graphpm-ld")
    own = ["-fuse-ld=lld", f"--ld-path={path}"]  # A later --ld-path wins.
    return ["--start-no-unused-arguments", *own, "--end-no-unused-arguments"]
