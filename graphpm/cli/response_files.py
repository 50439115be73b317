"""`@FILE` on a command line, as LLVM's programs take it."""

import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from graphpm.errors import Error

_DEEPEST = 32  # Response files within response files.


def expanded(words: Iterable[str], depth: int = 0) -> Iterator[str]:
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
        yield from expanded(split(text, path), depth + 1)


def split(text: str, source: object) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as problem:
        raise Error(f"{source}: {problem}") from None
