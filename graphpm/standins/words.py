"""What the stand-ins read before they know whether graphpm has a part to play."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from typing import NoReturn

from graphpm.cli.response_files import split
from graphpm.errors import Error

FLAGS = "GRAPHPM_FLAGS"
LIMITS = "GRAPHPM_LIMITS"  # See bisection/limits.py, which is too slow to load for every job.
FROM_RUSTC = "_GRAPHPM_RUST_BITCODE"  # graphpm-ld reads it too.
FROM_CC = "_GRAPHPM_CC_FLAGS"
"""Set for all that graphpm-cc starts, to the options for graphpm on its command line."""


def start(action: Callable[[list[str]], int]) -> NoReturn:
    """There is nothing to clean up yet, so Ctrl-C simply ends the process."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        status = action(sys.argv[1:])
    except Error as problem:
        sys.exit(f"graphpm: error: {problem}")
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status if status >= 0 else 128 - status)  # Taking Python apart would cost 10 ms.


def become(program: str, words: Sequence[str], name: str = "") -> NoReturn:
    """Python ignores these two signals, and the program would inherit that."""
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    sys.stderr.flush()
    os.execv(program, [name or program, *words])


def own_flags() -> list[str]:
    return [word for name in (FLAGS, FROM_CC) for word in split(os.environ.get(name, ""), name)]


def asks_for_passes(flags: Sequence[str]) -> bool:
    names = (word.lstrip("-") for word in flags if word[:1] == "-")
    return any(name.startswith(("load-pass-plugin", "passes")) for name in names)


def notice(text: str) -> None:
    print(f"graphpm: note: {text}", file=sys.stderr)
