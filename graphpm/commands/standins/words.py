"""What the stand-ins read before they know whether graphpm has a part to play."""

import os
import re
import signal
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from graphpm.commands.response_files import split
from graphpm.errors import as_error
from graphpm.llvm.toolchain import quoted

FLAGS = "GRAPHPM_FLAGS"
LIMITS = (
    "GRAPHPM_LIMITS"  # See commands/bisection/limits.py, which is too slow to load for every job.
)
FROM_RUSTC = "_GRAPHPM_RUST_BITCODE"  # graphpm-ld reads it too.
FROM_CC = "_GRAPHPM_CC_FLAGS"
"""Set for all that graphpm-cc starts, to the options for graphpm on its command line."""

_LONGEST_COMMAND = 1 << 16  # Linux takes at least twice as many bytes.
_LARGE_SOURCE = 100_000  # Bytes. Less seldom gives enough IR to split.
_SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".i", ".ii", ".cl", ".ll", ".bc")


def start(action: Callable[[list[str]], int]) -> NoReturn:
    """There is nothing to clean up yet, so Ctrl-C simply ends the process."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        status = action(sys.argv[1:])
        sys.stdout.flush()
        sys.stderr.flush()
    except Exception as problem:
        if not (error := as_error(problem)):
            raise
        sys.exit(f"graphpm: error: {error}")
    os._exit(status if status >= 0 else 128 - status)  # Taking Python apart would cost 10 ms.


def become(program: str, words: Sequence[str], name: str = "") -> NoReturn:
    """Python ignores these two signals, and the program would inherit that."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    sys.stderr.flush()
    os.execv(program, [name or program, *words])


def for_clang(words: Sequence[str]) -> Sequence[str]:
    """The words themselves, or a response file in memory if they might not fit a command line."""
    if sum(len(word) + 8 for word in words) < _LONGEST_COMMAND:
        return words
    with os.fdopen(os.memfd_create("arguments", 0), "wb", closefd=False) as file:
        file.write(os.fsencode("\n".join(map(quoted, words))))
        return [f"@/proc/self/fd/{file.fileno()}"]


def own_flags() -> list[str]:
    return [word for name in (FLAGS, FROM_CC) for word in split(os.environ.get(name, ""), name)]


def asks_for_passes(flags: Sequence[str]) -> bool:
    """graphpm-ld has the same test, in compat/lld/options.cpp."""
    names = "load-pass-plugin|passes|pre-link-passes|graph|p$|p="
    return any(re.match(f"--?({names})", flag) for flag in flags)


def may_be_large(word: str) -> bool:
    """Whether it names a source file that may be worth splitting: a large one, or a unity build."""
    if not (word.endswith(_SOURCE_SUFFIXES) and os.access(word, os.R_OK) and Path(word).is_file()):
        return False
    with Path(word).open("rb") as file:
        text = file.read(_LARGE_SOURCE)
    return len(text) == _LARGE_SOURCE or bool(re.search(rb'include *"[^"\n]*\.c(c|pp|xx)?"', text))


def notice(text: str) -> None:
    print(f"graphpm: note: {text}", file=sys.stderr)
