"""Says why the cache did not have a shard or a region.

Each one that is compiled leaves a note with a hash of each of its symbols. The next that has about
the same functions finds that note, and compares.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any

from graphpm.cache.lookup import Cache
from graphpm.llvm import _native
from graphpm.observe.log import Log

_TRIED = 4  # Names under which to look, as an edit may have added the first.
_ITS_OWN = ("own", "string")
_Prints = Mapping[str, Sequence[Any]]


def explain(
    cache: Cache, module: _native.IRModule, owned: Set[str], kind: object, log: Log, number: int
) -> None:
    """`kind` tells apart the tasks that a run has for the same functions."""
    with log.span("compare", "cache", shard=number) as span:
        now = {
            name: ("copy" if role == "own" and name not in owned else role, *hashes)
            for name, role, *hashes in module.fingerprints()
            if role != "declaration" or not name.startswith(".str")
        }
        notes = cache.under(f"what was compiled: {kind}")
        names = sorted(_own(now), key=lambda name: zlib.crc32(ascii(name).encode()))[:_TRIED]
        found = (note for note in map(notes.read_note, names) if note)
        work, earlier = next((one for one in found if _alike(one[1], now)), (None, {}))
        if work:
            changed = _differences(earlier, now)
            span.details["changed"] = changed | (
                {"settings": []} if work != cache.whole_key else {}
            )
        for name in names[:1]:
            notes.write_note(name, (cache.whole_key, now))


def _own(prints: _Prints) -> set[str]:
    return {name for name, (role, *_) in prints.items() if role == "own"}


def _alike(earlier: _Prints, now: _Prints) -> bool:
    """Other programs that use the cache have a `main` too."""
    old, new = _own(earlier), _own(now)
    return 2 * len(old & new) >= min(len(old), len(new))


def _differences(earlier: _Prints, now: _Prints) -> dict[str, list[str]]:
    """docs/formats.md explains the keys."""
    found = defaultdict(list)
    for name in sorted(earlier.keys() | now.keys()):
        for kind in _difference(earlier.get(name), now.get(name)):
            found[kind].append(name)
    return dict(found)


def _difference(old: Sequence[Any] | None, new: Sequence[Any] | None) -> Iterable[str]:
    was, is_now = (one[0] if one else "" for one in (old, new))
    if (was in _ITS_OWN) != (is_now in _ITS_OWN):
        return ["added" if is_now in _ITS_OWN else "removed"]
    if not (old and new) or was != is_now:
        return ["copies"] if "copy" in (was, is_now) else []
    if old[1] != new[1]:
        return [{"own": "edited", "copy": "copies", "declaration": "attributes"}[is_now]]
    return ["lines"] if old[2] != new[2] else []
