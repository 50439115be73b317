"""Finds passes in a Python file, a module or an installed package, and loads C++ plugins."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from graphpm.errors import Error, explain
from graphpm.llvm import _native
from graphpm.llvm.source import Source, StrPath, blame
from graphpm.python_passes.declare import Analysis, Configured, Declared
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
            load_native(native)
        else:
            raise Error(f"{os.fspath(plugin)}: a plugin is a .py file or a shared library")
    return declared, native


def native_plugin(path: StrPath) -> Source:
    return Source.read(Path(path).resolve())


class LoadedPlugin(NamedTuple):
    path: str  # By which the bridge knows it.
    data: bytes
    has_codegen_hook: bool


loaded_native: dict[str, LoadedPlugin] = {}
"""This process's C++ plugins, by their names. None can be unloaded."""


def load_native(plugins: Sequence[Source]) -> list[LoadedPlugin]:
    """Loads a pipeline's C++ plugins, each once. One may use the symbols of those before it."""
    for number, plugin in enumerate(plugins):
        if plugin.name not in loaded_native:
            for earlier in plugins[:number]:
                _native.share_plugin_symbols(loaded_native[earlier.name].path)
            loaded_native[plugin.name] = _load(plugin)
        if loaded_native[plugin.name].data != plugin.data:
            raise Error(
                f"{plugin.name}: it has changed since this process loaded it, and a C++ plugin "
                f"cannot be unloaded; start Python again, or give the new build another file name"
            )
    return [loaded_native[plugin.name] for plugin in plugins]


def _load(plugin: Source) -> LoadedPlugin:
    path = Path(plugin.name)
    with ExitStack() as stack, blame(plugin.name):
        if not path.is_file() or path.read_bytes() != plugin.data:  # As on a cluster's worker.
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="graphpm-"))
            path = Path(folder, path.name)
            path.write_bytes(plugin.data)
        return LoadedPlugin(str(path), plugin.data, _native.load_plugin(str(path)))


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


def _in_parts(module: ModuleType, taken: set[str]) -> list[Declared]:
    """The analyses of a variable such as `part = per_function(lambda fn: ..., {...})`, which have
    no variable of their own. Those that share a name are left out, as no text could pick one."""
    parts = [item for item in vars(module).values() if isinstance(item, Configured)]
    needed = (one for part in parts for member in part.declared for one in member.requires)
    analyses = dict.fromkeys(one for one in needed if isinstance(one, Analysis))
    names = Counter([*taken, *(one.name for one in analyses)])
    return [one for one in analyses if names[one.name] == 1]


def _members(offered: ModuleType | Declared) -> list[Declared]:
    if isinstance(offered, Declared):
        return [offered]
    found = [item for item in vars(offered).values() if isinstance(item, Declared)]
    found += _in_parts(offered, {one.name for one in found})
    if not found:
        raise Error(f"{getattr(offered, '__file__', offered)}: it has no pass and no analysis")
    return found
