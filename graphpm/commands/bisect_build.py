"""`graphpm bisect --build`: finds the first bad job of a build, and then its first bad pass.

The jobs stand in a fixed order, compiles before links. At each step those before some job run
every pass, and those after it none. So the job that is found always gets the same input, and its
passes the same numbers.
"""

import shlex
import sys
import tempfile
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from graphpm.commands.bisection import evidence
from graphpm.commands.bisection.build import Build
from graphpm.commands.bisection.jobs import BuildJob, matched, records_of, shown, title
from graphpm.commands.bisection.limits import ALL, InClang, InGraphpm, Limits, Record
from graphpm.commands.bisection.search import expect_bad, expect_good, first_bad, say
from graphpm.commands.bisection.shell import Verdict, check_command, run_shell, verdict_of
from graphpm.engine.crashes import Reproducer
from graphpm.errors import Error
from graphpm.llvm.source import Source
from graphpm.python_passes.plugins import load

_REBUILD = "--build must redo its work each time, as 'make -B' or 'make clean && make' does"
_UNSTEADY = (
    "the test does not fail again under the limit that the search has found, "
    "so the test or the build gives other results from one time to the next"
)


def search(arguments: Namespace) -> tuple[str, dict[str, str]]:
    """The headline, and the findings by their headings."""
    check_command("--build", arguments.build)
    with tempfile.TemporaryDirectory(prefix="graphpm-") as scratch:
        build = Build(arguments.build, Path(scratch), arguments.timeout)
        try:
            try:
                headline, records, limits = _Search(arguments, build).run()
            except Error:
                if build.limited:
                    print(f"graphpm: the tree: {build.restore()}", file=sys.stderr)
                raise
            tree = build.restore()
        finally:
            if build.limited:
                print(f"graphpm: the tree: {build.discard()}", file=sys.stderr)
    # After the last build, which may clean the tree.
    findings = _describe(records, folder := Path(arguments.output))
    variables = (f"{k}={shlex.quote(v)}" for k, v in limits.write(folder / "limits.json").items())
    rebuild = " ".join([*variables, shlex.join(["sh", "-c", arguments.build])])
    return headline, findings | {"rebuild": rebuild, "tree": tree}


class _Search:
    def __init__(self, arguments: Namespace, build: Build) -> None:
        self._arguments, self._build = arguments, build
        self._jobs: list[BuildJob] = []
        self._bad: list[Record] = []  # Of the latest build that was bad.
        self._printed = ""  # By the latest test.

    def run(self) -> tuple[str, list[Record], Limits]:
        self._check_ends()
        jobs = self._jobs
        suspects = first_bad(self._judge_jobs, 0, len(jobs))
        if len(suspects) > 1:
            listed = "".join(f"\n  {jobs[number - 1].title}" for number in suspects)
            raise Error(f"it is one of these, and the steps between were skipped:{listed}")
        job = jobs[index := suspects[0] - 1]
        if not (total := max((one.count for one in records_of(job, jobs, self._bad)), default=0)):
            raise Error(_UNSTEADY)
        suspects = first_bad(partial(self._judge_passes, index), 0, total)
        if len(suspects) > 1:
            raise Error(
                f"it is one of the passes {suspects[0]} to {suspects[-1]} in {job.title}, "
                f"and the steps between were skipped"
            )
        limits = self._limits(index, suspects[0])
        verdict = self._judge("that pass once more", replace(limits, capture=True), job)
        found = [one for one in records_of(job, jobs, self._bad) if one.found]
        if verdict != "bad" or not found:
            raise Error(_UNSTEADY)
        where = title(found[0]) if len(found) == 1 else job.title
        return f"The first bad pass is number {suspects[0]} of {total} in {where}.", found, limits

    def _check_ends(self) -> None:
        self._bad = first = self._must_build(ALL, "with every pass run")
        if not first:
            raise Error(
                "the build ran no compile through graphpm-cc, and no link of IR through "
                f"graphpm-ld. It must use them, as with CC=graphpm-cc, and {_REBUILD}"
            )
        expect_bad(self._test(f"all {sum(one.count for one in first)} optional passes"))
        second = self._must_build(0, "with no optional pass, so the search has no good end")
        self._jobs, not_redone = matched(first, second)
        if not self._jobs:
            raise Error(f"the second build did not redo {title(not_redone[0])}: {_REBUILD}")
        verdict = self._test("no optional pass")
        if verdict != "good" and not_redone:
            raise Error(
                f"the test does not pass with no optional pass, but that build did not redo "
                f"{title(not_redone[0])}: {_REBUILD}"
            )
        places = [f"\n  or in {title(one)}, {one.unlimited}" for one in second if one.unlimited]
        places.append(f"\n  or in code that the build does not make anew with graphpm: {_REBUILD}")
        expect_good(verdict, "".join(places) + self._printed)

    def _must_build(self, limit: int, how: str) -> list[Record]:
        built = self._build.run(Limits(limit))
        if built.failure:
            raise Error(f"{built.failure} {how}{built.output_tail}")
        return built.records

    def _limits(self, index: int, passes: int) -> Limits:
        """In which that job runs so many passes."""
        limits = dict.fromkeys(range(index), ALL) | {index: passes}
        by_name = {name: limits.get(n, 0) for n, job in enumerate(self._jobs) for name in job.names}
        return Limits(0, by_name)

    def _judge_jobs(self, count: int) -> Verdict:
        step = f"the first {count} of {len(self._jobs)} compiles and links"
        return self._judge(step, self._limits(count - 1, ALL))

    def _judge_passes(self, index: int, passes: int) -> Verdict:
        job = self._jobs[index]
        return self._judge(f"the first {passes} in {job.title}", self._limits(index, passes), job)

    def _judge(self, step: str, limits: Limits, needed: BuildJob | None = None) -> Verdict:
        built = self._build.run(limits)
        if built.failure:
            return say(step, "skip", built.failure)
        if not built.records or (needed and not records_of(needed, self._jobs, built.records)):
            raise Error(f"the build did not redo {(needed or self._jobs[0]).title}: {_REBUILD}")
        if (verdict := self._test(step)) == "bad":
            self._bad = built.records
        return verdict

    def _test(self, step: str) -> Verdict:
        ran = run_shell(self._arguments.test, self._arguments.timeout)
        self._printed = ran.output_tail
        return say(step, *verdict_of(ran, self._arguments.timeout))


def _describe(records: Sequence[Record], folder: Path) -> dict[str, str]:
    record = next((one for one in records if _has_changed(one)), records[0])
    if isinstance(found := record.found, InClang):
        findings = evidence.describe_in_clang(found, folder)
    else:
        assert found
        stored = Source(record.source or record.output, found.reproducer)
        job = Reproducer.unpack(stored, load(found.plugins)[0], trust=True).job
        findings = evidence.describe(found.capture, found.module, job, folder, found.plugins)
    file = shown(record.source) if record.source else " or ".join(record.origins)
    if file:
        findings.pop("module", None)
        findings = {"file": file} | findings
    if len(records) > 1:
        findings["also"] = (
            f"nothing that lasts tells {len(records)} jobs apart, so they have shared the limit. "
            f"This is {title(record)}"
        )
    return findings


def _has_changed(record: Record) -> bool:
    found = record.found.capture if isinstance(record.found, InGraphpm) else record.found
    return bool(found and found.before != found.after)
