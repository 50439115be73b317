"""Finds out whether a compiler cache has started this process, to fill or to search itself."""

import os
import sys
from pathlib import Path

_MOST_WRAPPERS = 4  # Scripts, or programs such as distcc, between the cache and us.


def calling_cache() -> tuple[str, int] | None:
    """The cache's name and its process. A command that it only passes on does not count: ccache
    has then become that command, and sccache runs it from its client."""
    process = os.getppid()
    # ccache sets this variable for what it runs. It may be a hard link under our own name.
    ccache = ("ccache", Path(sys.argv[0]).name) if "CCACHE_DISABLE" in os.environ else ()
    try:
        for _ in range(_MOST_WRAPPERS):
            program = Path(f"/proc/{process}/exe").readlink().name
            if program.startswith(ccache):
                return "ccache", process
            if program.startswith("sccache"):
                is_server = b"SCCACHE_START_SERVER=1" in _read(process, "environ").split(b"\0")
                return ("sccache", process) if is_server else None
            process = int(_read(process, "stat").rpartition(b")")[2].split()[1])
    except OSError:  # It is another user's, or there is none above it.
        pass
    return None


def _read(process: int, name: str) -> bytes:
    return Path(f"/proc/{process}/{name}").read_bytes()
