"""What goes into a cache key.

A key covers all that the work could read, so a hit is the very bytes that a miss would make. It is
a hash of:

1. `this_build`: graphpm's own code, and LLVM.
2. The work: `PipelineKeys`, with a `Job` for a whole module, or a `PartWork` for shards and
   regions.
3. What the work is given: a module's bytes, a link's inputs, a shard's envelope, or the hash of an
   assembled region (see `tasks/parts/region.py`).
4. For Python passes on the parts of a link, the entries of program analyses that they have read.
5. Under a bisection, the side of the limit that the work is on.

`derive` takes every field of a value, unless the field's metadata is `{"in_key": False}`, so a new
field is in the key by default. A `Recipe` names files and code, so `pipeline/identity.py` reads
those for it. Work that might do more than make its output, such as a Python pass that has not opted
in, has no key.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Set
from dataclasses import dataclass, fields
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Self

from graphpm.llvm import _build, _native
from graphpm.pipeline import identity
from graphpm.pipeline.recipe import Recipe
from graphpm.serialization.packing import encode
from graphpm.summary.symbols import Symbols

OF_SUMMARIES = "summaries"  # The work of summarizing an input is the same under any pipeline.


def derive(*values: object) -> str:
    """A hash of plain data, sets and dataclasses."""
    return hashlib.sha256(encode(values, default=_as_plain)).hexdigest()


def _as_plain(value: Any) -> object:
    if isinstance(value, Set):
        return sorted(value)
    if isinstance(value, int):  # It is too large for msgpack.
        return str(value)
    if hasattr(value, "to_plain"):  # Another task's result, less what differs from run to run.
        return value.to_plain()
    return [getattr(value, one.name) for one in fields(value) if one.metadata.get("in_key", True)]


@dataclass(frozen=True)
class PipelineKeys:
    """Stands for a pipeline in a key. The caller works it out, as only it has the files."""

    llvm_part: str  # The text, options, profiles and C++ plugins.
    python: dict[str, str]  # The code of each Python pass that has opted in, by name.
    only_edits_ir: bool  # To skip the whole pipeline would lose nothing but its output.

    @classmethod
    def of(cls, recipe: Recipe) -> Self:
        llvm_part, python = identity.of_llvm_part(recipe), identity.of_python_passes(recipe)
        known = all(one.name in python for one in recipe.python_passes if one.cache)
        python |= identity.of_maps(recipe)
        return cls(llvm_part, python, known and not identity.with_effects(recipe))

    def for_module(self, *work: object) -> str | None:
        return derive(self, *work) if self.only_edits_ir else None

    def for_parts(self, python_passes: Iterable[str], work: object) -> str | None:
        """Of the Python passes, only those that run on the parts count."""
        python = [self.python.get(name) for name in python_passes]
        return derive(self.llvm_part, python, work) if all(python) else None


def reads_files(symbols: Symbols) -> bool:
    """Whether the module's assembly does, which no key could cover."""
    texts = (symbols.assembly.of_module, *symbols.assembly.texts)
    return any(re.search(r"\.inc(bin|lude)\b", text, re.IGNORECASE) for text in texts)


@cache
def this_build() -> str:
    """Any installation of one build has the same, wherever and whenever it was made."""
    libraries = map(_identity_of_library, (_build.LIBRARY, _native.__file__))
    names = ("graphpm", "graphpm.schedulers", "graphpm.serialization")
    ours = set[str]()
    for package in (Path(import_module(name).__file__ or "").parent for name in names):
        for folder, inside, files in os.walk(package):
            inside[:] = set(inside) - {"__pycache__", "native", "assets"}
            ours.update(f"{folder}/{name}" for name in files if name.endswith((".py", ".json")))
    contents = sorted(Path(path).read_bytes() for path in ours - {_build.__file__})
    return identity.digest(_native.LLVM_VERSION, *libraries, *contents)


def _identity_of_library(path: str) -> object:
    """Its build ID is a hash of its contents, and spares us reading them."""
    return _native.build_id_of(path) or Path(path).read_bytes()
