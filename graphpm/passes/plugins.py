"""Finds passes in a Python file, a module or an installed package, and loads C++ plugins."""

import difflib
import hashlib
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, cast

import cloudpickle

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source, StrPath, blame
from graphpm.passes.declare import Declared

ENTRY_POINTS = "graphpm.passes"
Plugin = StrPath | ModuleType | Declared

# These act through parts of `opt` that graphpm does not have, or end the process.
_NOT_LLVMS_TO_SET = tuple(
    """print- debug-pass pass-remarks opt-bisect opt-disable stats time- help version load lto-
       disable-auto-upgrade-debug-info verify-each thinlto- code-model filetype march
       large-data-threshold relocation-model""".split()
)


def load(plugins: Iterable[Plugin]) -> tuple[list[Declared], list[Source]]:
    """The Python passes and analyses, and the C++ plugins."""
    declared: list[Declared] = []
    native = []
    for plugin in plugins:
        if isinstance(plugin, Declared | ModuleType):
            declared += _members(plugin)
        elif Path(plugin).suffix == ".py":
            declared += _members(_import_file(Source.read(plugin)))
        elif not Path(plugin).exists() and (found := installed(os.fspath(plugin))):
            declared += found
        elif Source.read(plugin).kind == "native":
            native.append(Source.read(Path(plugin).resolve()))
            load_native(native[-1])
        else:
            raise Error(f"{os.fspath(plugin)}: a plugin is a .py file or a shared library")
    return declared, native


@dataclass(frozen=True)
class Portable:
    """A user's function or object, which reaches workers by value if they could not import it."""

    function: Any

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return _arrive, (cloudpickle.dumps(self.function),)
        except Exception as problem:
            raise Error(f"{self.function!r} cannot be sent to a worker: {problem}") from None


def _arrive(packed: bytes) -> Portable:
    return Portable(cloudpickle.loads(packed))


def load_function(given: str, what: str) -> Callable[..., Any]:
    """From `FILE.py:NAME`."""
    path, _, name = given.rpartition(":")
    if not path.endswith(".py"):
        raise Error(f"{what} FILE.py:NAME, and not {given!r}")
    found = getattr(_import_file(Source.read(path)), name, None)
    if not callable(found):
        raise Error(f"{path}: it has no function '{name}'")
    return cast(Callable[..., Any], found)


@cache
def load_native(plugin: Source) -> str:
    """Loads a C++ plugin, once. Returns the name by which the bridge knows it."""
    path = Path(plugin.name)
    with tempfile.TemporaryDirectory(prefix="graphpm-") as folder:
        if not path.is_file() or path.read_bytes() != plugin.data:  # As on a cluster's worker.
            path = Path(folder, path.name)
            path.write_bytes(plugin.data)
        with blame(plugin.name):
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


def _import_file(source: Source) -> ModuleType:
    """As with a script, its folder is searched for what it imports."""
    path = Path(source.name).resolve()
    name = f"graphpm_plugin_{hashlib.sha256(os.fsencode(path) + source.data).hexdigest()[:16]}"
    if name in sys.modules:
        return sys.modules[name]
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = source.name
    loaded = set(sys.modules) - {name}
    try:
        exec(compile(source.data, source.name, "exec", dont_inherit=True), vars(module))
    except Exception as problem:
        del sys.modules[name]
        where = explain(problem)
        raise Error(
            where if where.startswith(source.name) else f"{source.name}: {where}"
        ) from problem
    # A worker may have neither this file, nor those beside it that it imported.
    for new in (sys.modules[key] for key in sys.modules.keys() - loaded):
        if new is module or Path(getattr(new, "__file__", None) or "/").parent == path.parent:
            cloudpickle.register_pickle_by_value(new)
    return module


def explain(problem: BaseException) -> str:
    """An exception in a user's code, with the line of theirs at which it happened."""
    if isinstance(problem, SyntaxError):
        return f"{problem.filename}:{problem.lineno}: SyntaxError: {problem.msg}"
    theirs = [
        # A function that was sent to a worker has lost its file name, but its globals have not.
        f"{frame.f_globals.get('__file__', frame.f_code.co_filename)}:{line}: "
        for frame, line in traceback.walk_tb(problem.__traceback__)
        if not frame.f_globals.get("__name__", "").startswith(("graphpm.", "importlib"))
    ]
    kind = "" if isinstance(problem, Error | _native.LLVMError) else f"{type(problem).__name__}: "
    # The outermost is the pass itself, and the innermost may be deep in some library.
    return f"{theirs[0] if theirs else ''}{kind}{problem}" + (
        f" (raised at {theirs[-1][:-2]})" if len(theirs) > 1 else ""
    )


def parse_llvm_options(words: Iterable[str]) -> tuple[tuple[str, str], ...]:
    """Each `-name` or `-name=value` as a pair. A C++ plugin's count once it is loaded."""
    options = []
    for word in words:
        name, _, value = word.lstrip("-").partition("=")
        known = _native.option_names()
        if not word.startswith("-") or name not in known:
            usable = [other for other in known if not other.startswith(_NOT_LLVMS_TO_SET)]
            nearest = difflib.get_close_matches(name, usable, n=1, cutoff=0.8)
            hint = (
                f"; did you mean -{nearest[0]}?" if nearest else "; a link's arguments go after --"
            )
            raise Error(f"neither graphpm nor LLVM has an option {word}{hint}")
        if name.startswith(_NOT_LLVMS_TO_SET):
            raise Error(f"LLVM's option -{name} would have no effect in graphpm")
        options.append((name, value))
    return tuple(options)
