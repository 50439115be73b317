"""Finds the programs, such as clang, of the same major version as graphpm's own LLVM."""

import os
import re
import shutil
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm import _build

MAJOR = int(_build.LLVM_VERSION.partition(".")[0])


def find(tool: str) -> str:
    if found := look_for(tool):
        return found
    package = f"{'clang' if tool.startswith('clang') else 'llvm'}-{MAJOR}"
    raise Error(
        f"this needs LLVM {MAJOR}'s {tool}, and {tool}-{MAJOR} is not on the PATH "
        f"(on Debian: apt-get install {package}; `graphpm doctor` checks the rest)"
    )


def look_for(tool: str) -> str | None:
    return shutil.which(tool, path=_build.BINDIR or _beside_clang()) or shutil.which(
        f"{tool}-{MAJOR}"
    )


def _beside_clang() -> str:
    """Every installation of LLVM has a `clang-22`, though its other tools may have no suffix.
    ccache's link of that name leads elsewhere."""
    named = (Path(folder, f"clang-{MAJOR}") for folder in os.get_exec_path())
    real = (path.resolve() for path in named if os.access(path, os.X_OK))
    return next((str(path.parent) for path in real if path.name.startswith("clang")), "")


def wheel_for(major: int) -> str | None:
    """The name of the wheel that reads this version of LLVM's bitcode, if there is one."""
    return f"graphpm-*+llvm{major}-*.whl" if major in _build.SUPPORTED else None


def quoted(word: str) -> str:
    """For a response file."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", word) + '"'
