"""The two ways in which `graphpm reduce` tells whether a smaller module still fails."""

import re
import shlex
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from graphpm.commands.bisection import replaying
from graphpm.commands.bisection.shell import TIMEOUT, Ran, check_command, run_shell, verdict_of
from graphpm.engine.crashes import Reproducer
from graphpm.errors import Error
from graphpm.llvm.source import Source

Judge = Callable[[bytes], bool]

_SLOWER, _LEAST_SECONDS = 10, 5


def by_test(
    command: str, module: Source, try_: Callable[[bytes], Path], timeout: float | None
) -> Judge:
    """`try_` writes a module as the file that the test reads. Both ends are checked first."""
    limit, start = timeout or TIMEOUT, time.monotonic()

    def test(candidate: bytes) -> Ran:
        return run_shell(command, limit, arguments=[str(try_(candidate))])

    first = test(module.data)
    verdict, reason = verdict_of(first, limit)
    if verdict != "bad":
        raise Error(
            f"{module.name}: {reason}, so there is nothing to reduce. As for graphpm bisect, "
            f"a test exits with 1 where the fault shows; '! COMMAND' turns one around"
        )
    if first.status is not None:
        limit = timeout or _patience(start)

    def is_alike(ran: Ran) -> bool:
        """Cutting code out often makes a loop endless, which is not the fault that is sought."""
        return verdict_of(ran, limit)[0] == "bad" and (ran.status is None) == (first.status is None)

    empty = Source("empty", b"\n").parse()
    nothing = test(empty.bitcode() if module.kind == "bitcode" else empty.text())
    if (nothing.status or 0) < 128 and is_alike(nothing):
        raise Error(
            f"{module.name}: the test fails even on an empty module, so nothing would be left. "
            f"Have it exit with 125 where it fails for another reason{nothing.output_tail}"
        )
    return lambda candidate: is_alike(test(candidate))


def by_replay(case: Reproducer, module: Source, timeout: float | None) -> tuple[Judge, str]:
    """Also returns the failure that is to be kept."""
    limit, start = timeout or TIMEOUT, time.monotonic()
    first = replaying.failure(case, module.data, limit)
    if first is None:
        raise Error(f"{module.name}: its replay ran for more than {limit:g} seconds")
    if not first:
        raise Error(f"{module.name}: no pass fails in its replay, so there is nothing to reduce")
    limit, manner = timeout or _patience(start), replaying.manner(first)

    def fails(candidate: bytes) -> bool:
        message = replaying.failure(case, candidate, limit)
        return bool(message and replaying.manner(message) == manner)

    return fails, first


def reading_candidate(command: str, original: str) -> str:
    """The command, in which "$1" is sure to be. A lone program gets it as its last argument."""
    check_command("--test", command)
    if re.search(r"\$\{?[1@*]", command):
        return command
    with suppress(ValueError):
        lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        words = list(lexer)
        compound = "\n" in command.strip() or any(re.fullmatch(r"[|&;()]+|#.*", w) for w in words)
        if not compound and Path(original) not in map(Path, words):
            return f'{command.strip()} "$1"'
    raise Error(
        f'the test must read each smaller file as "$1", in place of {original}. Put the command in '
        f"single quotes, so that your shell leaves that alone"
    )


def _patience(start: float) -> float:
    return max(_LEAST_SECONDS, _SLOWER * (time.monotonic() - start))
