"""The one cache look-up, for whole modules, shards and regions. `keys.py` says what is in a key."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self, TypeVar

from graphpm.cache.keys import derive, this_build
from graphpm.errors import Error, warn_once
from graphpm.observe.gate import Gate
from graphpm.observe.log import Log, TaskResult
from graphpm.pipeline.identity import digest
from graphpm.python_passes.records import Record, is_plain
from graphpm.serialization.cache import Store
from graphpm.serialization.packing import decode, encode
from graphpm.serialization.versions import CACHE_NOTE


class Storable(Protocol):
    def to_plain(self) -> Any:
        """With nothing in it that differs from run to run. None if it must not be kept."""

    @classmethod
    def from_plain(cls, plain: Any) -> Self: ...


Value = TypeVar("Value", bound=Storable)
Answer = TypeVar("Answer")


class Stale(Error):
    """An audit has found that the cache holds something other than what the work gives."""


class _Entry(NamedTuple):
    plain: Any
    warnings: list[str]
    records: list[Record]
    numbered: int  # The optional passes that a bisection counted.


@dataclass(frozen=True)
class Cache:
    """The results of one kind of work, each filed under what it was given."""

    store: Store
    audit: bool
    work: str  # Its part of each key.
    build: str = ""  # In place of graphpm's own.

    @property
    def whole_key(self) -> str:
        """Differs if graphpm or any setting of the work does."""
        return digest(this_build(), self.work)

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
            raise self.stale_note(name, what)
        self.write_note(name, value)

    def remembered(self, name: str, work_out: Callable[[], Answer], what: str) -> Answer:
        """The note of that name, which `work_out` gives if there is none, or for an audit."""
        known: Answer | None = None if self.audit else self.read_note(name)
        if known is None:
            self.replace_note(name, known := work_out(), what)
        return known

    def stale_note(self, name: str, what: str) -> Stale:
        path = self.store.path(self._note_key(name))
        return Stale(f"the cache's {what} is not what the inputs give now; it is {path}")

    def _note_key(self, name: str) -> str:
        return digest(self.build or this_build(), self.work, "note", name)

    def look_up(
        self,
        kind: type[Value],
        given: object,
        compute: Callable[[], TaskResult[Value, None]],
        log: Log,
        gate: Gate,
        traced_as: str = "cache",
        **details: object,
    ) -> TaskResult[Value, None]:
        """The stored result for what the work is `given`. Otherwise `compute` makes one to store.
        The span says under the key `traced_as` which it was.

        Under a bisection limit, a result serves if all of its optional passes fall on one side
        of the limit, as they did when it was made."""
        first, room = gate.seen.count, gate.room

        def straddles(numbered: int) -> bool:
            return room is not None and 0 < room < numbered

        with log.span("look up", "cache", **details) as span:
            key = derive(this_build(), self.work, None if room is None else room > 0, given)
            stored = self.store.get(key)
            found = None if stored is None else _Entry(*stored)
            if found and (straddles(found.numbered) or _not_plain(found.records)):
                found = None
            span.details[traced_as] = "hit" if found else "miss"
        if found and not self.audit:
            gate.seen.count += found.numbered
            records = [Record(*record) for record in found.records]
            return TaskResult(
                kind.from_plain(found.plain), None, log.spans, found.warnings, records
            )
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


def _not_plain(records: Sequence[Sequence[Any]]) -> str | None:
    """The pass of the first record that could not safely be read back."""
    return next((one.text for one in map(Record._make, records) if not is_plain(one.data)), None)
