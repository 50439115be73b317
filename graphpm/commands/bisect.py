"""`graphpm bisect`: builds under one limit after another, and runs the user's test on each."""

import logging
import shlex
import tempfile
from argparse import Namespace
from pathlib import Path
from typing import cast

from graphpm.api.options import RunArguments
from graphpm.commands import bisect_build
from graphpm.commands import execute as building
from graphpm.commands.bisection import evidence
from graphpm.commands.bisection.search import expect_bad, expect_good, first_bad, say
from graphpm.commands.bisection.shell import (
    Verdict,
    check_command,
    check_timeout,
    run_shell,
    verdict_of,
)
from graphpm.engine.observers import BisectionStep
from graphpm.engine.timeline import Progress
from graphpm.errors import Error

_ALL = -1


def execute(arguments: Namespace, progress: Progress | None) -> str:
    check_command("--test", arguments.test)
    check_timeout(arguments.timeout)
    evidence.check_folder(Path(arguments.output))
    if arguments.build is None:
        headline, findings = _in_command(arguments, progress)
    else:
        headline, findings = bisect_build.search(arguments)
    print(headline)
    for heading, text in findings.items():
        print(f"  {heading + ':':10}{text}")
    return ""


def _in_command(arguments: Namespace, progress: Progress | None) -> tuple[str, dict[str, str]]:
    _check(arguments.bisected)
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
    plugins = arguments.bisected.load_pass_plugin
    findings = evidence.describe(*found, Path(arguments.output), plugins)
    name, *rest = arguments.words
    findings["rebuild"] = shlex.join(["graphpm", name, f"-opt-bisect-limit={suspects[0]}", *rest])
    return f"The first bad pass is number {suspects[0]} of {total}.", findings


def _check(build: Namespace) -> None:
    if build.output == "-" or "-" in (build.inputs or ["-"]):
        raise Error("the command is run many times, so give it input files and -o FILE")
    if any(word.lstrip("-").startswith("opt-bisect") for word in build.debug):
        raise Error("graphpm bisect sets the limit itself")
    if build.trace or build.report or build.time_passes:
        raise Error("the command is run many times, so it cannot be traced, timed or reported on")


class _Search:
    def __init__(self, arguments: Namespace, cache: str, progress: Progress | None) -> None:
        self._arguments = arguments
        self._options = building.run_arguments(arguments.bisected, progress)
        # With a cache, the modules and shards on either side of the limit are built once.
        self._options["cache_dir"] = self._options["cache_dir"] or cache
        self._options["scheduler"] = self._options["scheduler"] or "processes"

    def build(self, limit: int, *, capture: bool = False) -> BisectionStep:
        probe, build = BisectionStep(capture), self._arguments.bisected
        debug = [*build.debug, f"-opt-bisect-limit={limit}", "-opt-bisect-verbose=false"]
        building.build(build, cast(RunArguments, self._options | {"debug": debug, "_probe": probe}))
        logging.disable(logging.WARNING)  # Once is enough.
        return probe

    def check_ends(self) -> int:
        """Returns the number of optional passes."""
        total = self.build(_ALL).count
        expect_bad(self._test(f"all {total} optional passes"))
        self.build(0)
        expect_good(self._test("no optional pass"))
        return total

    def judge(self, limit: int) -> Verdict:
        try:
            self.build(limit)
        except Error as problem:
            return say(f"the first {limit}", "skip", str(problem).partition("\n")[0])
        return self._test(f"the first {limit}")

    def _test(self, passes: str) -> Verdict:
        test, timeout = self._arguments.test, self._arguments.timeout
        return say(passes, *verdict_of(run_shell(test, timeout), timeout))
