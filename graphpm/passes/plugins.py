"""Finds passes in a Python file, a module or an installed package, and loads C++ plugins."""

import difflib
import hashlib
import os
import sys
import traceback
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from types import ModuleType

import cloudpickle

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.llvm.source import Source, StrPath, blame
from graphpm.passes.declare import Declared

ENTRY_POINTS = "graphpm.passes"
Plugin = StrPath | ModuleType | Declared

# These act through parts of `opt` that graphpm does not have, or end the process.
_NOT_LLVMS_TO_SET = (
    *("print-", "debug-pass", "pass-remarks", "opt-bisect", "opt-disable", "stats", "time-"),
    *("help", "version", "disable-auto-upgrade-debug-info", "load", "verify-each"),
)


def load(plugins: Iterable[Plugin]) -> tuple[list[Declared], list[str]]:
    """The Python passes and analyses, and the paths of the C++ plugins."""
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
            native.append(str(Path(plugin).resolve()))
            with blame(os.fspath(plugin)):
                _native.load_plugin(native[-1])
        else:
            raise Error(f"{os.fspath(plugin)}: a plugin is a .py file or a shared library")
    return declared, native


def installed(name: str | None = None) -> list[Declared]:
    """What the entry point of that name offers, or all of them."""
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
    try:
        exec(compile(source.data, source.name, "exec", dont_inherit=True), vars(module))
    except Exception as problem:
        del sys.modules[name]
        where = explain(problem)
        raise Error(
            where if where.startswith(source.name) else f"{source.name}: {where}"
        ) from problem
    cloudpickle.register_pickle_by_value(module)  # A worker may have no such file.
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
            nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.8)
            hint = f"; did you mean -{nearest[0]}?" if nearest else ""
            raise Error(f"neither graphpm nor LLVM has an option {word}{hint}")
        if name.startswith(_NOT_LLVMS_TO_SET):
            raise Error(f"LLVM's option -{name} would have no effect in graphpm")
        options.append((name, value))
    return tuple(options)
