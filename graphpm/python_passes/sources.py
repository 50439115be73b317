"""Finds all the code that some modules can come to run, for the cache's key of a Python pass.

It follows every `import` statement in their files, even one inside a function that has not run, and
imports nothing itself. It goes no further into an installed package: versions stand for the rest.
"""

import ast
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import ModuleType

from graphpm.llvm.source import Source

_LOADS_CODE = {
    "__import__",
    "import_module",
    "exec",
    "eval",
    "run_path",
    "run_module",
    "exec_module",
}


class Unknowable(Exception):
    """Which code a file runs is decided only as it runs."""


@cache
def _package_folders() -> list[Path]:
    return [Path(folder) for folder in (*site.getsitepackages(), site.getusersitepackages())]


@cache
def is_installed(file: str) -> bool:
    """Whether it belongs to Python or to an installed package, and is not the user's own."""
    folders = (*_package_folders(), Path(sysconfig.get_path("stdlib")))
    return any(map(Path(file).is_relative_to, folders))


def reachable(modules: Iterable[ModuleType]) -> dict[str, bytes]:
    """The contents of each file, by its module's name."""
    folders = _package_folders()
    releases = sorted(one.name for folder in folders for one in folder.glob("*.dist-info"))
    found = {"": " ".join([sys.version, *releases]).encode()}
    pending = [(one.__name__, getattr(one, "__file__", None), one.__package__) for one in modules]
    while pending:
        name, file, package = pending.pop()
        if name in found or name.partition(".")[0] == "graphpm":  # All keys cover graphpm.
            continue
        if not (file and Path(file).is_file()):
            continue
        found[name] = Source.read(file).data
        is_own = file.endswith(".py") and not is_installed(file)
        for imported in _imports(file, found[name], package) if is_own else ():
            pending += ((one.name, one.origin, one.parent) for one in _with_parents(imported))
    return found


def _imports(file: str, text: bytes, package: str | None) -> Iterator[str]:
    for node in ast.walk(ast.parse(text, file)):
        match node:
            case ast.Import(names):
                yield from (one.name for one in names)
            case ast.ImportFrom(module, names, level) if package or not level:
                base = resolve_name("." * level + (module or ""), package)
                yield from (f"{base}.{one.name}" for one in names)
            case ast.Call(
                ast.Name(called) | ast.Attribute(ast.Name("importlib" | "runpy"), called)
            ):
                if called in _LOADS_CODE:
                    raise Unknowable(f"{file}:{node.lineno} calls {called}()")


def _with_parents(name: str) -> Iterator[ModuleSpec]:
    """As many of a.b.c's parts as are modules. For `*`, all of a package's."""
    first, *rest = name.split(".")
    loaded = sys.modules.get(first)
    spec = loaded.__spec__ if loaded else find_spec(first)
    for part in rest:
        if not spec:
            return
        yield spec
        folders = list(spec.submodule_search_locations or ())
        for file in (file for one in folders if part == "*" for file in Path(one).glob("*.py")):
            yield ModuleSpec(f"{spec.name}.{file.stem}", None, origin=str(file))
        spec = PathFinder.find_spec(f"{spec.name}.{part}", folders)
    if spec:
        yield spec
