"""The search itself, and the user's test. Verdicts are as `git bisect run` has them."""

import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

from graphpm.errors import Error

Verdict = Literal["good", "bad", "skip"]
_SKIP = 125


def first_bad(judge: Callable[[int], Verdict], good: int, bad: int) -> range:
    """The numbers of which one is the first to be bad: several, if those before it are skipped."""
    skipped: set[int] = set()
    while True:
        middle = (good + bad) // 2
        around = (middle + sign * step for step in range(bad - good) for sign in (1, -1))
        number = next((n for n in around if good < n < bad and n not in skipped), None)
        if number is None:
            return range(good + 1, bad + 1)
        match judge(number):
            case "good":
                good = number
            case "bad":
                bad = number
            case "skip":
                skipped.add(number)


def run_test(command: str, timeout: float, environment: dict[str, str]) -> tuple[Verdict, str]:
    """The verdict, and the reason for it. What the test prints is dropped."""
    quiet = subprocess.DEVNULL
    test = subprocess.Popen(
        command,
        shell=True,
        stdin=quiet,
        stdout=quiet,
        stderr=quiet,
        env=environment,
        process_group=0,
    )
    try:
        status = test.wait(timeout)
    except subprocess.TimeoutExpired:
        return "bad", f"the test ran for more than {timeout:g} seconds"
    finally:
        with suppress(ProcessLookupError):
            os.killpg(test.pid, signal.SIGKILL)
        test.wait()
    if not 0 <= status < 128:
        raise Error(
            f"the test ended with status {status if status > 0 else 128 - status}, which stops "
            f"the search. If a crash is what makes it bad, add '|| exit 1' to it"
        )
    reason = f"the test exited with {status}"
    return "good" if not status else "skip" if status == _SKIP else "bad", reason
