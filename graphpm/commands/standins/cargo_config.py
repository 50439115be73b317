"""Finds the workspace wrapper that Cargo would call if graphpm had not put its own in that place.

Stable Cargo cannot be asked for its configuration, so this follows its manual.
"""

import os
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from graphpm.errors import Error

VARIABLE = "RUSTC_WORKSPACE_WRAPPER"

Table = tuple[dict[str, Any], Path]  # With the folder that its relative paths start from.


def workspace_wrapper(words: Sequence[str]) -> str:
    """`words` are Cargo's arguments. The answer is empty if there is none."""
    if VARIABLE in os.environ:
        return _located(os.environ[VARIABLE], Path.cwd())
    for table, folder in _tables(words):
        build = table.get("build")
        if isinstance(build, dict) and isinstance(
            name := build.get("rustc-workspace-wrapper"), str
        ):
            return _located(name, folder)
    return ""


def _located(name: str, folder: Path) -> str:
    return str(folder / name) if "/" in name else name


def _tables(words: Sequence[str]) -> Iterator[Table]:
    """The one that counts most comes first."""
    own, here = words[: words.index("--")] if "--" in words else words, Path.cwd()
    for before, word in reversed([*zip(("", *own), own, strict=False)]):
        if before == "--config" or word.startswith("--config="):
            given = word.removeprefix("--config=")
            is_file = os.access(given, os.F_OK)  # A setting may be too long for a name.
            yield from _read(here / given) if is_file else [(_parsed(given), here)]
    if (name := os.environ.get(f"CARGO_BUILD_{VARIABLE}")) is not None:
        yield {"build": {"rustc-workspace-wrapper": name}}, here
    home = here / (os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    for folder in (*(one / ".cargo" for one in (here, *here.parents)), home):
        files = (folder / name for name in ("config", "config.toml"))
        if file := next(filter(Path.is_file, files), None):
            yield from _read(file)


def _read(file: Path, including: Sequence[Path] = ()) -> Iterator[Table]:
    table = _parsed(file.read_text("utf-8-sig"), file)
    yield table, file.parent.parent
    for entry in reversed(listed if isinstance(listed := table.get("include"), list) else []):
        other = file.parent / str(entry.get("path") if isinstance(entry, dict) else entry)
        if other.is_file() and other.resolve() not in including:  # Cargo reports what is wrong.
            yield from _read(other, [*including, other.resolve()])


def _parsed(text: str, file: Path | None = None) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as problem:
        if "rustc-workspace-wrapper" not in text:  # Cargo's TOML is newer than Python's.
            return {}
        raise Error(f"{file or '--config'}: {problem}") from None
