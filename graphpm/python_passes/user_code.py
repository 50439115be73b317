"""Users' Python: loading it from a file, and sending it to workers."""

import hashlib
import importlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from graphpm.errors import Error, explain
from graphpm.llvm.source import Source
from graphpm.python_passes.sources import is_installed
from graphpm.serialization import pickling

_PREFIX = "graphpm_plugin_"
_helpers: dict[str, tuple[Path, bytes | None]] = {}
"""The user's own modules that plugins have imported, each with its file as it was then."""


@dataclass(frozen=True)
class Portable:
    """A user's function or object, which reaches workers by value if they could not import it."""

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return _arrive, (pickling.dumps(self.value),)
        except Exception as problem:
            raise Error(f"{self.value!r} cannot be sent to a worker: {problem}") from None


def _arrive(packed: bytes) -> Portable:
    return Portable(pickle.loads(packed))


def load_function(given: str, what: str) -> Callable[..., Any]:
    """From `FILE.py:NAME`."""
    path, _, name = given.rpartition(":")
    if not path.endswith(".py"):
        raise Error(f"{what} FILE.py:NAME, and not {given!r}")
    found = getattr(import_file(Source.read(path)), name, None)
    if not callable(found):
        raise Error(f"{path}: it has no function '{name}'")
    return cast(Callable[..., Any], found)


def import_file(source: Source) -> ModuleType:
    """As with a script, its folder is searched for what it imports."""
    path = Path(source.name).resolve()
    name = f"{_PREFIX}{hashlib.sha256(os.fsencode(path) + source.data).hexdigest()[:16]}"
    _forget_changed_helpers()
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
    for key in sys.modules.keys() - loaded:
        file = Path(getattr(sys.modules[key], "__file__", None) or "/")
        if key == name or file.parent == path.parent:
            pickling.send_by_value(sys.modules[key])
        if key != name and file.suffix == ".py" and not is_installed(str(file)):
            _helpers[key] = file, _text_of(file)
    return module


def _text_of(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _forget_changed_helpers() -> None:
    """In a process that lasts, such as a notebook's, a plugin is then loaded anew with them."""
    if all(_text_of(file) == text for file, text in _helpers.values()):
        return
    for name in [*_helpers, *(name for name in sys.modules if name.startswith(_PREFIX))]:
        # Python's own check of compiled code would miss an edit within the same second.
        with suppress(OSError, TypeError):
            Path(getattr(sys.modules.pop(name, None), "__cached__", None)).unlink()  # type: ignore[arg-type]
    _helpers.clear()
    importlib.invalidate_caches()
