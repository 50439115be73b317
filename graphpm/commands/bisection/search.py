"""The search itself, and what it says as it goes."""

import sys
from collections.abc import Callable

from graphpm.commands.bisection.shell import Verdict
from graphpm.errors import Error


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


def say(step: str, verdict: Verdict, reason: str) -> Verdict:
    print(f"graphpm: {step}: {verdict} ({reason})", file=sys.stderr)
    return verdict


def expect_bad(verdict: Verdict) -> None:
    """Of the end at which every pass runs."""
    if verdict != "bad":
        does = "passes" if verdict == "good" else "cannot tell"
        raise Error(f"the test {does} with every pass run, so there is nothing to find")


def expect_good(verdict: Verdict, more: str = "") -> None:
    """Of the end at which none does."""
    if verdict != "good":
        does = "fails" if verdict == "bad" else "cannot tell"
        raise Error(
            f"the test {does} even with no optional pass, so the fault is in the input, "
            f"in a required pass or in the test{more}"
        )
