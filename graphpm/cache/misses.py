"""Says why the cache did not have a shard or a region.

Each one that is compiled leaves a note with a hash of each of its symbols, and is listed under a
few of their names. The next that has about the same symbols finds that note, and compares.

An edit can also move symbols from one part to another, which neither can tell from a symbol that is
new or gone. So the trace gets their hashes, and `report/reuse.py` matches those up.
"""

import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from functools import cached_property
from typing import Any, NamedTuple

from graphpm.cache.keys import derive
from graphpm.cache.lookup import Cache
from graphpm.llvm import _native
from graphpm.llvm.toolchain import MAJOR
from graphpm.observe.log import Log

_LISTED = 2  # Names under which a note is listed, as an edit may remove one.
_TRIED = 6  # Names under which to look, as an edit may add others.
_KEPT = 3  # Notes under one name. The latest is not the nearest, once an edit has been undone.


class Fingerprint(NamedTuple):
    name: str  # Without the numbers that tell locals apart. A string literal's is its quoted text.
    role: str  # "own", "copy" or "declaration".
    code: int  # Of its instructions, or its initializer.
    attributes: int  # Of its own, and those of its calls.
    lines: int
    literals: Sequence[str]  # The strings that it names.


class _Part:
    """A shard or a region, as its note has it. Statics of several files can share a name."""

    def __init__(self, settings: str, rows: Iterable[Sequence[Any]]) -> None:
        self.settings, self.rows = settings, [Fingerprint(*row) for row in rows]
        self.own: dict[str, list[Fingerprint]] = {}
        self.context: dict[tuple[str, str], list[Fingerprint]] = {}
        for one in self.rows:
            if one.role == "own":
                self.own.setdefault(one.name, []).append(one)
            else:
                self.context.setdefault((one.name, one.role), []).append(one)

    @cached_property
    def key(self) -> str:
        return derive(self.settings, self.rows)

    def hashes(self) -> dict[str, list[int]]:
        """Of 32 bits, which any reader of JSON can hold."""
        return {
            name: sorted(one.code & 0xFFFFFFFF for one in own) for name, own in self.own.items()
        }


def explain(
    cache: Cache,
    module: _native.IRModule,
    owned: Set[str],
    kind: object,
    log: Log,
    number: int,
    *,
    real_lines: bool = True,
) -> None:
    """`kind` tells apart the tasks that a run has for the same functions. Stand-ins for line
    numbers shift with any edit to the part, so without `real_lines` they are not compared."""
    with log.span("compare", "cache", shard=number) as span:
        rows = (
            (name, "copy" if role == "own" and symbol not in owned else role, *rest)
            for symbol, name, role, *rest in module.fingerprints(real_lines)
        )
        now = _Part(cache.whole_key, rows)
        notes = cache.under(f"what LLVM {MAJOR} has compiled: {kind}")  # Its enums are hashed.
        alike = (one for one in _notes_under(notes, now.own) if _are_alike(one, now))
        compared = ((one, _differences(one, now)) for one in alike)
        nearest = min(compared, key=lambda pair: _distance(now, *pair), default=None)
        if nearest:
            span.details["changed"] = nearest[1]
        if hashes := _hashes_to_match(notes, nearest[0] if nearest else None, now):
            span.details["hashes"] = hashes
        _leave_note(notes, now, [nearest[0].key] if nearest else [])


def _sample(names: Iterable[str], count: int) -> list[str]:
    """Two sets that are much alike give much the same names."""
    return sorted(map(ascii, names), key=lambda name: zlib.crc32(name.encode()))[:count]


def _notes_under(notes: Cache, names: Iterable[str]) -> Iterator[_Part]:
    listed = (key for name in _sample(names, _TRIED) for key in notes.read_note(name) or ())
    return (_Part(*note) for note in map(notes.read_note, dict.fromkeys(listed)) if note)


def _leave_note(notes: Cache, part: _Part, nearest: Sequence[str]) -> None:
    """The `nearest` stays listed, as a hit leaves no note when edits are undone."""
    if part.own:
        notes.write_note(part.key, (part.settings, part.rows))
    for name in _sample(part.own, _LISTED):
        keys = dict.fromkeys([part.key, *nearest, *(notes.read_note(name) or ())])
        notes.write_note(name, [*keys][:_KEPT])


def _are_alike(earlier: _Part, now: _Part) -> bool:
    """Other programs that use the cache have a `main` too."""
    old, new = earlier.own.keys(), now.own.keys()
    return 2 * len(old & new) >= min(len(old), len(new))


def _distance(now: _Part, earlier: _Part, differences: dict[str, list[str]]) -> tuple[int, int]:
    """First by the symbols that it lacks, or a small neighbour would be near for having few."""
    lacking = len(now.own.keys() - earlier.own.keys())
    return lacking, sum(len(names) or 1 for names in differences.values())


def _differences(earlier: _Part, now: _Part) -> dict[str, list[str]]:
    """docs/formats.md explains the keys."""
    found = defaultdict[str, set[str]](set)
    for name in earlier.own.keys() | now.own.keys():
        old, new = earlier.own.get(name, []), now.own.get(name, [])
        if kind := _difference(old, new, "edited"):
            found[kind].add(name)
        elif len(old) != len(new):
            found["added" if len(new) > len(old) else "removed"].add(name)
    before, after = (
        {text for name in found["edited"] for one in part.own[name] for text in one.literals}
        for part in (earlier, now)
    )
    found["added"] |= after - before
    found["removed"] |= before - after
    for name, role in earlier.context.keys() & now.context.keys():
        kind = _difference(earlier.context[name, role], now.context[name, role], "copies")
        if kind and not name.startswith('"'):  # What names a string has changed with it.
            found[kind].add(name)
    changed = {kind: sorted(names) for kind, names in sorted(found.items()) if names}
    if not changed and earlier.context.keys() != now.context.keys():
        changed["context"] = []
    return changed | ({"settings": []} if earlier.settings != now.settings else {})


def _difference(old: list[Fingerprint], new: list[Fingerprint], of_code: str) -> str:
    """How one of some namesakes has changed. It is not a change if they are only more, or fewer."""
    if old == new:  # As nearly all are, of a region's thousands.
        return ""
    for kind, field in ((of_code, "code"), ("attributes", "attributes"), ("lines", "lines")):
        before, after = (Counter(getattr(one, field) for one in side) for side in (old, new))
        if before - after and after - before:
            return kind
    return ""


def _hashes_to_match(
    notes: Cache, earlier: _Part | None, now: _Part
) -> dict[str, tuple[list[int], list[int]]]:
    """By name, the hashes in earlier parts and in this one. Empty if they are all the same."""
    old = earlier.hashes() if earlier else {}
    new = now.hashes()
    if old == new:
        return {}
    # A part that this one has swallowed is not there to say what it has lost.
    for other in _notes_under(notes, new.keys() - old.keys() if earlier else ()):
        for name, hashes in other.hashes().items() if _are_alike(other, now) else ():
            old[name] = sorted({*old.get(name, ()), *hashes})
    return {name: (old.get(name, []), new.get(name, [])) for name in sorted({*old, *new})}
