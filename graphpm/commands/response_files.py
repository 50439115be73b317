"""`@FILE` on a command line, as LLVM's programs take it."""

import shlex
from collections.abc import Sequence

from graphpm.errors import Error


def expanded(words: Sequence[str], *, as_on_windows: bool = False) -> list[str]:
    """With each `@FILE` replaced by the words in it."""
    if not (files := [word for word in words if word[:1] == "@"]):
        return list(words)
    from graphpm.llvm import _native  # Most commands have no such file, and some need no LLVM.

    try:
        return _native.expand_response_files(words, as_on_windows)
    except _native.LLVMError as problem:
        raise Error(f"{', '.join(name[1:] for name in files)}: {problem}") from None


def split(text: str, source: object) -> list[str]:
    """The words of a variable, which is quoted as for a shell."""
    try:
        return shlex.split(text)
    except ValueError as problem:
        raise Error(f"{source}: {problem}") from None
