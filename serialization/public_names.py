"""Pickles that outlast a release, as a reproducer's must.

An ordinary pickle names a class by the module that defines it, and graphpm's modules move. These
name what is graphpm's as its users do, such as `graphpm.schedules.Whole`.
"""

import io
import pickle
from collections.abc import Mapping
from importlib import import_module
from typing import Any

from graphpm.serialization import pickling

_PUBLIC_MODULES = ("graphpm.ir", "graphpm.analyses", "graphpm.schedules", "graphpm")


def dumps(value: object, internal: Mapping[str, object]) -> bytes:
    """`internal` gives lasting names to the classes that have no public one."""
    named = _public() | dict(internal)
    names = {id(item): name for name, item in named.items()}

    class Pickler(pickling.pickler_class()):  # type: ignore[misc]
        def persistent_id(self, item: object) -> str | None:
            return names.get(id(item))

    Pickler(stream := io.BytesIO()).dump(value)
    return stream.getvalue()


def loads(data: bytes, internal: Mapping[str, object]) -> Any:
    named = _public() | dict(internal)
    # Up to version 2 a reproducer names the defining module, so only the rest of a name counts.
    by_last_word = {name.rpartition(".")[2]: item for name, item in named.items()}
    by_last_word["_built_in"] = lambda analysis, *_: by_last_word[analysis]

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> object:
            return named[name]

        def find_class(self, module: str, name: str) -> Any:
            if module.startswith("graphpm.") and module != "graphpm.ir" and name in by_last_word:
                return by_last_word[name]
            return super().find_class(module, name)

    return Unpickler(io.BytesIO(data)).load()


def _public() -> dict[str, object]:
    modules = map(import_module, _PUBLIC_MODULES)
    return {f"{one.__name__}.{name}": getattr(one, name) for one in modules for name in one.__all__}
