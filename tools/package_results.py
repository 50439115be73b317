"""Runs the commands of a test suite, reads each test's outcome, and compares two such runs.

ld.lld's run is the reference. A test that fails with both linkers is no difference, and a test that
only one run reports is one.
"""

import hashlib
import os
import re
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

PASSED = "passed"

Reader = Callable[[str], Iterator[tuple[str, str]]]
"""Finds the name and the outcome of each test in what a command has printed."""


def no_tests(output: str) -> Iterator[tuple[str, str]]:
    """Reads nothing, for a command that is one test and gives its outcome as its exit status."""
    yield from ()


def lines_like(pattern: str, passed: str, failed: str = "failed") -> Reader:
    """Returns a reader of lines with the groups `name` and `outcome`, given the suite's words."""
    outcomes = {passed: PASSED, failed: "failed"}

    def read(output: str) -> Iterator[tuple[str, str]]:
        for match in re.finditer(pattern, output, re.M):
            yield match["name"], outcomes.get(match["outcome"], match["outcome"])

    return read


def junit(output: str) -> Iterator[tuple[str, str]]:
    """Reads the JUnit report that the output ends with. A run that crashed has none."""
    with suppress(ValueError, ElementTree.ParseError):
        report = re.sub(r"&#\d+;|[\0-\x1f]", " ", output[output.index("<testsuites") :])
        for case in ElementTree.fromstring(report).iterfind(".//testcase[@name]"):
            problems = [child.tag for child in case if child.tag in ("failure", "error", "skipped")]
            yield case.attrib["name"], problems[0] if problems else PASSED


@dataclass(frozen=True)
class Command:
    """A shell command that runs some of a package's tests in its source tree."""

    script: str
    reader: Reader = no_tests
    same_output: bool = False  # Whether it must also print the same bytes with both linkers.
    name: str = ""  # For messages and logs, if the script is too long to serve.


@dataclass(frozen=True)
class Result:
    """One run of a command."""

    status: str
    tests: dict[str, str]  # The outcome of each test, by its name.
    digest: str = ""  # Of the output, if that is compared.
    seconds: float = 0

    @staticmethod
    def from_output(command: Command, status: str, output: bytes, seconds: float) -> "Result":
        """Reads the tests' outcomes. Tests that share a name are numbered."""
        tests, seen = {}, Counter[str]()
        for name, outcome in command.reader(output.decode(errors="replace")):
            seen[name] += 1
            tests[name if seen[name] == 1 else f"{name} #{seen[name]}"] = outcome
        digest = hashlib.sha256(output).hexdigest() if command.same_output else ""
        return Result(status, tests, digest, seconds)

    @property
    def passed(self) -> int:
        """The number of tests that passed. A command that names no tests counts as one."""
        return [*(self.tests.values() or [self.status])].count(PASSED)


def run(
    command: Command, cwd: Path, environment: Mapping[str, str], log: Path, timeout: float
) -> Result:
    """Runs the command with its output in `log`, and leaves none of its processes behind."""
    started = time.monotonic()
    log.parent.mkdir(exist_ok=True)
    with log.open("wb") as file:
        process = subprocess.Popen(
            # A shell's `&` ignores SIGINT, which would change the outcome of some tests.
            ["env", "--default-signal", "bash", "-c", command.script],
            cwd=cwd,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=subprocess.STDOUT,
            process_group=0,
        )
        try:
            code = process.wait(timeout)
            status = f"signal {-code}" if code < 0 else f"exit status {code}" if code else PASSED
        except subprocess.TimeoutExpired:
            status = "timed out"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
    return Result.from_output(command, status, log.read_bytes(), time.monotonic() - started)


def differences(lld: Result, graphpm: Result) -> list[str]:
    """Describes each way in which two runs of one command differ."""
    outcomes = [("the command", lld.status, graphpm.status)] + [
        (name, lld.tests.get(name, "not run"), graphpm.tests.get(name, "not run"))
        for name in lld.tests | graphpm.tests
    ]
    found = [f"{name}: {a} with lld, {b} with graphpm" for name, a, b in outcomes if a != b]
    return found + (["the output differs"] if lld.digest != graphpm.digest else [])
