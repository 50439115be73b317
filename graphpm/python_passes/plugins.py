"""Finds passes in a Python file, a module or an installed package, and loads C++ plugins."""

import os
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from types import ModuleType

from graphpm.errors import Error, explain
from graphpm.llvm import _native
from graphpm.llvm.source import Source, StrPath, blame
from graphpm.python_passes.declare import Declared
from graphpm.python_passes.user_code import import_file

ENTRY_POINTS = "graphpm.passes"
Plugin = StrPath | ModuleType | Declared


def load(plugins: Iterable[Plugin]) -> tuple[list[Declared], list[Source]]:
    """The Python passes and analyses, and the C++ plugins."""
    declared: list[Declared] = []
    native = []
    for plugin in plugins:
        if isinstance(plugin, Declared | ModuleType):
            declared += _members(plugin)
        elif Path(plugin).suffix == ".py":
            declared += _members(import_file(Source.read(plugin)))
        elif not Path(plugin).exists() and (found := installed(os.fspath(plugin))):
            declared += found
        elif Source.read(plugin).kind == "native":
            native.append(native_plugin(plugin))
            load_native(native[-1])
        else:
            raise Error(f"{os.fspath(plugin)}: a plugin is a .py file or a shared library")
    return declared, native


def native_plugin(path: StrPath) -> Source:
    return Source.read(Path(path).resolve())


@cache
def load_native(plugin: Source) -> str:
    """Loads a C++ plugin, once. Returns the name by which the bridge knows it."""
    path = Path(plugin.name)
    with ExitStack() as stack, blame(plugin.name):
        if not path.is_file() or path.read_bytes() != plugin.data:  # As on a cluster's worker.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="graphpm-"))
            path = Path(folder, path.name)
            path.write_bytes(plugin.data)
        _native.load_plugin(str(path))
    return str(path)


def installed(name: str | None = None) -> list[Declared]:
    """What the entry point of that name offers, or all of them."""
    from importlib import metadata  # Slow to load, and seldom needed.

    found = []
    for entry in metadata.entry_points(group=ENTRY_POINTS):
        if name in (None, entry.name):
            try:
                offered = entry.load()
            except Exception as problem:
                raise Error(f"the installed plugin '{entry.name}': {explain(problem)}") from problem
            found += _members(offered)
    return found


def _members(offered: ModuleType | Declared) -> list[Declared]:
    if isinstance(offered, Declared):
        return [offered]
    found = [item for item in vars(offered).values() if isinstance(item, Declared)]
    if not found:
        raise Error(f"{getattr(offered, '__file__', offered)}: it has no pass and no analysis")
    return found
