"""The clang, lld and objcopy that belong to the LLVM which the bridge was built against."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm import _build


def find(tool: str) -> str:
    major = _build.LLVM_VERSION.partition(".")[0]
    found = shutil.which(tool, path=_build.BINDIR) or shutil.which(f"{tool}-{major}")
    if found is None:
        raise Error(
            f"{tool} {major} is not in {_build.BINDIR}, nor is {tool}-{major} on the PATH "
            f"(on Debian: apt-get install llvm-{major} clang-{major} lld-{major})"
        )
    return found


def quoted(word: str) -> str:
    """For a response file, or for assembly."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"'


def run(tool: str, arguments: Sequence[str], scratch: Path) -> subprocess.CompletedProcess[str]:
    """Runs a tool to its end. The arguments go through a file, as there may be thousands."""
    response = scratch / "arguments.rsp"
    response.write_bytes(os.fsencode("\n".join(map(quoted, arguments))))
    return subprocess.run(
        [find(tool), f"@{response}"],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
    )
