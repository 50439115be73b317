"""The programs, such as clang, that belong to the LLVM which the bridge was built against."""

import re
import shutil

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
    """For a response file."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"'
