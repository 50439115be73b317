"""Writing outputs so that each is either whole or untouched."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm.source import StrPath, blame

DRAFT_PREFIX = ".graphpm-"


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
    files: Mapping[Path, bytes], *, executable: bool = False, follow: bool = True
) -> None:
    """Writes each file beside its place, and moves them in only once all are written. A symbolic
    link stays one if `follow` is set, and so does one of the system's, such as /dev/stdout."""
    mode = 0o777 if executable else 0o666
    staged: list[tuple[Path, Path]] = []
    try:
        for path, data in files.items():
            with blame(path):
                if path.exists() and not path.is_file():  # /dev/null, or a pipe
                    path.write_bytes(data)
                    continue
                of_system = path.absolute().parts[1] in ("dev", "proc")
                place = path.resolve() if follow or of_system else path
                draft = place.with_name(DRAFT_PREFIX + os.urandom(8).hex())
                descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT, mode)
                staged.append((draft, place))
                with os.fdopen(descriptor, "wb") as file:
                    file.write(data)
        for draft, place in staged:
            with blame(place):
                draft.replace(place)
    finally:
        for draft, _ in staged:
            draft.unlink(missing_ok=True)


def write_file(path: StrPath, data: bytes, *, executable: bool = False) -> None:
    write_files({Path(path): data}, executable=executable)
