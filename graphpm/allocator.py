"""LLVM allocates a great deal, and runs faster on jemalloc than on the C library's allocator.

An allocator can be chosen only as a process starts. Setting LD_PRELOAD at all opts out.
"""

import gc
import os
import sys

from graphpm.llvm import _build

# LLVM chases pointers all over its heap. Huge pages save some 4% of its time, for 6% more memory.
_SETTINGS = {"LD_PRELOAD": _build.JEMALLOC, "MALLOC_CONF": "thp:always"}
_OURS = "_GRAPHPM_PRELOAD"  # Lists the variables that are not the user's.


def can_preload() -> bool:
    """LD_PRELOAD is a list, and has no way to quote its separators."""
    return os.path.exists(_build.JEMALLOC) and not {" ", ":"} & set(_build.JEMALLOC)


def with_jemalloc(environment: "dict[str, str] | os._Environ[str]") -> dict[str, str]:
    if "LD_PRELOAD" in environment or not can_preload():
        return dict(environment)
    added = {name: value for name, value in _SETTINGS.items() if name not in environment}
    return {**environment, **added, _OURS: " ".join(added)}


def prefer_jemalloc() -> bool:
    """For the processes that this one starts. Returns whether that is a change."""
    before = dict(os.environ)
    os.environ.update(with_jemalloc(before))
    return os.environ != before


def users_environment() -> dict[str, str]:
    """For a program of the user's, which could behave otherwise on another heap."""
    ours = (_OURS, *os.environ.get(_OURS, "").split())
    return {name: value for name, value in os.environ.items() if name not in ours}


def collect_seldom() -> None:
    """For graphpm's own processes. Summaries are large, and have no cycles to collect."""
    gc.set_threshold(5_000_000)


def restart_on_jemalloc() -> None:
    if prefer_jemalloc():
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
