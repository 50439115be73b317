"""Times whole processes in pairs, so that a noisy machine slows both sides alike."""

import itertools
import json
import os
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import psutil
from distributed import Client
from programs import call

from graphpm.allocator import with_jemalloc
from graphpm.llvm.toolchain import find
from graphpm.serialization.trace import Scaling, Trace

GRAPHPM = Path(sys.executable).with_name("graphpm")
Command = Sequence[object]
Round = TypeVar("Round")


@dataclass(frozen=True)
class Sample:
    seconds: float
    megabytes: float  # The peak of the largest process.
    together: float = 0  # That of all its processes, if they were watched.


def sample(command: Command, *, watched: bool = False) -> Sample:
    """To watch is for long commands. It looks seldom enough not to slow them down."""
    start = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    with ThreadPoolExecutor(1) as pool:
        family = [psutil.Process(process.pid)]
        watching = watched and pool.submit(_most, family, lambda: process.returncode is None, 0.05)
        try:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        finally:
            process.wait()
        seconds = time.monotonic() - start
    if process.returncode:
        sys.exit(f"{command[0]} {command[1]} ended with status {process.returncode}")
    return Sample(seconds, usage.ru_maxrss / 1024, watching.result()[0] / 2**20 if watching else 0)


def peak_of_all(command: Command) -> int:
    """The most that a command's processes hold together, in bytes."""
    return peaks(command)[0]


def peaks(command: Command, watched: Sequence[psutil.Process] = ()) -> list[int]:
    """While the command runs, the most that each of the `watched` holds with its children, or else
    the command itself."""
    process = psutil.Popen(list(map(str, command)))
    most = _most(watched or [process], lambda: process.poll() is None, 0.005)
    if process.returncode:
        sys.exit(f"{command[0]} {command[1]} ended with status {process.returncode}")
    return most


def _most(
    watched: Sequence[psutil.Process], goes_on: Callable[[], bool], pause: float
) -> list[int]:
    most = [0] * len(watched)
    for look in itertools.takewhile(lambda _: goes_on(), itertools.count()):
        with suppress(psutil.Error):
            if not look % 20:  # Listing them takes far longer.
                families = [(one, *one.children(recursive=True)) for one in watched]
            held = (sum(one.memory_info().rss for one in family) for family in families)
            most = list(map(max, most, held))
        time.sleep(pause)
    return most


def median_by(key: Callable[[Round], float], rounds: Iterable[Round]) -> Round:
    """The middle round, or the lower of two."""
    ranked = sorted(rounds, key=key)
    return ranked[(len(ranked) - 1) // 2]


def median_pair(times: Sequence[tuple[float, float]]) -> tuple[float, str]:
    """Of our times and the peer's, the median ratio. In words, it comes with the range of the
    ratios, and with the two times that it is the ratio of."""
    ranked = sorted((theirs / mine, mine, theirs) for mine, theirs in times)
    ratio, mine, theirs = statistics.median_low(ranked)
    spread = f"{ranked[0][0]:.2f} to {ranked[-1][0]:.2f}"
    return ratio, f"{ratio:.2f}x as fast ({spread}); {mine:.2f} s against {theirs:.2f} s"


class Race:
    """Runs every command once a round, in an order that turns about. `reset` comes before each
    round, and is not timed."""

    def __init__(
        self,
        commands: Mapping[str, Command],
        rounds: int,
        reset: Callable[[], None] = lambda: None,
        *,
        watched: bool = False,
    ) -> None:
        self.samples: dict[str, list[Sample]] = {name: [] for name in commands}
        for number in range(rounds):
            reset()
            for name in list(commands)[:: -1 if number % 2 else 1]:
                self.samples[name].append(sample(commands[name], watched=watched))

    def seconds(self, name: str) -> float:
        return statistics.median(one.seconds for one in self.samples[name])

    def megabytes(self, name: str) -> float:
        return statistics.median(one.megabytes for one in self.samples[name])

    def report_speed(self, job: str, ours: str, peer: str, target: float | None = None) -> None:
        pairs = zip(self.samples[ours], self.samples[peer], strict=True)
        ratio, figures = median_pair([(mine.seconds, theirs.seconds) for mine, theirs in pairs])
        report(job, peer, figures, *((f"at least {target}x", ratio >= target) if target else ()))

    def report_memory(self, job: str, ours: str, peer: str, limit: float) -> None:
        mine, theirs = self.megabytes(ours), self.megabytes(peer)
        figures = f"{mine / theirs:.2f}x; {mine:.0f} MB against {theirs:.0f} MB"
        report(job, peer, figures, f"at most {limit}x", mine <= limit * theirs)


def report(job: str, peer: str, figures: str, target: str = "", met: bool = True) -> None:
    print(f"| {job} | {peer} | {figures} | {target}{'' if met else ': MISSED'} |", flush=True)


def report_same_bytes(job: str, peer: str, ours: Path, theirs: Path) -> None:
    same = ours.read_bytes() == theirs.read_bytes()
    report(job, peer, "identical" if same else "different", "identical", same)


def report_count(job: str, peer: str, ours: int, theirs: int, tolerance: float = 0.01) -> None:
    excess = ours / theirs - 1
    figures = f"{excess:+.2%}; {ours:,} against {theirs:,}"
    report(job, peer, figures, f"within {tolerance:.1%}", abs(excess) <= tolerance)


def greatest_speed_up(found: Scaling) -> float:
    return found.work / found.critical_path


def report_parallelism(rounds: Iterable[Scaling], target: float) -> None:
    found = median_by(greatest_speed_up, rounds)
    ratio = greatest_speed_up(found)
    figures = f"{ratio:.1f}; {found.work:.1f} s against {found.critical_path:.1f} s"
    report(
        "its work",
        "its critical path",
        figures,
        f"at least {target}" * bool(target),
        ratio >= target,
    )


def traced(
    command: Command, trace: Path, rounds: int, reset: Callable[[], None] = lambda: None
) -> Iterator[Scaling]:
    """For a command that writes that `trace`."""
    for _ in range(rounds):
        reset()
        call(*command)
        yield Trace.read(trace).scaling()


def text_size(path: Path) -> int:
    sizes = re.findall(r"^\.text\S*\s+(\d+)", call(find("llvm-size"), "-A", path), re.M)
    return sum(map(int, sizes))


def executed(*command: object, **variables: str) -> tuple[int, bytes]:
    """The instructions that a program executes, and what it prints."""
    counter = ["valgrind", "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=/dev/null"]
    words = [*counter, *map(str, command)]
    done = subprocess.run(words, capture_output=True, check=True, env=os.environ | variables)
    *_, count = re.findall(rb"I\s+refs:\s+([\d,]+)", done.stderr)  # After any children's.
    return int(count.replace(b",", b"")), done.stdout


@contextmanager
def two_workers(folder: Path, *own: str) -> Iterator[str]:
    """A Dask cluster on loopback, whose workers have the allocator that `graphpm` would use."""
    file = folder / "scheduler.json"
    dask = [sys.executable, "-m", "dask"]
    flags = [f"--scheduler-file={file}", "--host=127.0.0.1", "--no-dashboard"]
    flags.append("--dashboard-address=127.0.0.1:0")
    worker = [*dask, "worker", *flags, "--nthreads=1", "--no-nanny", *own]
    environment = with_jemalloc(os.environ)
    processes = [  # In the checkout, `python -m` would import its graphpm, and not the wheel's.
        subprocess.Popen(command, stderr=subprocess.DEVNULL, env=environment, cwd=folder)
        for command in ([*dask, "scheduler", *flags, "--port=0"], worker, worker)
    ]
    try:
        with Client(scheduler_file=str(file)) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads(file.read_text())["address"]
    finally:
        for process in processes:
            process.kill()
