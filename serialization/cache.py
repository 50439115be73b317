"""The cache's folder: plain data filed under keys, with the least recently used going first.

An entry appears whole or not at all, and carries a digest. So writers need no lock, and whatever
goes wrong with an entry, it is a miss.
"""

import contextlib
import hashlib
import logging
import os
import time
from functools import cache
from pathlib import Path
from typing import Any

from graphpm.errors import Error
from graphpm.frozen import frozen
from graphpm.llvm.source import blame
from graphpm.serialization.files import DRAFT_PREFIX, write_file
from graphpm.serialization.packing import decode, encode
from graphpm.serialization.versions import CACHE

DEFAULT_SIZE = 2 << 30

_ABANDONED_SECONDS = 3600  # A draft this old is that of a writer that was killed.
_PRUNINGS = 10  # While a limit's worth is written.


@frozen
class Store:
    folder: Path
    limit: int = DEFAULT_SIZE
    files: int = 0  # At most so many entries, and
    seconds: float = 0  # none that was last used so long ago. Zero is no limit.

    def path(self, key: str) -> Path:
        return self._entries / key

    @property
    def _entries(self) -> Path:
        """Pruning never touches the user's own files, which are outside this."""
        return self.folder / "graphpm-entries"

    def get(self, key: str) -> Any:
        """None for a miss."""
        try:
            entry = decode(self.path(key).read_bytes())
            if entry != _entry(key, entry["body"]):
                return None
        except (OSError, ValueError, KeyError, TypeError):
            return None
        with contextlib.suppress(OSError):  # It may be read-only, or pruned by now.
            os.utime(self.path(key))
        return decode(entry["body"])

    def put(self, key: str, value: object) -> None:
        data = encode(_entry(key, encode(value)))
        if len(data) > self.limit:
            return
        try:
            with blame(self.folder):
                self._entries.mkdir(parents=True, exist_ok=True)
            write_file(self.path(key), data)
        except Error as problem:
            _complain(self.folder, str(problem).rpartition(": ")[2])
        # Keys are as good as random, so this needs no count that writers would have to share.
        if int(key, 16) % self.limit < _PRUNINGS * len(data):
            self.prune()

    def prune(self) -> None:
        found = []
        with contextlib.suppress(OSError):
            for path in self._entries.iterdir():
                with contextlib.suppress(OSError):  # Others prune too.
                    status = path.stat()
                    if not path.name.startswith(DRAFT_PREFIX):
                        found.append((status.st_mtime_ns, status.st_size, path))
                    elif status.st_mtime < time.time() - _ABANDONED_SECONDS:
                        path.unlink()
        total, now = 0, time.time()
        for count, (used, size, path) in enumerate(sorted(found, reverse=True), 1):
            total += size
            if total > self.limit or 0 < self.files < count or 0 < self.seconds < now - used / 1e9:
                with contextlib.suppress(OSError):
                    path.unlink()


def _entry(key: str, body: bytes) -> dict[str, object]:
    digest = hashlib.sha256(body).digest()
    return CACHE.header | {"key": key, "digest": digest, "body": body}


@cache
def _complain(folder: Path, cause: str) -> None:
    logging.getLogger("graphpm").warning("%s: results are not being cached: %s", folder, cause)
