"""Dask's own scheduler and worker processes, on loopback."""

import contextlib
import json
import os
import subprocess
import sys
import time

from distributed import Client

DASK = (sys.executable, "-m", "dask")


class Cluster:
    def __init__(self, folder, *flags):
        self.folder, self.flags, self.processes = folder, flags, {}
        # For so long, Dask goes on trying to reach a dead worker.
        self.environment = {**os.environ, "DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "3s"}
        self.start("scheduler", "scheduler", "--port=0", "--scheduler-file=scheduler.json")
        while not hasattr(self, "address"):
            assert self.processes["scheduler"].poll() is None
            with contextlib.suppress(OSError, ValueError):
                self.address = json.loads((folder / "scheduler.json").read_text())["address"]
            time.sleep(0.1)

    def start(self, name, *arguments):
        self.processes[name] = subprocess.Popen(
            [
                *DASK,
                *arguments,
                *self.flags,
                "--host=127.0.0.1",
                "--no-dashboard",
                "--dashboard-address=127.0.0.1:0",
            ],
            cwd=self.folder,
            env=self.environment,
            stderr=subprocess.DEVNULL,
        )

    def add(self, name, *flags):
        self.start(
            name, "worker", self.address, f"--name={name}", "--nthreads=1", "--no-nanny", *flags
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.kill()
            process.wait()


@contextlib.contextmanager
def with_workers(folder, *names):
    with Cluster(folder) as cluster:
        for name in names:
            cluster.add(name)
        with Client(cluster.address, set_as_default=False) as cluster.client:
            cluster.client.wait_for_workers(len(names), timeout=120)
            yield cluster
