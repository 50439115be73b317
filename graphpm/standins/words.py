"""What the stand-ins read before they know whether graphpm has a part to play."""

import os
import shlex
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from graphpm.errors import Error

FLAGS = "GRAPHPM_FLAGS"
FROM_CC = "_GRAPHPM_CC_FLAGS"
"""Set for all that graphpm-cc starts, to the options for graphpm on its command line."""

_DEEPEST = 32  # Response files within response files.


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


def expanded(words: Sequence[str], depth: int = 0) -> Iterator[str]:
    """With each `@FILE` replaced by the words in it."""
    for word in words:
        if word[:1] != "@" or not (path := Path(word[1:])).is_file():
            yield word
            continue
        if depth == _DEEPEST:
            raise Error(f"{path}: response files nest more than {_DEEPEST} deep")
        try:
            text = path.read_text("utf-8-sig", "surrogateescape")
        except OSError as problem:
            raise Error(f"{path}: {problem.strerror}") from None
        if "\0" in text:
            raise Error(f"{path}: a response file must be UTF-8 text")
        yield from expanded(_split(text, path), depth + 1)


def own_flags() -> list[str]:
    return [*_variable(FLAGS), *_variable(FROM_CC)]


def _variable(name: str) -> list[str]:
    return _split(os.environ.get(name, ""), name)


def _split(text: str, source: object) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as problem:
        raise Error(f"{source}: {problem}") from None


def notice(text: str) -> None:
    print(f"graphpm: note: {text}", file=sys.stderr)
