"""Writing outputs so that each is either whole or untouched."""

import os
import stat
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from graphpm.errors import Error
from graphpm.llvm.source import StrPath, blame

DRAFT_PREFIX = ".graphpm-"


class Access(NamedTuple):
    """Who may use a file."""

    mode: int
    group: int = -1
    owner: int = -1


PRIVATE = Access(0o600)


def check_writable(path: StrPath) -> None:
    """Fails now, and not after minutes of work, if `path` plainly cannot be written."""
    target = Path(path)
    with blame(os.fspath(path)):
        if target.is_dir():
            raise Error(f"{os.fspath(path)}: is a folder, and a file name is needed")
        if not target.parent.is_dir():
            raise Error(f"{os.fspath(path)}: there is no folder {target.parent}")
        if target.is_file() or not target.exists():
            tempfile.TemporaryFile(dir=target.resolve().parent).close()


def write_files(
    files: Mapping[Path, bytes | list[bytes]],
    *,
    executable: bool = False,
    follow: bool = True,
    access: Access | None = None,
) -> None:
    """Writes each file beside its place, and moves them in only once all are written. A symbolic
    link stays one if `follow` is set, and so does one of the system's, such as /dev/stdout.
    Unless its `access` is given, a file that is replaced keeps its own."""
    mode = 0o777 if executable else 0o666
    staged: list[tuple[Path, Path]] = []
    try:
        for path, data in files.items():
            pieces = data if isinstance(data, list) else [data]
            with blame(path):
                if path.exists() and not path.is_file():  # /dev/null, or a pipe
                    path.write_bytes(b"".join(pieces))
                    continue
                of_system = path.absolute().parts[1] in ("dev", "proc")
                place = path.resolve() if follow or of_system else path
                draft = place.with_name(DRAFT_PREFIX + os.urandom(8).hex())
                wanted = access or _access_of(place, executable=executable)
                descriptor = os.open(
                    draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600 if wanted else mode
                )
                staged.append((draft, place))
                with os.fdopen(descriptor, "wb") as file:
                    if wanted:
                        _grant(descriptor, wanted)
                    file.writelines(pieces)
        for draft, place in staged:
            with blame(place):
                draft.replace(place)
    finally:
        for draft, _ in staged:
            draft.unlink(missing_ok=True)


def _access_of(path: Path, *, executable: bool) -> Access | None:
    if path.is_symlink() or not path.exists():
        return None
    status = path.stat()
    mode = stat.S_IMODE(status.st_mode) & 0o777
    if executable and not mode & 0o111:  # For whoever may read it.
        mode |= (mode & 0o444) >> 2
    return Access(mode, status.st_gid, status.st_uid)


def _grant(descriptor: int, access: Access) -> None:
    mode = access.mode
    try:
        os.fchown(descriptor, access.owner if os.geteuid() == 0 else -1, access.group)
    except OSError:  # What was meant for that group is not for ours.
        mode &= ~0o070
    with suppress(PermissionError):  # Some file systems have one mode for all files.
        os.fchmod(descriptor, mode)


def write_file(
    path: StrPath, data: bytes, *, executable: bool = False, access: Access | None = None
) -> None:
    write_files({Path(path): data}, executable=executable, access=access)
