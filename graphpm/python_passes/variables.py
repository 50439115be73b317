"""The Python variables that a user's function can reach, and whether they have changed.

A pass that appends to a global list appends to its worker's copy, and the caller finds the list
empty. So graphpm takes a `snapshot` before a pass runs and another after, and names the variable
that differs. A reproducer holds the same variables, and says so.

Only data is compared: containers, arrays, graphs, and objects of the user's own classes. Any other
object, such as a logger, counts by its identity. Of a `functools.cache`, only the function counts.
"""

import array
import collections
import dis
import hashlib
import importlib.util
import io
import pickle
import random
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, lru_cache, partial
from types import BuiltinMethodType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any, NamedTuple

from graphpm.python_passes.declare import Declared
from graphpm.python_passes.sources import is_installed
from graphpm.serialization.pickling import CACHED_FUNCTION

_PLAIN_CLASSES = ("types", "argparse", "queue", "networkx")  # Whose objects' attributes are data.
_COLLECTIONS = (list, tuple, set, frozenset, collections.deque)
_UNSET = object()


class Variable(NamedTuple):
    name: str
    home: int  # Tells those of one name apart.


def snapshot(functions: Iterable[Any]) -> dict[Variable, bytes]:
    """A digest of each variable that these functions use, directly or through other code of the
    user's."""
    walk = _Walk(functions)
    return {variable: walk.digest(value) for variable, value in walk.variables()}


def changed(before: Mapping[Variable, bytes], functions: Iterable[Any]) -> str | None:
    now = snapshot(functions)
    return next((key.name for key, old in before.items() if now.get(key, old) != old), None)


def holding_data(functions: Iterable[Any]) -> list[str]:
    """The names of the variables that `snapshot` would take, less those that hold only code."""
    walk, names = _Walk(functions), set()
    for variable, value in walk.variables():
        walk.digest(value)
        if value is not _UNSET and not (
            callable(value) or isinstance(value, ModuleType | Declared)
        ):
            names.add(variable.name)
    return sorted(names)


def digest(value: object) -> bytes:
    return _Walk(()).digest(value)


class _Walk:
    def __init__(self, functions: Iterable[Any]) -> None:
        self._pending = list(functions)  # Or objects, such as an instrumentation.
        self._seen = {id(one) for one in self._pending}
        self._packages = {_package(getattr(one, "__module__", "")) for one in self._pending}
        self._packages -= {"graphpm", *sys.stdlib_module_names} - {"__main__"}
        self._attributes: set[str] = set()  # All that the code names.
        self._modules: list[ModuleType] = []

    def variables(self) -> Iterator[tuple[Variable, object]]:
        """Each value must be digested before the next is asked for, which finds more code."""
        taken: set[Variable] = set()
        while self._pending:
            for variable, value in list(self._next_variables()):
                if variable not in taken:
                    taken.add(variable)
                    yield variable, value

    def _next_variables(self) -> Iterator[tuple[Variable, object]]:
        while self._pending:
            code = self._pending.pop()
            if isinstance(code, FunctionType):
                yield from self._of_function(code)
            elif isinstance(code, type):
                yield from _members(code, code.__name__, _own_names(code))
                self._follow(*code.__bases__)
            elif isinstance(code, ModuleType):
                self._modules.append(code)
            else:
                self.digest(code)
                yield from _members(code, type(code).__name__, getattr(code, "__dict__", ()))
        for module in self._modules:
            yield from _members(module, module.__name__, self._attributes & vars(module).keys())

    def _of_function(self, function: FunctionType) -> Iterator[tuple[Variable, object]]:
        used, attributes, imports = _names_in(function.__code__)
        self._attributes |= attributes
        self._follow(*filter(None, map(_own_module, imports)))
        for name in used:
            yield Variable(name, id(function.__globals__)), function.__globals__.get(name, _UNSET)
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # It is empty.
                yield Variable(name, id(cell)), cell.cell_contents
        positional = function.__code__.co_varnames[: function.__code__.co_argcount]
        defaults = zip(positional[::-1], (function.__defaults__ or ())[::-1], strict=False)
        for name, value in (*defaults, *(function.__kwdefaults__ or {}).items()):
            if not isinstance(value, int | float | str | None):
                yield Variable(name, id(function.__code__)), value
        yield from _members(function, function.__name__, _own_names(function))

    def digest(self, value: object) -> bytes:
        stream, walk = io.BytesIO(), self

        class Describer(pickle.Pickler):
            def reducer_override(self, item: Any) -> Any:
                """For all but Python's basic types. What it gives is never loaded."""
                return NotImplemented if item is tuple else (tuple, (), walk._contents(item))

        with suppress(RecursionError, RuntimeError):  # It is too deep, or another thread's.
            Describer(stream, protocol=4).dump(value)
            return hashlib.blake2b(stream.getbuffer()).digest()
        return b""

    def _contents(self, item: Any) -> object:
        kind = type(item)
        if isinstance(item, FunctionType | type | ModuleType):
            self._follow(item)
            return id(item)
        if isinstance(item, CACHED_FUNCTION):
            return [item.__wrapped__]
        if isinstance(item, Declared):
            return [item.function]
        if isinstance(item, MethodType | BuiltinMethodType):
            return [item.__self__, getattr(item, "__func__", None)]
        if isinstance(item, partial | staticmethod | classmethod | property):
            parts = "func", "args", "keywords", "__func__", "fget"
            return [getattr(item, name, None) for name in parts]
        if isinstance(item, array.array | bytearray) or kind.__name__ == "ndarray":
            return [item.tobytes() if hasattr(item, "tobytes") else bytes(item)]
        if isinstance(item, io.StringIO | io.BytesIO) and not item.closed:
            return [item.getvalue()]
        if isinstance(item, Iterator) and kind.__module__ in ("builtins", "itertools"):
            with suppress(TypeError):  # A generator cannot tell where it is.
                return list(item.__reduce__()[1:])
        if isinstance(item, random.Random) and not isinstance(item, random.SystemRandom):
            return [item.getstate()]
        found: list[object] = [kind]
        if isinstance(item, dict | collections.ChainMap | collections.UserDict):
            found += item.items()
        elif isinstance(item, (*_COLLECTIONS, collections.UserList)):
            found += item
        if self._is_users(kind) or _package(kind.__module__) in _PLAIN_CLASSES:
            slots = (name for base in kind.__mro__ for name in vars(base).get("__slots__", ()))
            names = [*getattr(item, "__dict__", ()), *slots]
            found += (
                (name, getattr(item, name, None))
                for name in names
                if not isinstance(getattr(kind, name, None), cached_property) and name[:2] != "__"
            )
        return (
            found if len(found) > 1 or isinstance(item, (dict, *_COLLECTIONS)) else [kind, id(item)]
        )

    def _follow(self, *found: Any) -> None:
        for code in found:
            if id(code) not in self._seen and self._is_users(code):
                self._seen.add(id(code))
                self._pending.append(code)

    def _is_users(self, code: Any) -> bool:
        name = code.__name__ if isinstance(code, ModuleType) else code.__module__
        package = _package(name)
        if package in self._packages or package == "graphpm" or package in sys.stdlib_module_names:
            return package in self._packages
        return not is_installed(getattr(sys.modules.get(name), "__file__", None) or "")


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]


def _own_names(holder: Any) -> list[str]:
    """Its attributes, less Python's own, but with methods such as `__call__`."""
    return [
        name
        for name, value in vars(holder).items()
        if not name.startswith(("__", "_abc_", "_value2member_")) or isinstance(value, FunctionType)
    ]


def _members(holder: Any, prefix: str, names: Iterable[str]) -> Iterator[tuple[Variable, object]]:
    for name in sorted(names):
        yield Variable(f"{prefix}.{name}", id(holder)), vars(holder)[name]


def _own_module(name: str) -> ModuleType | None:
    """One of the user's that a function imports. It is imported now, to be seen as it starts."""
    with suppress(Exception):  # The function will report that, if it ever gets there.
        spec = importlib.util.find_spec(_package(name))
        if spec and spec.has_location and not is_installed(spec.origin or ""):
            return importlib.import_module(name)
    return None


@lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> tuple[tuple[str, ...], frozenset[str], tuple[str, ...]]:
    """The global variables that it uses, all of its names, and the modules that it imports.
    Nested functions count too."""
    instructions = list(dis.get_instructions(code))
    used = [one.argval for one in instructions if one.opname.endswith("_GLOBAL")]
    imports = [one.argval for one in instructions if one.opname == "IMPORT_NAME"]
    names = set(code.co_names)
    for inner in (_names_in(one) for one in code.co_consts if isinstance(one, CodeType)):
        used += inner[0]
        names |= inner[1]
        imports += inner[2]
    return tuple(dict.fromkeys(used)), frozenset(names), tuple(imports)
