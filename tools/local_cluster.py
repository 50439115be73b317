"""Dask's own scheduler and worker processes, on loopback, for tests and campaigns."""

import contextlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from distributed import Client

_ON_LOOPBACK = ("--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0")


class Cluster:
    """Its processes work in `folder`, and each leaves a log there."""

    client: Any

    def __init__(self, folder: Path, *flags: str) -> None:
        self.folder, self.flags = folder, flags
        self.processes: dict[str, subprocess.Popen[bytes]] = {}
        # For so long, Dask goes on trying to reach a dead worker.
        self.environment = {**os.environ, "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
        self.address = self.start_scheduler(port=0)

    def start_scheduler(self, port: int) -> str:
        """Returns its address."""
        (file := self.folder / "scheduler.json").unlink(missing_ok=True)
        self._start("scheduler", "scheduler", f"--port={port}", f"--scheduler-file={file.name}")
        while self.processes["scheduler"].poll() is None:
            with contextlib.suppress(OSError, ValueError):
                return str(json.loads(file.read_text())["address"])
            time.sleep(0.1)
        raise RuntimeError(f"the scheduler has not started: see {self.folder}/scheduler.log")

    def add(self, name: str, *flags: str) -> None:
        """Starts a worker."""
        own = (f"--name={name}", "--nthreads=1", "--no-nanny", f"--local-directory={name}")
        self._start(name, "worker", self.address, *own, *flags)

    def _start(self, name: str, *arguments: str) -> None:
        command = [sys.executable, "-m", "dask", *arguments, *self.flags, *_ON_LOOPBACK]
        with (self.folder / f"{name}.log").open("a") as log:
            self.processes[name] = subprocess.Popen(
                command, cwd=self.folder, env=self.environment, stderr=log
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes.values():
            process.kill()
            process.wait()


@contextlib.contextmanager
def with_workers(folder: Path, *names: str) -> Iterator[Cluster]:
    with Cluster(folder) as cluster:
        for name in names:
            cluster.add(name)
        with Client(cluster.address, set_as_default=False) as cluster.client:
            cluster.client.wait_for_workers(len(names), timeout=120)
            yield cluster
