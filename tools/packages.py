"""Differential testing: real packages' own test suites, linked by ld.lld and by tiny regions.

Each package is fetched from Debian and compiled to bitcode once, outside the checkout: in
$GRAPHPM_BENCH_DIR/packages-22 for LLVM 22, or else under ~/.cache/graphpm-bench. The results with
ld.lld are kept there too, so a later run redoes only graphpm's links and tests. Delete a package's
folder to build it again, or its lld.json to run lld's tests again.

The exit status is 1 if a test's outcome differs, a link fails, or a package's main link does not go
by regions. It is 2 if a package could not be built or tested with ld.lld.

A test that fails with both linkers is no difference. The output has each link's number of regions,
the reason for any that fell back to the whole merge, and the first differences. Options such as
--audit are passed on to graphpm-ld.

The sources are the upstream archives, without Debian's patches. package_recipes.py has the links
under test and their grains, and package_suites.py the tests; delete a package's folder after a
change to its recipe. In that folder, `source` is the built tree, which has graphpm's outputs after
a run, so that you can repeat a test there. `links` has each link's arguments, lld's output and what
graphpm-ld printed, and `lld` and `graphpm` have what the suite's commands printed.
"""

import argparse
import json
import os
import re
import shutil
import sys
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import package_results
from package_builds import GRAPHPM_LD, Build, Link
from package_recipes import RECIPES, Recipe
from package_results import Command, Result
from package_sources import HOME, PackageError, locked

_LLD_TIMEOUT = 3 * 3600
_DIFFERENCES_SHOWN = 10


@dataclass
class Comparison:
    """What was found for one package."""

    name: str
    grain: int
    links: list[Link] = field(default_factory=list)  # The main link is the first.
    passed_with_lld: int = 0
    passed_with_graphpm: int = 0
    differences: list[str] = field(default_factory=list)
    cpu_seconds: float = 0  # Of graphpm's links, and the tests of what they made.

    def add_link(self, link: Link) -> None:
        """Counts a link. If the main one fell back, equal results would say nothing of regions."""
        if link.merge == "failed":
            self.differences.append(f"{link.output} does not link: {link.reason}")
        elif link.merge != "regions" and not self.links:
            self.differences.append(f"{link.output} was not linked by regions: {link.reason}")
        self.links.append(link)

    def add_results(self, name: str, lld: Result, graphpm: Result) -> None:
        """Counts the tests of one command, and notes how the two runs of it differ."""
        self.passed_with_lld += lld.passed
        self.passed_with_graphpm += graphpm.passed
        self.differences += (f"{name}: {one}" for one in package_results.differences(lld, graphpm))


def compare(recipe: Recipe, *, grain: int, full: bool, audit: bool) -> Comparison:
    """Builds the package if need be, and runs its tests with each linker's outputs."""
    build = Build(recipe, full=full)
    build.compile()
    commands = recipe.suite(build.source, full)
    reference = _results_with_lld(build, commands)

    comparison, started = Comparison(recipe.name, grain), _cpu_seconds()
    flags = f"--merge=regions --grain={grain}" + (" --audit" if audit else "")
    for output in build.outputs():
        link = build.relink(output, flags)
        detail = f"{link.regions} regions" if link.regions else f"{link.merge} ({link.reason})"
        print(f"{recipe.name}: {output}: {detail}", flush=True)
        comparison.add_link(link)
    print(f"{recipe.name}: testing with graphpm, with logs in {build.folder}/graphpm", flush=True)
    for command, lld in zip(commands, reference, strict=True):
        graphpm = _run(build, command, "graphpm", timeout=120 + 20 * lld.seconds)
        comparison.add_results(_log_name(command), lld, graphpm)
    comparison.cpu_seconds = _cpu_seconds() - started
    return comparison


def _results_with_lld(build: Build, commands: Sequence[Command]) -> list[Result]:
    """Returns each command's result with ld.lld, and runs those that no earlier run has."""
    path = build.folder / "lld.json"
    kept = json.loads(path.read_text()) if path.exists() else {}
    if missing := [command for command in commands if command.script not in kept]:
        print(f"{build.recipe.name}: testing with lld, with logs in {build.folder}/lld", flush=True)
        build.restore_lld_outputs()
        kept |= {one.script: asdict(_run(build, one, "lld", _LLD_TIMEOUT)) for one in missing}
    results = [Result(**kept[command.script]) for command in commands]
    failed = [
        _log_name(command)
        for command, result in zip(commands, results, strict=True)
        if result.status != package_results.PASSED
    ]
    if 2 * len(failed) >= len(commands):
        raise PackageError(f"half or more of the suite fails with ld.lld; see {build.folder}/lld")
    if failed:
        print(f"{build.recipe.name}: these fail even with lld: {', '.join(failed)}", flush=True)
    if missing:
        path.with_suffix(".partial").write_text(json.dumps(kept))
        path.with_suffix(".partial").replace(path)
    return results


def _run(build: Build, command: Command, linker: str, timeout: float) -> Result:
    """Runs a command with an empty temporary folder, so that no earlier crash can affect it."""
    shutil.rmtree(build.folder / "tmp", ignore_errors=True)
    (build.folder / "tmp").mkdir(exist_ok=True)
    log = build.folder / linker / _log_name(command)
    return package_results.run(command, build.source, build.environment, log, timeout)


def _log_name(command: Command) -> str:
    """Returns a file name made of the command's first words, and a checksum if there are more."""
    words = "-".join(re.findall(r"\w+", command.name or command.script))
    if len(words) > 50:
        words = f"{words[:41]}-{zlib.crc32(command.script.encode()):08x}"
    return f"{words}.log"


def _cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def report(comparisons: Sequence[Comparison]) -> str:
    """Returns the table, followed by each package's fallback reasons and first differences."""
    rows = [
        "package,grain,links by regions,whole,failed,regions,"
        "passed with lld,with graphpm,differences,CPU s".split(",")
    ]
    notes: list[str] = []
    for one in comparisons:
        merges = Counter(link.merge for link in one.links)
        numbers = (
            *(one.grain, merges["regions"], merges["whole"], merges["failed"]),
            sum(link.regions for link in one.links),
            *(one.passed_with_lld, one.passed_with_graphpm, len(one.differences)),
            round(one.cpu_seconds),
        )
        rows.append([one.name, *(f"{number:,}" for number in numbers)])
        reasons = Counter(link.reason for link in one.links if link.merge == "whole")
        notes += (
            f"{one.name}: whole merge in {n} of the links: {why}" for why, n in reasons.items()
        )
        notes += (f"{one.name}: {text}" for text in one.differences[:_DIFFERENCES_SHOWN])
        if len(one.differences) > _DIFFERENCES_SHOWN:
            notes.append(f"{one.name}: and {len(one.differences) - _DIFFERENCES_SHOWN:,} more")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    ]
    return "\n".join(table + notes)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("packages", nargs="*", metavar="PACKAGE", help=f"default: all of {', '.join(RECIPES)}")
    add("--grain", type=int, help="instructions in a region (default: the package's own choice)")
    add("--full", action="store_true", help="run the whole suites, which takes hours")
    add("--audit", action="store_true", help="give graphpm-ld --audit")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.packages if name not in RECIPES]:
        parser.error(f"there is no package '{unknown[0]}'; choose from {', '.join(RECIPES)}")
    if arguments.grain is not None and arguments.grain < 1:
        parser.error("--grain must be at least 1")
    if not GRAPHPM_LD.exists():
        parser.error(f"{GRAPHPM_LD} is missing; use the Python that graphpm is installed in")
    if re.search(r"\s", str(HOME)):
        parser.error(f"the packages' makefiles cannot work in '{HOME}'; set GRAPHPM_BENCH_DIR")
    return arguments


def main() -> int:
    arguments = _parse_arguments()
    comparisons, errors = [], []
    for name in dict.fromkeys(arguments.packages or RECIPES):
        recipe = RECIPES[name]
        grain = arguments.grain or recipe.grain
        try:
            with locked(name):  # Two runs would replace each other's outputs.
                found = compare(recipe, grain=grain, full=arguments.full, audit=arguments.audit)
            comparisons.append(found)
        except PackageError as error:
            print(f"{name}: error: {error}", file=sys.stderr, flush=True)
            errors.append(name)
    print(f"\n{report(comparisons)}")
    if errors:
        print(f"not compared, because of the errors above: {', '.join(errors)}")
        return 2
    return 1 if any(one.differences for one in comparisons) else 0


if __name__ == "__main__":
    sys.exit(main())
