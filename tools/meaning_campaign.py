"""Differential testing: graphpm-ld beside ld.lld, on programs whose meaning a cut could change.

A seed fixes a case: its families of features, the files that their pieces are dealt to, the flags
and the kind of output. It is compiled once, and linked by lld, by regions and by shards. The links
must agree on their status, what the program prints, its global symbols and its own sections. A case
that fails keeps its folder, with `commands.sh`, and is counted under each family that differs.

The families are those in which a part of a program could get a false view of the rest: of its
symbols (random_symbols.py), of library names (random_libraries.py), and of assembly, sections and
flags (random_sections.py). Each runs in a process of its own, and its name starts each line that it
prints. To add one, write a function that takes a `Program`, and give it a chance in `FAMILIES` in
meaning_build.py. What it prints must not depend on what the link inlines.

A case has three or four C and C++ files, and may have debug info, a sanitizer, a profile, or
ThinLTO for some or all files. Its output is a program, a shared library or a relocatable object. It
is skipped if lld cannot build or start it. ThinLTO itself gets some of these programs wrong, so a
family also passes if it prints what it does with lld's --lto-O0. The summary also counts the links
that fell back to the whole merge or to no split, as those say nothing about the cut.

Use --only to make a failing seed small, though the files' order and flags may change with it.
Starting the engine would be nearly half of a seed's cost. So without --linker, only one seed in
twenty runs graphpm-ld, and the others call `gp.link` in a process that stays alive. `commands.sh`
has the equivalent graphpm-ld command.
"""

import json
import random
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import campaign
import link_server
from campaign import Case, Failed, Unfit
from link_campaign import OURS, same
from meaning_build import FAMILIES, OUTPUT, Build, Facts

_WHOLE_PROGRAM = ("program", "outputs")  # Its exit status, or that it could not be run.


@dataclass
class Campaign:
    """The settings of a campaign, and its tallies."""

    linker: Path | None = None  # Without one, most links are made by `graphpm.link`.
    audit: float = 0.25  # The share of seeds that are linked with --audit.
    profile: float = 0.15  # The share of seeds that are compiled with a profile.
    only: Sequence[str] = ()  # If there are any, other families are left out.
    merges: list[tuple[str, int]] = field(default_factory=list)  # How a seed was really linked.
    findings: list[tuple[str, int]] = field(default_factory=list)  # What differs, and the seed.

    def meaning(self, case: Case) -> str | None:
        dice = random.Random(f"{case.seed} links")
        grains = {
            "regions": dice.choice((1, 1, 1, 1, 10, 30)),
            "whole": dice.choice((1, 10, 30, 30, 60, 60)),
        }
        audit = dice.random() < self.audit
        linker = self.linker or (OURS if dice.random() < 0.05 else None)
        build = Build(case, self.only)
        if dice.random() < self.profile:
            build.use_profile()
        theirs = build.link_with_lld("theirs")
        if theirs[_WHOLE_PROGRAM] != ["status 0"]:
            raise Unfit("lld's program fails")
        problems, excused = [], False
        for merge, grain in grains.items():
            way = "shards" if merge == "whole" else merge
            if error := self._link(build, linker, merge, grain, audit=audit):
                words = re.findall(r"[\w.]+", error)
                blamed = next(filter(None, map(build.program.owners.get, words)), "other")
                self.findings.append((f"{blamed} by {way}: the link fails", case.seed))
                problems.append(f"the link by {way} fails: {error[:500]}")
                continue
            ours = build.examine(way)
            keys = [key for key in sorted({*theirs, *ours}) if theirs.get(key) != ours.get(key)]
            if _WHOLE_PROGRAM in keys:  # No family has had its say.
                keys = [_WHOLE_PROGRAM]
            unstable = _unstable(build, keys, ours)
            excused |= bool(unstable)
            for family, aspect in (key for key in keys if key not in unstable):
                self.findings.append((f"{family} by {way}: {aspect}", case.seed))
                try:
                    two = (facts.get((family, aspect), []) for facts in (theirs, ours))
                    same(f"by {way}, the {aspect} of {family}", *two)
                except Failed as problem:
                    problems.append(str(problem))
        if problems:
            raise Failed("\n".join(problems))
        return "in part as lld has it at -O0" if excused else None

    def _link(
        self, build: Build, linker: Path | None, merge: str, grain: int, *, audit: bool
    ) -> str:
        """Links with graphpm, and notes whether it has fallen back. Returns the error, if any."""
        case, trace = build.case, f"{merge}.json"
        flags = f"-j1 --merge={merge} --grain={grain} --trace={trace}{' --audit' * audit}"
        schedule = case.few_regions if merge == "regions" else []
        flags = " ".join([flags, *schedule])
        command = ["env", f"GRAPHPM_FLAGS={flags}", *build.command(linker or OURS)]
        if linker:
            done = case.outcome(*command)
            status, said = done.returncode, done.stderr.decode(errors="replace")
        else:
            case.record(command)
            status, said = link_server.link(
                case.folder, inputs=build.objects, output=OUTPUT, link_args=build.arguments,
                level=f"O{build.program.level}", jobs=1, merge=merge, grain=grain, audit=audit,
                trace=trace, has_few_regions=bool(schedule),
            )  # fmt: skip
        if status and merge == "regions" and "--merge regions" in said:
            reason = _gist(said.partition("because ")[2])
            self.merges.append((f"regions: refused: {reason}", case.seed))
            return self._link(build, linker, "auto", grain, audit=audit)
        if status:
            self.merges.append((f"{merge}: failed", case.seed))
            return (
                re.sub(r"(?m)^(graphpm: warning: )?--audit:.*\n( .*\n)*", "", said)
                or f"status {status}"
            )
        if merge != "auto":
            self.merges.append((f"{merge}: {_how_merged(case.folder / trace, merge)}", case.seed))
        return ""

    def report(self) -> None:
        _print_tally("How the links were made, by the merge that was asked for:", self.merges)
        _print_tally("The seeds that fail, by family:", self.findings)


def _print_tally(title: str, entries: Sequence[tuple[str, int]]) -> None:
    """Prints how many seeds each text has, and the first few."""
    if entries:
        print(title)
    for text in sorted({text for text, _ in entries}):
        seeds = sorted(seed for its, seed in entries if its == text)
        print(f"{len(seeds):6} {text} ({', '.join(map(str, seeds[:5]))})")


def _unstable(build: Build, keys: Sequence[tuple[str, str]], ours: Facts) -> list[tuple[str, str]]:
    """Returns the outputs in which lld agrees with graphpm once it does not optimize. There, lld's
    own optimizer has changed the program's meaning, or the program has none."""
    outputs = [key for key in keys if key[1] == "outputs"]
    try:
        plain = build.link_with_lld("theirs-O0", "--lto-O0") if outputs else {}
    except Unfit:
        return []
    return [key for key in outputs if plain.get(key) == ours.get(key)]


def _how_merged(trace: Path, asked: str) -> str:
    if not trace.exists():
        return "left to lld"
    spans = [event.get("args", {}) for event in json.loads(trace.read_text())["traceEvents"]]
    reasons = [span["why"] for span in spans if span.get("merge", asked) != asked]
    reasons += [span["whole"] for span in spans if "done over" in str(span.get("whole"))]
    if reasons := [reason for reason in reasons if reason != "--audit compares"]:
        return f"fell back: {_gist(reasons[0])}"
    return "as asked" if any("merge" in span for span in spans) else "left to lld"


def _gist(reason: str) -> str:
    """Leaves out the names in a reason, so that like reasons are counted together."""
    return re.sub(r"(?<!\w)'[^']*'|\S*\d\S*", "...", reason.partition("\n")[0])[:100]


def main() -> None:
    parser = campaign.seed_parser(__doc__)
    parser.add_argument("--linker", type=Path, help="make every link with this graphpm-ld")
    parser.add_argument(
        "--audit", type=float, nargs="?", const=1, default=Campaign.audit, metavar="SHARE",
        help="link this share of the seeds with --audit: by default 0.25, and all if none is given",
    )  # fmt: skip
    parser.add_argument(
        "--only", action="append", default=[], choices=[one.__name__ for one in FAMILIES],
        metavar="FAMILY", help="leave the other families out of each program",
    )  # fmt: skip
    parser.add_argument(
        "--profile", type=float, nargs="?", const=1, default=Campaign.profile, metavar="SHARE",
        help="likewise, the share that is compiled with a profile: by default 0.15",
    )  # fmt: skip
    arguments = parser.parse_args()
    linker = arguments.linker and arguments.linker.absolute()
    this = Campaign(linker, arguments.audit, arguments.profile, arguments.only)
    has_failed = campaign.run([this.meaning], arguments)
    this.report()
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
