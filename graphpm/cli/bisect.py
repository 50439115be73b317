"""`graphpm bisect`: builds under one limit after another, and runs the user's test on each."""

import logging
import shlex
import sys
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import cast

from graphpm.allocator import users_environment
from graphpm.api.options import RunArguments
from graphpm.bisection import evidence
from graphpm.bisection.search import Verdict, first_bad, run_test
from graphpm.cli import commands
from graphpm.engine.observers import BisectionStep
from graphpm.engine.timeline import Progress
from graphpm.errors import Error

_ALL = -1


def execute(arguments: Namespace, progress: Progress | None) -> str:
    _check(arguments)
    with tempfile.TemporaryDirectory(prefix="graphpm-") as cache:
        search = _Search(arguments, cache, progress)
        total = search.check_ends()
        suspects = first_bad(search.judge, 0, total)
        if len(suspects) > 1:
            raise Error(
                f"it is one of the passes {suspects[0]} to {suspects[-1]}, and the steps between "
                f"were skipped. -opt-bisect-limit={suspects[-1]} lists them"
            )
        found = search.build(suspects[0], capture=True).found
    assert found
    plugins = arguments.build.load_pass_plugin
    findings = evidence.describe(*found, Path(arguments.output), plugins)
    name, *rest = arguments.words
    findings["rebuild"] = shlex.join(["graphpm", name, f"-opt-bisect-limit={suspects[0]}", *rest])
    print(f"The first bad pass is number {suspects[0]} of {total}.")
    for heading, text in findings.items():
        print(f"  {heading + ':':10}{text}")
    return ""


def _check(arguments: Namespace) -> None:
    build = arguments.build
    if build.output == "-" or "-" in (build.inputs or ["-"]):
        raise Error("the command is run many times, so give it input files and -o FILE")
    if any(word.lstrip("-").startswith("opt-bisect") for word in build.debug):
        raise Error("graphpm bisect sets the limit itself")
    if build.trace or build.report or build.time_passes:
        raise Error("the command is run many times, so it cannot be traced, timed or reported on")
    if not arguments.timeout > 0:
        raise Error(f"the timeout must be more than 0 seconds, not {arguments.timeout:g}")
    if Path(arguments.output).is_file():
        raise Error(f"{arguments.output}: is a file, and the findings need a folder")


class _Search:
    def __init__(self, arguments: Namespace, cache: str, progress: Progress | None) -> None:
        self._arguments = arguments
        self._options = commands.run_arguments(arguments.build, progress)
        # With a cache, the modules and shards on either side of the limit are built once.
        self._options["cache_dir"] = self._options["cache_dir"] or cache
        self._options["scheduler"] = self._options["scheduler"] or "processes"

    def build(self, limit: int, *, capture: bool = False) -> BisectionStep:
        probe, build = BisectionStep(capture), self._arguments.build
        debug = [*build.debug, f"-opt-bisect-limit={limit}", "-opt-bisect-verbose=false"]
        commands.build(build, cast(RunArguments, self._options | {"debug": debug, "_probe": probe}))
        logging.disable(logging.WARNING)  # Once is enough.
        return probe

    def check_ends(self) -> int:
        """Returns the number of optional passes."""
        total = self.build(_ALL).count
        if (verdict := self._test(f"all {total} optional passes")) != "bad":
            does = "passes" if verdict == "good" else "cannot tell"
            raise Error(f"the test {does} with every pass run, so there is nothing to find")
        self.build(0)
        if (verdict := self._test("no optional pass")) != "good":
            does = "fails" if verdict == "bad" else "cannot tell"
            raise Error(
                f"the test {does} even with no optional pass, so the fault is in the input, "
                f"in a required pass or in the test"
            )
        return total

    def judge(self, limit: int) -> Verdict:
        try:
            self.build(limit)
        except Error as problem:
            return _say(f"the first {limit}", "skip", str(problem).partition("\n")[0])
        return self._test(f"the first {limit}")

    def _test(self, passes: str) -> Verdict:
        test, timeout = self._arguments.test, self._arguments.timeout
        return _say(passes, *run_test(test, timeout, users_environment()))


def _say(passes: str, verdict: Verdict, reason: str) -> Verdict:
    print(f"graphpm: {passes}: {verdict} ({reason})", file=sys.stderr)
    return verdict
