"""LLVM allocates a great deal, and runs faster on jemalloc than on the C library's allocator.

An allocator can be chosen only as a process starts. Setting LD_PRELOAD at all opts out.
"""

import os
import sys
from pathlib import Path

JEMALLOC = Path("/usr/lib", getattr(sys.implementation, "_multiarch", ""), "libjemalloc.so.2")
_OURS = "_GRAPHPM_PRELOAD"


def prefer_jemalloc() -> bool:
    """For the processes that this one starts. Returns whether that is a change."""
    change = "LD_PRELOAD" not in os.environ and JEMALLOC.exists()
    if change:
        os.environ["LD_PRELOAD"] = os.environ[_OURS] = str(JEMALLOC)
    return change


def users_environment() -> dict[str, str]:
    """For a program of the user's, which could behave otherwise on another heap."""
    ours = ("LD_PRELOAD", _OURS) if _OURS in os.environ else ()
    return {name: value for name, value in os.environ.items() if name not in ours}


def restart_on_jemalloc() -> None:
    if prefer_jemalloc():
        os.execv(sys.executable, [sys.executable, *sys.orig_argv[1:]])
