"""Differential testing: graphpm beside clang and opt, on random programs.

A seed fixes a case: its program, level, debug info, schedule and route through graphpm. A csmith
program is judged by its checksum, and an llvm-stress module by the verifier. A case that fails
keeps its folder, where `commands.sh` has all that it ran.

A csmith program is in one file or several, and is skipped if clang's own build of it does not end
within a second. Under the serial schedule, the IR must be opt's.
"""

import argparse
import os
import random
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from graphpm.llvm.compat import HAS_SIZE_PIPELINES
from graphpm.llvm.toolchain import find

GRAPHPM = (sys.executable, "-P", "-m", "graphpm")
_SCHEDULES = Path(__file__).resolve().with_name("random_schedule.py")
AT_RANDOM, FEW_REGIONS = f"{_SCHEDULES}:at_random", f"{_SCHEDULES}:few_regions"
LEVELS = ("O0", "O1", "O2", "O2", "O3", "O3", "Os", "Oz")
_SECONDS = 120  # For a tool. csmith's programs end at once, or never.
_PATIENCE = 1


class Failed(Exception):
    """A command has failed, or given the wrong output."""


class Unfit(Exception):
    """The case can say nothing about graphpm."""


class Case:
    def __init__(self, seed: int, folder: Path, *, regions: bool = False) -> None:
        self.seed, self.folder, self.dice = seed, folder, random.Random(seed)
        self.level, self.debug = self.dice.choice(LEVELS), self.dice.choice(("-g0", "-g"))
        self.schedule = [f"--grain={self.dice.choice((1, 1, 30, 300, 3000))}"]
        self.schedule += self.dice.choice(([], [f"--schedule={AT_RANDOM}"]))
        self.regions = regions
        if regions:
            self.schedule[1:] = ["--merge=regions", *self.few_regions]

    @property
    def few_regions(self) -> list[str]:
        """For some seeds, the option that makes regions large enough to be cut into shards."""
        return [f"--schedule={FEW_REGIONS}"] * (self.seed % 3 == 0)

    def record(self, words: Sequence[str]) -> None:
        with (self.folder / "commands.sh").open("a") as log:
            print(shlex.join(words), file=log)

    def outcome(
        self, *command: object, seconds: float = _SECONDS
    ) -> subprocess.CompletedProcess[bytes]:
        words = list(map(str, command))
        self.record(words)
        try:
            return subprocess.run(words, cwd=self.folder, capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise Failed(f"{shlex.join(words)} did not end") from None

    def call(self, *command: object, seconds: float = _SECONDS) -> bytes:
        done = self.outcome(*command, seconds=seconds)
        if done.returncode:
            self.check_regions(done.stderr)
            said = done.stderr.decode(errors="replace")[:500]
            raise Failed(f"{shlex.join(done.args)} gave {done.returncode}: {said}")
        return done.stdout

    def check_regions(self, said: bytes) -> None:
        if refusal := re.search(rb"--merge regions cannot work, because (\w+ \w+ \w+)", said):
            raise Unfit(f"regions are refused, as {refusal[1].decode()} ...")

    def peer(self, why: str, *command: object, seconds: float = _SECONDS) -> bytes:
        try:
            return self.call(*command, seconds=seconds)
        except Failed:
            raise Unfit(why) from None

    def clang(self, *arguments: object) -> None:
        flags = ("-w", "-Wno-everything", "-I/usr/include/csmith", "-fuse-ld=lld")
        self.peer("clang fails on it", find("clang"), *flags, *arguments)

    def compiled(self, sources: Sequence[str], *flags: str) -> list[str]:
        self.clang(f"-{self.level}", self.debug, *flags, "-c", *sources)
        return [f"{Path(name).stem}.{'bc' if '-emit-llvm' in flags else 'o'}" for name in sources]

    def unoptimized(self, sources: Sequence[str]) -> list[str]:
        flags = ("-Xclang", "-disable-llvm-passes", "-Xclang", "-disable-O0-optnone")
        return self.compiled(sources, *flags, "-emit-llvm")

    def graphpm(self, command: str, *arguments: object) -> None:
        if self.regions and command != "link":
            raise Unfit("it has no link")
        self.call(*GRAPHPM, command, f"-{self.level}", *self.schedule, *arguments)

    def match_opt(self, module: str) -> None:
        level = self.level if HAS_SIZE_PIPELINES or self.level[1].isdigit() else "O2"
        theirs = self.peer("opt fails on it", find("opt"), f"-{level}", module, "-o", "-")
        if self.call(*GRAPHPM, "opt", f"-{level}", "--schedule=serial", module) != theirs:
            raise Failed("the serial schedule's IR is not opt's")


def _to_ir(case: Case, sources: Sequence[str]) -> None:
    modules = case.unoptimized(sources)
    case.match_opt(modules[0])
    case.graphpm("opt", *modules, "-o", "out/")
    outputs = [f"out/{name}" for name in modules]
    for output in outputs:
        case.call(find("opt"), "-passes=verify", "-disable-output", output)
    flags = ("-O1", "-Xclang", "-disable-llvm-passes", "-w", "-fuse-ld=lld")
    case.call(find("clang"), *flags, *outputs, "-o", "ours")


def _to_objects(case: Case, sources: Sequence[str]) -> None:
    modules = case.unoptimized(sources)
    case.graphpm("opt", *modules, "--emit=obj", "-o", "out/")
    objects = [f"out/{Path(name).stem}.o" for name in modules]
    case.call(find("clang"), "-fuse-ld=lld", *objects, "-o", "ours")


def _link(case: Case, sources: Sequence[str]) -> None:
    lto = case.dice.choice(("-flto", "-flto=thin"))
    case.graphpm("link", *case.compiled(sources, lto), "-o", "ours")


def _link_unoptimized(case: Case, sources: Sequence[str]) -> None:
    pre_link = f"--pre-link-passes=lto-pre-link<{case.level}>"
    case.graphpm("link", *case.unoptimized(sources), pre_link, "-o", "ours")


ROUTES = (_to_ir, _to_objects, _link, _link_unoptimized)


def generate(case: Case, files: int) -> list[str]:
    shape = ["--max-funcs", case.dice.choice((10, 10, 25)), "--max-block-depth", 4]
    shape += ["--inline-function"] if files == 1 and case.dice.random() < 0.3 else []
    text = case.peer("csmith fails", "csmith", "--seed", case.seed, *shape).decode()
    parts = _divided(text, files, case.dice) if files > 1 else [text]
    for number, part in enumerate(parts):
        (case.folder / f"{number}.c").write_text(part)
    return [f"{number}.c" for number in range(files)]


def _divided(text: str, files: int, dice: random.Random) -> list[str]:
    """Deals a program's variables and functions out. csmith's own way gives invalid C."""
    start, variables, prototypes, code = re.split(r"/\* --- [A-Z ]+ --- \*/", text)
    definitions = re.findall(r"^static (.*?)( = .*)?;", variables, re.M)
    header = start + "".join(f"extern {name};\n" for name, _ in definitions)
    parts = [header + prototypes.replace("static ", "")] * files
    functions = re.split(r"/\* -{20,} \*/", re.sub("^static ", "", code, flags=re.M))
    for piece in (*(f"{name}{value};\n" for name, value in definitions), *functions):
        parts[dice.randrange(files)] += piece
    return parts


def _csmith(case: Case, files: int) -> None:
    sources = generate(case, files)
    case.clang("-O0", *sources, "-o", "plain")
    expected = case.peer("the program does not end", "./plain", seconds=_PATIENCE)
    case.dice.choice(ROUTES)(case, sources)
    try:
        if (found := case.call("./ours", seconds=20 * _PATIENCE)) != expected:
            raise Failed(f"it prints {found!r}, and clang's {expected!r}")
    except Failed:
        case.clang(f"-{case.level}", "-flto", *sources, "-o", "theirs")
        if case.peer("clang miscompiles it", "./theirs", seconds=20 * _PATIENCE) != expected:
            raise Unfit("clang miscompiles it") from None
        raise


def one_file(case: Case) -> None:
    _csmith(case, 1)


def several_files(case: Case) -> None:
    _csmith(case, case.dice.randint(2, 5))


def stress(case: Case) -> None:
    """llvm-stress writes one function, so several make a module."""
    parts = [f"{number}.ll" for number in range(6)]
    for name in parts:
        flags = (f"-seed={case.dice.getrandbits(31)}", f"-size={case.dice.choice((30, 300))}")
        case.peer("llvm-stress fails", find("llvm-stress"), *flags, "-o", name)
    case.peer("llvm-link fails", find("llvm-link"), *parts, "-o", "bare.bc")
    triple = case.dice.choice(("x86_64", "aarch64", "riscv64")) + "-unknown-linux-gnu"
    case.peer("opt fails on it", find("opt"), f"-mtriple={triple}", "bare.bc", "-o", "a.bc")
    case.match_opt("a.bc")
    case.graphpm("opt", "a.bc", "-o", "ours.bc")
    case.call(find("opt"), "-passes=verify", "-disable-output", "ours.bc")
    llc = (find("llc"), "-O0" if case.level == "O0" else "-O2", "-relocation-model=pic")
    case.peer("llc fails on it", *llc, "ours.bc", "-o", os.devnull)
    case.graphpm("opt", "a.bc", "--emit=obj", "-o", "ours.o")


Kind = Callable[[Case], str | None]  # It may say how the case has passed.
KINDS: Sequence[Kind] = (one_file, several_files, one_file, several_files, stress)


def attempt(
    seed: int, home: Path, kinds: Sequence[Kind] = KINDS, *, regions: bool = False
) -> tuple[str, str]:
    """The kind of case, and "passed", "FAILED" or why it was skipped."""
    kind, folder = kinds[seed % len(kinds)], home.absolute() / str(seed)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        how = kind(Case(seed, folder, regions=regions))
        outcome = f"passed: {how}" if how else "passed"
    except Unfit as reason:
        outcome = f"skipped: {reason}"
    except Failed as problem:
        print(f"seed {seed}, in {folder}: {problem}", flush=True)
        return kind.__name__, "FAILED"
    shutil.rmtree(folder)
    return kind.__name__, outcome


def seed_parser(description: str) -> argparse.ArgumentParser:
    """Returns a parser of the options that every campaign has."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--folder", type=Path, default=Path("build/campaign"))
    return parser


def run(kinds: Sequence[Kind], arguments: argparse.Namespace, *, regions: bool = False) -> bool:
    """Attempts the seeds, and prints a tally. Returns whether any has failed."""
    seeds = range(arguments.first, arguments.first + arguments.count)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        outcomes = Counter(
            pool.map(partial(attempt, home=arguments.folder, kinds=kinds, regions=regions), seeds)
        )
    for (kind, outcome), count in sorted(outcomes.items()):
        print(f"{count:6} {kind.replace('_', ' ')}: {outcome}")
    return any(outcome == "FAILED" for _, outcome in outcomes)


def main(kinds: Sequence[Kind], description: str) -> None:
    parser = seed_parser(description)
    parser.add_argument("--regions", action="store_true", help="link with --merge regions")
    arguments = parser.parse_args()
    sys.exit(run(kinds, arguments, regions=arguments.regions))


if __name__ == "__main__":
    main(KINDS, __doc__)
