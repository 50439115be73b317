"""Both ends of a worker's request for one of the caller's files: see `callers_files.py`.

A request is a kind and a name. The kind is "file" for what LLVM opens, "path" for a pass's option,
which may be a folder, and "module" for a Python module or package.
"""

import os
import sys
import tempfile
from importlib import metadata, util
from pathlib import Path
from typing import NamedTuple

from graphpm.errors import Error
from graphpm.llvm.source import blame
from graphpm.python_passes.sources import is_installed

Request = tuple[str, str]

_LARGEST_FOLDER = 256 << 20
_LARGEST_INSTALLED = 16 << 20  # A larger package, or one with native code, is the worker's to have.


class Parcel(NamedTuple):
    path: str = ""  # The caller's, in full.
    files: dict[str, bytes] | None = None  # By their paths from the folder that it is in.
    version: str = ""  # In place of the files of an installed package.


def pack(request: Request, here: Path) -> Parcel | Error:
    """On the caller, whose working folder is `here`."""
    kind, name = request
    try:
        with blame(name):
            if kind == "module":
                return _package(name)
            path = Path(os.path.normpath(here / name)) if kind == "path" else here / name
            files = [path] if path.is_file() else _files_in(path) if kind == "path" else []
            return _parcel(name, [(path.parent, file) for file in files], path)
    except Error as problem:
        return problem


def _package(name: str) -> Parcel:
    loaded = sys.modules.get(name)
    if not (spec := getattr(loaded, "__spec__", None) if loaded else util.find_spec(name)):
        return Parcel()
    folders = [Path(folder) for folder in spec.submodule_search_locations or ()]
    files = [(folder.parent, file) for folder in folders for file in _files_in(folder)]
    if not folders and spec.has_location:
        files = [(Path(spec.origin or "").parent, Path(spec.origin or ""))]
    if files and is_installed(str(files[0][1])):
        is_native = any(file.suffix == ".so" for _, file in files)
        if is_native or sum(file.stat().st_size for _, file in files) > _LARGEST_INSTALLED:
            return Parcel(version=_version(name))
    return _parcel(name, files, Path())


def _files_in(folder: Path) -> list[Path]:
    found = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in found if {"__pycache__", ".git"}.isdisjoint(path.parts)]


def _parcel(name: str, files: list[tuple[Path, Path]], path: Path) -> Parcel:
    """Each file comes with the folder from which it is named."""
    if len(files) > 1 and sum(file.stat().st_size for _, file in files) > _LARGEST_FOLDER:
        raise Error(f"{name}: a folder of over {_LARGEST_FOLDER >> 20} MB is not sent to a worker")
    return Parcel(str(path), {str(f.relative_to(base)): f.read_bytes() for base, f in files})


def _version(module: str) -> str:
    names = sorted(set(metadata.packages_distributions().get(module, ())))
    return ", ".join(f"{name} {metadata.version(name)}" for name in names)


def unpack(request: Request, parcel: Parcel, scratch: str, worker: str) -> str | Error:
    """On the worker. Gives the path of the file, or the folder to import from. Empty if the caller
    has none, or the worker's own package will do."""
    kind, name = request
    if parcel.version and (own := _version(name)) != parcel.version:
        return Error(
            f"worker {worker} has {own or f'no {name}'}, and this process has {parcel.version}"
        )
    folder, files = Path(parcel.path).parent, parcel.files or {}
    if not files and kind != "path":
        return ""
    # Where the two share their files, what a pass writes there is not lost.
    if kind == "module" or not all(_holds(folder / path, data) for path, data in files.items()):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        for path, data in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(data)
    return str(folder if kind == "module" else folder / Path(parcel.path).name)


def _holds(path: Path, data: bytes) -> bool:
    try:
        return path.is_file() and path.read_bytes() == data
    except OSError:
        return False
