"""A digest of what graphpm's options make of a build, for the tools that decide what to rebuild.

ccache and Cargo watch a command line and its sources. They know nothing of GRAPHPM_FLAGS, nor that
a plugin and the files that it imports are inputs too.
"""

import contextlib
import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from graphpm.llvm import _build, toolchain
from graphpm.standins.words import LIMITS

# What these name is written or run, and does not decide what code comes out.
_NOT_INPUTS = ("trace", "report", "reproducer", "pass-remarks-output")


def digest(flags: Sequence[str]) -> str:
    programs = (toolchain.find("clang"), _build.LIBRARY, _build.__file__)
    stamps = [(status.st_size, status.st_mtime_ns) for status in map(os.stat, programs)]
    whole = hashlib.sha256(ascii([flags, stamps]).encode())
    limits = [Path(os.environ[LIMITS])] if os.environ.get(LIMITS) else []
    for path in (*inputs(flags), *limits):
        with contextlib.suppress(OSError):  # The compile itself will report it.
            whole.update(hashlib.sha256(path.read_bytes()).digest())
    return whole.hexdigest()


def inputs(flags: Sequence[str]) -> list[Path]:
    """The files that the options name, installed plugins, and the Python files that they import."""
    named = [*_named(flags), *(_installed() if flags else ())]
    scripts = (path for path in named if path.suffix == ".py")
    return sorted({*named, *(path for script in scripts for path in _imported(script))})


def _named(flags: Sequence[str]) -> Iterator[Path]:
    for before, word in zip(["", *flags], flags, strict=False):
        option, _, value = word.partition("=") if word[:1] == "-" else (before, "", word)
        if option.lstrip("-") not in _NOT_INPUTS:
            names = (value, value.rpartition(":")[0])  # As in FILE.py:NAME.
            yield from (Path(name).absolute() for name in names if os.path.isfile(name))  # noqa: PTH113


def _installed() -> Iterator[Path]:
    from importlib import metadata, util  # Slow to load, and seldom needed.

    for entry in metadata.entry_points(group="graphpm.passes"):
        if (spec := util.find_spec(entry.module.partition(".")[0])) and spec.origin:
            folders = map(Path, spec.submodule_search_locations or ())
            yield from (path for folder in folders for path in folder.rglob("*.py"))
            yield Path(spec.origin)


def _imported(script: Path) -> list[Path]:
    """From its own folder or PYTHONPATH."""
    from modulefinder import ModuleFinder

    folders = [str(script.parent), *filter(None, os.environ.get("PYTHONPATH", "").split(":"))]
    finder = ModuleFinder(folders, excludes=["graphpm"])
    with contextlib.suppress(SyntaxError, ImportError):  # The compile itself will report it.
        finder.run_script(str(script))
    files = (getattr(module, "__file__", None) for module in finder.modules.values())
    return [Path(file).absolute() for file in files if file]
