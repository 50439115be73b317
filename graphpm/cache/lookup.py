"""Reuses results from the cache: a whole module's where nothing has changed, and shards' otherwise.

A key covers all that the work could read, so a hit is the very bytes that a miss would make.
Work that might do more than make its output, such as a Python pass that has not opted in, has none.
"""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from graphpm.errors import Error, warn_once
from graphpm.frozen import frozen
from graphpm.graph.stages import PipelineStage
from graphpm.llvm import _build, _native
from graphpm.observe.gate import Gate
from graphpm.observe.log import Log, TaskResult
from graphpm.pipeline import identity
from graphpm.pipeline.identity import digest
from graphpm.pipeline.recipe import Recipe
from graphpm.python_passes.records import Record, is_plain
from graphpm.serialization.cache import Store
from graphpm.serialization.packing import decode, encode
from graphpm.serialization.versions import CACHE_NOTE
from graphpm.summary.symbols import Symbols


class Storable(Protocol):
    def to_plain(self) -> Any:
        """With nothing in it that differs from run to run. None if it must not be kept."""

    @classmethod
    def from_plain(cls, plain: Any) -> Self: ...


Value = TypeVar("Value", bound=Storable)


class Stale(Error):
    """An audit has found that the cache holds something other than what the work gives."""


class _Entry(NamedTuple):
    plain: Any
    warnings: list[str]
    records: list[Record]
    numbered: int  # The optional passes that a bisection counted.


@frozen
class Cache:
    """The results of one kind of work, each filed under what it was given."""

    store: Store
    audit: bool
    work: str
    build: str = ""  # In place of graphpm's own.

    @property
    def whole_key(self) -> str:
        return digest(_this_build(), self.work)

    def under(self, name: str) -> "Cache":
        """For notes that outlast a change of the settings, or of graphpm."""
        return replace(self, work=name, build=f"notes, version {CACHE_NOTE.version}")

    def read_note(self, name: str) -> Any:
        """A note is a small result that no bisection bears on. None if there is none."""
        return self.store.get(self._note_key(name))

    def has_note(self, name: str) -> bool:
        return self.store.path(self._note_key(name)).exists()

    def write_note(self, name: str, value: object) -> None:
        self.store.put(self._note_key(name), value)

    def replace_note(self, name: str, value: object, what: str) -> None:
        """Writes a note that stands in for work. An audit first compares it with the stored one."""
        if self.audit and self.read_note(name) not in (None, decode(encode(value))):
            path = self.store.path(self._note_key(name))
            raise Stale(f"the cache's {what} is not what the inputs give now; it is {path}")
        self.write_note(name, value)

    def _note_key(self, name: str) -> str:
        return digest(self.build or _this_build(), self.work, "note", name)

    def recall(
        self,
        kind: type[Value],
        given: Sequence[object],
        compute: Callable[[], TaskResult[Value]],
        log: Log,
        gate: Gate,
        **details: object,
    ) -> TaskResult[Value]:
        """Under a bisection limit, a result serves if all of its optional passes fall on one side
        of the limit, as they did when it was made."""
        first, room = gate.seen.count, gate.room

        def straddles(numbered: int) -> bool:
            return room is not None and 0 < room < numbered

        with log.span("look up", "cache", **details) as span:
            key = digest(_this_build(), self.work, None if room is None else room > 0, *given)
            stored = self.store.get(key)
            found = None if stored is None else _Entry(*stored)
            if found and (straddles(found.numbered) or _not_plain(found.records)):
                found = None
            span.details["cache"] = "hit" if found else "miss"
        if found and not self.audit:
            gate.seen.count += found.numbered
            records = [Record(*record) for record in found.records]
            return TaskResult(kind.from_plain(found.plain), log.spans, found.warnings, records)
        done = compute()
        with log.span("audit" if found else "store", "cache", **details):
            made = _Entry(
                done.value.to_plain(), done.warnings, done.records, gate.seen.count - first
            )
            if culprit := _not_plain(made.records):
                warn_once(
                    f"'{culprit}' is not cached, as reading its records back would run code; "
                    f"emit only numbers, text, and Python's own containers"
                )
            elif not found and made.plain is not None and not straddles(made.numbered):
                self.store.put(key, made)
            elif found and found.plain != decode(encode(made.plain)):
                what = f"shard {details['shard']}" if details else "the whole module"
                raise Stale(
                    f"{log.module}: the cache's result for {what} is not what the passes give "
                    f"now; it is {self.store.path(key)}"
                )
        return replace(done, spans=[log.spans[0], *done.spans, log.spans[1]])


@frozen
class CacheKeys:
    """What the cache knows of one pipeline. The caller works it out, as it has the files."""

    store: Store
    audit: bool
    llvm_part: str
    python: dict[str, str]
    whole: bool

    @classmethod
    def of(cls, recipe: Recipe, store: Store, audit: bool) -> "CacheKeys":
        llvm_part, python = identity.of_llvm_part(recipe), identity.of_python_passes(recipe)
        known = all(one.name in python for one in recipe.python_passes if one.cache)
        return cls(store, audit, llvm_part, python, known and identity.only_edits_ir(recipe))

    def for_inputs(self) -> Cache:
        """Their summaries are the same under any pipeline."""
        return Cache(self.store, self.audit, "summaries")

    def for_module(self, *settings: object) -> Cache | None:
        work = digest(self.llvm_part, self.python, *settings)
        return Cache(self.store, self.audit, work) if self.whole else None

    def for_shards(self, stages: Sequence[PipelineStage], *settings: object) -> Cache | None:
        python = [self.python.get(name) for stage in stages for name in sorted(stage.python)]
        passes = [(stage.scope, stage.passes, stage.slices) for stage in stages]
        work = digest(self.llvm_part, python, passes, *settings)
        return Cache(self.store, self.audit, work) if all(python) else None


def _not_plain(records: Sequence[Sequence[Any]]) -> str | None:
    """The pass of the first record that could not safely be read back."""
    return next((one.text for one in map(Record._make, records) if not is_plain(one.data)), None)


def reads_files(symbols: Symbols) -> bool:
    """Whether the module's assembly does, which no key could cover."""
    texts = (symbols.assembly.of_module, *symbols.assembly.texts)
    return any(re.search(r"\.inc(bin|lude)\b", text, re.IGNORECASE) for text in texts)


@cache
def _this_build() -> str:
    """LLVM's library is too large to read, so its size and date stand for it."""
    library = Path(_build.LIBRARY).stat()
    names = ("graphpm", "graphpm.schedulers", "graphpm.serialization")
    ours = {_native.__file__}
    for package in (Path(import_module(name).__file__ or "").parent for name in names):
        for folder, inside, files in os.walk(package):
            inside[:] = set(inside) - {"__pycache__", "native", "assets"}
            ours.update(f"{folder}/{name}" for name in files if name.endswith((".py", ".json")))
    contents = sorted(Path(path).read_bytes() for path in ours)
    return digest(_native.LLVM_VERSION, library.st_size, library.st_mtime, *contents)
