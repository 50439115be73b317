"""LLVM allocates a great deal, and runs faster on jemalloc than on the C library's allocator."""

import os
import sys
import sysconfig
from pathlib import Path

JEMALLOC = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH") or "", "libjemalloc.so.2")


def restart_on_jemalloc() -> None:
    """An allocator can be chosen only as a process starts. Setting LD_PRELOAD at all opts out."""
    if "LD_PRELOAD" not in os.environ and JEMALLOC.exists():
        os.execve(
            sys.executable,
            [sys.executable, *sys.orig_argv[1:]],
            {**os.environ, "LD_PRELOAD": str(JEMALLOC)},
        )
