"""The cache's folder: plain data filed under keys, with the least recently used going first.

An entry appears whole or not at all, and carries a digest. So writers need no lock, and whatever
goes wrong with an entry, it is a miss.

Entries hold a program's code, and decide what later programs contain. So they are for their owner
alone, unless the folder's group may write to it. A folder that anyone may write to is not used.
"""

import contextlib
import hashlib
import os
import shlex
import stat
import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from graphpm.errors import Error, warn_once
from graphpm.llvm.source import blame
from graphpm.serialization.files import DRAFT_PREFIX, Access, write_files
from graphpm.serialization.packing import decode, encode, header_of_bytes, in_pieces
from graphpm.serialization.versions import CACHE

DEFAULT_SIZE = 2 << 30

_ABANDONED_SECONDS = 3600  # A draft this old is that of a writer that was killed.
_PRUNINGS = 10  # While a limit's worth is written.


@dataclass(frozen=True)
class Store:
    folder: Path
    limit: int = DEFAULT_SIZE
    files: int = 0  # At most so many entries, and
    seconds: float = 0  # none that was last used so long ago. Zero is no limit.

    def path(self, key: str) -> Path:
        return self.entries / key

    @cached_property
    def entries(self) -> Path:
        """Pruning never touches the user's own files, which are outside this."""
        return self.folder / "graphpm-entries"

    def danger(self) -> tuple[str, str] | None:
        """Why strangers may have put entries there, if they may, and the command that helps."""
        found = {path: status for path in (self.folder, self.entries) if (status := _status(path))}
        if opened := [str(path) for path, one in found.items() if one.st_mode & stat.S_IWOTH]:
            return f"any user can write to {opened[0]}", shlex.join(["chmod", "o-w", *opened])
        if (own := found.get(self.folder)) and not _is_ours(own):
            for above in self.folder.resolve().parents:
                if (status := _status(above)) and status.st_mode & stat.S_IWOTH:
                    why = f"it is another user's, and any user could have made it in {above}"
                    return why, f'sudo chown "$USER" {shlex.quote(str(self.folder))}'
        return None

    def is_safe(self) -> bool:
        """Each machine of a cluster has a folder of its own, so this is asked at every use."""
        if danger := self.danger():
            warn_once(f"{self.folder}: the cache is not used, as {danger[0]} ({danger[1]})")
        return not danger

    def get(self, key: str) -> Any:
        """None for a miss."""
        try:
            with (path := self.path(key)).open("rb", buffering=0) as file:
                if not (self.is_safe() and self._trusts(os.fstat(file.fileno()))):
                    return None
                entry = decode(file.read())
            if entry != _header(key, [entry["body"]]) | {"body": entry["body"]}:
                return None
        except (OSError, ValueError, KeyError, TypeError):
            return None
        with contextlib.suppress(OSError):  # It may be read-only, or pruned by now.
            os.utime(path)
        return decode(entry["body"])

    def put(self, key: str, value: object) -> None:
        body = in_pieces(value)
        start = encode(_header(key, body) | {"body": None}).removesuffix(encode(None))
        data = [start + header_of_bytes(sum(map(len, body))), *body]
        if (size := sum(map(len, data))) > self.limit or not self.is_safe():
            return
        try:
            with blame(self.folder):
                access = self._make_folders()
            write_files({self.path(key): data}, follow=False, access=access)
        except Error as problem:
            cause = str(problem).rpartition(": ")[2]
            warn_once(f"{self.folder}: results are not being cached: {cause}")
        # Keys are as good as random, so this needs no count that writers would have to share.
        if int(key, 16) % self.limit < _PRUNINGS * size:
            self.prune()

    def _team(self) -> int | None:
        """The group that shares the cache, if one does."""
        status = self.folder.stat()
        return status.st_gid if status.st_mode & stat.S_IWGRP else None

    def _trusts(self, entry: os.stat_result) -> bool:
        """An entry may be from a time when the folder was open to all."""
        return not entry.st_mode & stat.S_IWOTH and (
            _is_ours(entry) or entry.st_gid == self._team()
        )

    def _make_folders(self) -> Access:
        """Returns who may use an entry."""
        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        self.entries.mkdir(0o700, exist_ok=True)
        team, status = self._team(), self.entries.stat()
        mode = 0o700 if team is None else 0o2770
        if status.st_uid == os.geteuid() and stat.S_IMODE(status.st_mode) != mode:
            with contextlib.suppress(PermissionError):  # We may not be in the folder's group.
                os.chown(self.entries, -1, -1 if team is None else team)
                self.entries.chmod(mode)
        return Access(0o600) if team is None else Access(0o660, team)

    def prune(self) -> None:
        found = []
        with contextlib.suppress(OSError):
            for one in list(os.scandir(self.entries)) if self.is_safe() else ():
                with contextlib.suppress(OSError):  # Others prune too.
                    status = one.stat()
                    if not one.name.startswith(DRAFT_PREFIX):
                        found.append((status.st_mtime_ns, status.st_size, one.name))
                    elif status.st_mtime < time.time() - _ABANDONED_SECONDS:
                        self.path(one.name).unlink()
        total, now = 0, time.time()
        for count, (used, size, name) in enumerate(sorted(found, reverse=True), 1):
            total += size
            if total > self.limit or 0 < self.files < count or 0 < self.seconds < now - used / 1e9:
                with contextlib.suppress(OSError):
                    self.path(name).unlink()


def _header(key: str, body: Iterable[bytes]) -> dict[str, object]:
    """All of an entry but its body, which is given in pieces."""
    digest = hashlib.sha256()
    for piece in body:
        digest.update(piece)
    return CACHE.header | {"key": key, "digest": digest.digest()}


def _status(path: Path) -> os.stat_result | None:
    """Of a folder."""
    with contextlib.suppress(OSError):
        return status if stat.S_ISDIR((status := path.stat()).st_mode) else None
    return None


def _is_ours(status: os.stat_result) -> bool:
    return status.st_uid in (os.geteuid(), 0)
