"""Kills a cluster's workers, clients and scheduler in the middle of a run.

A seed fixes the job, the victim, the signal, the moment, and whether the victim comes back. The run
must end. If the cluster could still do the work, it must give the bytes of a local run. If not,
it may give a plain error. Afterwards no task, process or file of the run may be left.

The cluster has two workers. The victim is one of them, both, a worker's child process, the client
or the scheduler, and it may come back on its old port or a new one.
"""

import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import campaign
import psutil
from campaign import GRAPHPM, Case, Failed
from distributed import Client
from local_cluster import Cluster

from graphpm.llvm.toolchain import find

WORKERS = ("ant", "bee")
_SECONDS_TO_END, _SECONDS_TO_CLEAN_UP = 120, 20
_MARK = "CLUSTER_CAMPAIGN"  # A variable that tells the processes of one cluster and its clients.

_PLUGIN = """import graphpm as gp
import helpers

@gp.function_pass(at="full-link-time-optimization-last")
def mark(fn):
    fn.attributes.add(helpers.WORD)
"""
_LINK = ("link", "a.o", "b.o", "--grain=40")
JOBS = {
    "shards": (*_LINK, "--merge=whole"),
    "regions": (*_LINK, "--merge=regions"),
    "files to send": (*_LINK, "blob.o", "-load-pass-plugin=plugin.py"),
    "CGSCC shards": ("opt", "-O2", "a.o", "--grain=40", "--emit=obj"),
    "tight memory": ("opt", "-passes=sroa", "a.o", "--grain=40", "--emit=obj", "--memory=8M"),
}
VICTIMS = (
    *("a worker",) * 4,
    "every worker",
    "a worker's child",
    *("the client",) * 3,
    "the scheduler",
)


def _write_inputs(folder: Path) -> None:
    loop = "[[gnu::noinline]] int f{0}(int x) {{ while (x > {0}) x = {1}(x / 3); return x; }}\n"
    functions = (loop.format(n, f"f{n // 2}" if n else "leaf") for n in range(40))
    calls = "".join(f"int f{n}(int); c += f{n}(c);" for n in range(40))
    files = {
        "a.c": "int leaf(int);\n" + "".join(functions),
        "b.c": f"int leaf(int x) {{ return x - 1; }} int main(int c) {{ {calls} return c; }}",
        "blob.c": r'__asm__(".pushsection .rodata\n.incbin \"blob.c\"\n.popsection");',
        "plugin.py": _PLUGIN,
        "helpers/__init__.py": "WORD = 'cold'",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    command = [find("clang"), "-O1", "-flto", "-w", "-c", "a.c", "b.c", "blob.c"]
    subprocess.run(command, cwd=folder, check=True)


def _wait_until(condition: Callable[[], object], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


class Testbed:
    """A cluster that lasts from seed to seed, so that what one run leaks would add up."""

    def __init__(self, folder: Path) -> None:
        self._inputs, elsewhere = folder / "client", folder / "cluster"
        _write_inputs(self._inputs)
        elsewhere.mkdir()
        self.cluster = Cluster(elsewhere)
        self.cluster.environment[_MARK] = str(folder)
        self._ports = dict.fromkeys(WORKERS, 0)
        self._watcher: Any = None
        self._usual: dict[str, tuple[bytes, int]] = {}
        self.mend(same_ports=False)

    def close(self) -> None:
        with suppress(Exception):
            self._watcher.close(timeout=1)
        self.cluster.__exit__()

    def mend(self, *, same_ports: bool) -> None:
        """Starts whatever is not running."""
        cluster, has_ended = self.cluster, self._has_ended
        if has_ended("scheduler"):
            cluster.start_scheduler(port=int(cluster.address.rpartition(":")[2]))
            with suppress(Exception):
                self._watcher.close(timeout=1)
            self._watcher = None
            if not _wait_until(lambda: all(map(has_ended, WORKERS)), _SECONDS_TO_END):
                raise Failed("a worker has outlived its scheduler")
        self._watcher = self._watcher or Client(cluster.address, set_as_default=False)
        dead = list(filter(has_ended, WORKERS))
        _wait_until(lambda: self._workers().keys().isdisjoint(dead), _SECONDS_TO_END)
        for name in dead:
            cluster.add(name, "--nthreads=2", f"--worker-port={self._ports[name] * same_ports}")
        if not _wait_until(lambda: len(self._workers()) == len(WORKERS), _SECONDS_TO_END):
            raise Failed("the workers have not started")
        self._ports = self._workers()

    def _has_ended(self, name: str) -> bool:
        return name not in self.cluster.processes or self.cluster.processes[name].poll() is not None

    def _workers(self) -> dict[str, int]:
        """The port of each."""
        found = self._ask(lambda scheduler: dict(scheduler.aliases))
        return {name: int(address.rpartition(":")[2]) for name, address in found.items()}

    def _ask(self, question: Callable[[Any], Any]) -> Any:
        return self._watcher.run_on_scheduler(lambda dask_scheduler: question(dask_scheduler))

    def steps(self) -> int:
        """How often the scheduler's tasks have changed state, as a measure of progress."""
        return int(self._ask(lambda scheduler: scheduler.transition_counter))

    def start(self, job: str, output: Path, *, local: bool = False) -> "subprocess.Popen[bytes]":
        words = [word for word in JOBS[job] if not (local and word.startswith("--memory"))]
        words += [] if local else ["--scheduler", self.cluster.address]
        with output.with_name("stderr").open("w") as errors:
            return subprocess.Popen(
                [*GRAPHPM, *words, "-o", output],
                cwd=self._inputs,
                env=self.cluster.environment,
                stderr=errors,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL) and None,
            )

    def usual(self, job: str) -> tuple[bytes, int]:
        """The job's output from a local run, and its steps on the cluster."""
        if job not in self._usual:
            output, first = self._inputs / "usual", self.steps()
            for local in (False, True):
                if self.start(job, output, local=local).wait(_SECONDS_TO_END):
                    raise Failed(f"it fails undisturbed: {output.with_name('stderr').read_text()}")
            self._usual[job] = output.read_bytes(), self.steps() - first
        return self._usual[job]

    def children(self, worker: str) -> list[psutil.Process]:
        return list(psutil.Process(self.cluster.processes[worker].pid).children(recursive=True))

    def leaks(self) -> Iterator[str]:
        if tasks := self._ask(lambda scheduler: len(scheduler.tasks)):
            yield f"{tasks} tasks on the scheduler"
        allowed = {process.pid for process in self.cluster.processes.values()}
        for runs, spares in self._watcher.run(_kept_on_worker).values():
            allowed.update(spares)
            yield from ["a run on a worker"] * runs
            if len(spares) > 4:  # For each thread, one that keeps modules and one for shards.
                yield f"{len(spares)} idle processes on a worker"
        for process in psutil.process_iter(["environ", "cmdline"]):
            mark = (process.info["environ"] or {}).get(_MARK)
            if mark == self.cluster.environment[_MARK] and process.pid not in allowed:
                yield f"the process {' '.join(process.info['cmdline'])}"
        yield from (f"the file {path}" for path in self.cluster.folder.glob("*/*/worker-*/tmp*"))
        yield from (f"the file {path}" for path in self._inputs.glob(".graphpm-*"))


def _kept_on_worker() -> tuple[int, list[int | None]]:
    """The number of runs, and the idle processes that wait for the next run."""
    from graphpm.schedulers.cluster import remote

    return len(remote._runs), [child.pid for child in remote._spare]


_own = threading.local()
testbeds = ExitStack()
"""Close it to stop every cluster."""


def _disturb(case: Case, bed: Testbed, client: "subprocess.Popen[bytes]") -> tuple[str, bool]:
    """Returns what it has done, and whether the run must succeed in spite of that."""
    dice, victim = case.dice, case.dice.choice(VICTIMS)
    number = dice.choice((signal.SIGKILL, signal.SIGKILL, signal.SIGTERM))
    returns, same_ports, worker = dice.random() < 0.6, dice.random() < 0.6, dice.choice(WORKERS)
    case.record([victim, number.name, f"returns={returns}", f"same_ports={same_ports}"])
    if victim == "the client":
        client.send_signal(dice.choice((number, signal.SIGINT)))
        return victim, False
    if victim == "a worker's child":
        for child in bed.children(worker):
            with suppress(psutil.Error):
                child.kill()
        return victim, True
    names = {"a worker": [worker], "every worker": WORKERS, "the scheduler": ["scheduler"]}[victim]
    for process in (bed.cluster.processes[name] for name in names):
        process.send_signal(number)
        process.wait(_SECONDS_TO_END)
    if returns:
        bed.mend(same_ports=same_ports)
    return victim + ", which returns" * returns, victim == "a worker" or (
        returns and len(names) > 1
    )


def _attempt(case: Case, bed: Testbed) -> str:
    job, output = case.dice.choice(list(JOBS)), case.folder.absolute() / "out"
    expected, steps = bed.usual(job)
    moment = bed.steps() + 1 + case.dice.random() * steps * 0.9
    case.record(JOBS[job])
    with bed.start(job, output) as client:
        try:
            _wait_until(lambda: bed.steps() >= moment or client.poll() is not None, _SECONDS_TO_END)
            was_running = client.poll() is None
            victim, must_succeed = _disturb(case, bed, client)
            status = client.wait(_SECONDS_TO_END)
        except subprocess.TimeoutExpired as problem:
            raise Failed(f"it hangs: {problem}") from None
        finally:
            client.kill()
    said = output.with_name("stderr").read_text()
    is_plain = "Traceback" not in said and (status < 0 or "graphpm: " in said)
    if status and (must_succeed or not is_plain):
        raise Failed(f"after the death of {victim}, it ends with {status}: {said[-600:]}")
    if (output.exists() or not status) and output.read_bytes() != expected:
        raise Failed(f"after the death of {victim}, the bytes differ")
    bed.mend(same_ports=False)
    if not _wait_until(lambda: not any(bed.leaks()), _SECONDS_TO_CLEAN_UP):
        raise Failed(f"after the death of {victim}, this is left: {', '.join(bed.leaks())}")
    if not was_running:
        raise campaign.Unfit("the run had ended before the kill")
    return f"{victim}: {'the run fails cleanly' if status else 'the same bytes'}"


def kill(case: Case) -> str:
    if not getattr(_own, "testbed", None):
        _own.testbed = Testbed(Path(mkdtemp(prefix="cluster-", dir=case.folder.parent.absolute())))
        testbeds.callback(_own.testbed.close)
    try:
        return _attempt(case, _own.testbed)
    except Failed:  # The next seed starts afresh, and this cluster's logs stay.
        case.record(["the logs are in", str(_own.testbed.cluster.folder)])
        _own.testbed.close()
        _own.testbed = None
        raise


if __name__ == "__main__":
    logging.disable()  # Our own client complains of each death.
    with testbeds:
        has_failed = campaign.run([kill], campaign.seed_parser(__doc__).parse_args())
    sys.stdout.flush()
    os._exit(has_failed)  # Dask would first wait for the schedulers that have been stopped.
