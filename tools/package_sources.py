"""Fetches the upstream archives of Debian's source packages.

apt runs with a source list and a state folder of its own, so this needs no root and changes nothing
in the system. The list is the system's Debian sources, as `deb-src`.
"""

import fcntl
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from graphpm.llvm.toolchain import MAJOR

_BENCH = Path(os.environ.get("GRAPHPM_BENCH_DIR") or Path.home() / ".cache/graphpm-bench")
HOME = _BENCH.resolve() / f"packages-{MAJOR}"

_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


class PackageError(Exception):
    """A package could not be fetched, built or tested, for a reason that is not graphpm's."""


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Keeps other runs of the command out of the folder `name`, and waits for any that is in it."""
    HOME.mkdir(parents=True, exist_ok=True)
    with (HOME / f"{name}.lock").open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"{name}: waiting for another run of this command", flush=True)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


def unpack(package: str, folder: Path) -> None:
    """Puts the package's upstream source in `folder`, without Debian's patches."""
    with locked("apt"):
        archive = _archive(package)
    folder.mkdir(parents=True)
    _call("tar", "xf", str(archive), "--no-same-owner", "--strip-components=1", cwd=folder)


def _archive(package: str) -> Path:
    """Returns the package's upstream archive, which is downloaded only once."""
    folder = HOME / "archives" / package
    if not folder.exists():
        partial = folder.with_name(f"{package}.partial")
        partial.mkdir(parents=True, exist_ok=True)
        _call(*_updated_apt(), "source", "--only-source", "--tar-only", package, cwd=partial)
        partial.rename(folder)
    archives = [path for path in folder.glob("*.orig.tar.*") if path.suffix != ".asc"]
    if len(archives) != 1:
        raise PackageError(f"{folder} should have one upstream archive, and has {len(archives)}")
    return archives[0]


def _updated_apt() -> list[str]:
    """Writes and updates the private source list, and returns the apt-get command that uses it."""
    if not shutil.which("apt-get"):
        raise PackageError("the sources come from Debian, and apt-get is not on the PATH")
    state = HOME / "apt"
    for name in ("lists/partial", "cache", "sources.list.d"):
        (state / name).mkdir(parents=True, exist_ok=True)
    entries = _call(
        *("apt-get", "indextargets", "--format", "$(REPO_URI) $(RELEASE)"),
        *("Origin: Debian", "Component: main", "Identifier: Packages"),
        cwd=state,
    )
    if not entries.strip():
        raise PackageError("apt knows none of Debian's repositories; run `apt-get update` first")
    lines = {f"deb-src [signed-by={_KEYRING}] {entry} main\n" for entry in entries.splitlines()}
    (state / "sources.list").write_text("".join(sorted(lines)))
    apt = [
        *("apt-get", "-qq", f"-oDir::Etc::SourceList={state}/sources.list"),
        f"-oDir::Etc::SourceParts={state}/sources.list.d",
        *(f"-oDir::State::Lists={state}/lists", f"-oDir::Cache={state}/cache"),
    ]
    _call(*apt, "update", cwd=state)
    return apt


def _call(*command: str, cwd: Path) -> str:
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise PackageError(f"{' '.join(command)} failed:\n{done.stderr[-3000:]}")
    return done.stdout


if __name__ == "__main__":  # PACKAGE FOLDER
    unpack(sys.argv[1], Path(sys.argv[2]))
