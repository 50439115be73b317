"""How much of this machine a process may use, in a container or under `ulimit` too."""

import math
import os
import resource
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PAGE = os.sysconf("SC_PAGE_SIZE")


def available_cpus(root: Path = Path("/")) -> int:
    """Those that this process may run on, or fewer if its cgroup has a quota."""
    limits = [len(os.sched_getaffinity(0))]
    for folder in _cgroups("cpu", root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # Version 2, or 1.
            with suppress(OSError, ValueError):  # It may say "max".
                quota, period = map(int, " ".join((folder / n).read_text() for n in names).split())
                limits += [math.ceil(quota / period)] if quota > 0 else []
    return min(limits)


def machine_limit(root: Path = Path("/")) -> int:
    """The machine's memory, or less if this process's cgroup says so. Above `memory.high`, the
    kernel would slow the run to a crawl."""
    limits = [os.sysconf("SC_PHYS_PAGES") * PAGE]
    for folder in _cgroups("memory", root):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            with suppress(OSError, ValueError):
                limits.append(int((folder / name).read_text()))
    return min(limits)


def _cgroups(controller: str, root: Path) -> Iterator[Path]:
    """The folder of this process's cgroup, and those above it."""
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)  # In version 2 it names none.
            own = Path(path.lstrip("/"))
            if not controllers or controller in controllers.split(","):
                yield from (
                    root / "sys/fs/cgroup" / controllers / one for one in (own, *own.parents)
                )


def threads_that_fit(wanted: int, each: int) -> int:
    """Under `ulimit -v` or `-d`, half of what is left stays for the work itself."""
    for kind, field in ((resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5)):
        if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
            used = int(Path("/proc/self/statm").read_text().split()[field]) * PAGE
            wanted = min(wanted, max(1, (limit - used) // 2 // each))
    return wanted


def try_to_start(thread: threading.Thread) -> bool:
    """For a thread that the run can do without."""
    try:
        thread.start()
    except RuntimeError:
        return False
    return True
