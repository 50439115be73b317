"""Runs the user's build under one set of limits after another."""

import shutil
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from graphpm.commands.bisection.limits import ALL, Limits, Record, read_records
from graphpm.commands.bisection.shell import run_shell

_SLOWER = 10  # Than the first build. Then a program that the build makes and runs has hung.


class BuildResult(NamedTuple):
    records: list[Record]
    failure: str  # Empty if there was none.
    output_tail: str


class Build:
    def __init__(self, command: str, scratch: Path, least_timeout: float) -> None:
        self._command, self._scratch, self._least = command, scratch, least_timeout
        self._timeout: float | None = None
        self._builds, self._start = 0, time.time()
        self._outputs: set[Path] = set()  # Of the jobs that have run under a limit.
        self.limited = False
        """Whether the tree may have code that a limit has held back."""

    def run(self, limits: Limits) -> BuildResult:
        self._builds += 1
        # The folder's new name makes each build's limits differ, and so Cargo links again.
        (folder := self._scratch / str(self._builds)).mkdir()
        # With a cache, a job that is wholly on one side of the search is optimized once.
        limits = replace(limits, records=str(folder), cache=str(self._scratch / "cache"))
        before, self.limited = self.limited, self.limited or limits.others != ALL
        try:
            failure, output_tail = self._run(limits.write(folder / "limits.json"))
        finally:  # A job saves its record before it writes its output.
            records = read_records(folder)
            self._outputs.update(Path(one.output) for one in records if self.limited)
        self.limited = self.limited if records or failure else before
        shutil.rmtree(folder, ignore_errors=True)
        return BuildResult(records, failure, output_tail)

    def restore(self) -> str:
        """Builds as the user would. Returns the state in which that leaves the tree."""
        if self.limited and (failure := self._run({})[0]):
            return f"{self.discard()}, as with no limit {failure}"
        self.limited = False
        return "built with every pass, as without graphpm bisect"

    def discard(self) -> str:
        """Removes what the search has built, which a later build would take to be up to date."""
        removed = [
            path for path in self._outputs if path.is_file() and path.stat().st_ctime >= self._start
        ]
        for path in removed:
            path.unlink(missing_ok=True)
        self.limited = False
        return f"the objects and programs from the search are removed ({len(removed)} in all)"

    def _run(self, variables: dict[str, str]) -> tuple[str, str]:
        start, timeout = time.monotonic(), self._timeout
        ran = run_shell(self._command, timeout, variables)
        self._timeout = timeout or max(self._least, _SLOWER * (time.monotonic() - start))
        if ran.status is None:
            return f"the build ran for more than {timeout:.0f} seconds", ran.output_tail
        return f"the build exited with {ran.status}" if ran.status else "", ran.output_tail
