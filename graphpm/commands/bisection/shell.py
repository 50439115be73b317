"""Runs the user's commands. A test's verdicts are as `git bisect run` has them."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from graphpm.allocator import users_environment
from graphpm.errors import Error

Verdict = Literal["good", "bad", "skip"]
TIMEOUT = 600.0

_SKIP = 125
_LAST_BYTES, _LAST_LINES = 4000, 12


class Ran(NamedTuple):
    status: int | None  # As a shell gives it. None if the command was stopped.
    printed: str  # Only the end of it.

    @property
    def output_tail(self) -> str:
        """To follow an error's first line."""
        return "".join(f"\n  | {line}" for line in self.printed.splitlines()[-_LAST_LINES:])


def run_shell(
    command: str,
    timeout: float | None,
    variables: Mapping[str, str] | None = None,
    arguments: Sequence[str] = (),
) -> Ran:
    """Nothing that the command starts outlives it. `arguments` are its $1 and so on."""
    with tempfile.TemporaryFile() as output:
        shell = subprocess.Popen(
            ["/bin/sh", "-c", command, "sh", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**users_environment(), **(variables or {})},
            process_group=0,
        )
        # A miscompiled program may print without end, so its output cannot go to a file.
        last = subprocess.Popen(["tail", "-c", str(_LAST_BYTES)], stdin=shell.stdout, stdout=output)
        assert shell.stdout
        shell.stdout.close()
        try:
            status = _wait(shell, timeout)
        finally:
            with suppress(subprocess.TimeoutExpired):  # A daemon may still hold the pipe.
                last.wait(1)
            last.kill()
            last.wait()
        output.seek(0)
        return Ran(status, output.read().decode(errors="replace"))


def _wait(leader: "subprocess.Popen[bytes]", timeout: float | None) -> int | None:
    try:
        status = leader.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        with suppress(ProcessLookupError):
            os.killpg(leader.pid, signal.SIGKILL)
        leader.wait()
    return status if status >= 0 else 128 - status


def verdict_of(test: Ran, timeout: float) -> tuple[Verdict, str]:
    """With the reason for it."""
    if (status := test.status) is None:
        return "bad", f"the test ran for more than {timeout:g} seconds"
    if status >= 128:
        raise Error(
            f"the test ended with status {status}, which stops the search. If a crash is what "
            f"makes it bad, add '|| exit 1' to it"
        )
    reason = f"the test exited with {status}"
    return "good" if not status else "skip" if status == _SKIP else "bad", reason


def check_command(option: str, command: str) -> None:
    if not command.strip():
        raise Error(f"{option} needs a command, and has an empty one")


def check_timeout(timeout: float) -> None:
    if not timeout > 0:
        raise Error(f"the timeout must be more than 0 seconds, not {timeout:g}")
