"""In a process on a cluster's worker: reads the caller's files in place of the worker's own.

Nothing is sent in advance. The process asks as LLVM opens a file, as Python imports a module, and
for each `Path` option of a pass. `cluster/file_transfer.py` has both ends of the answer.
"""

import os
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

from graphpm.errors import Error
from graphpm.llvm import _native
from graphpm.schedulers.workspace import this_worker

ON_CLUSTER = "_GRAPHPM_ON_CLUSTER"  # Set for such a process, and so for those that it starts.

_ALWAYS_OWN = {"graphpm", "cloudpickle", "msgpack", "networkx", *sys.stdlib_module_names}
_OF_THIS_MACHINE = ("/dev/", "/proc/", "/sys/")


def install() -> None:
    _native.redirect_reads(_for_llvm)
    sys.meta_path.insert(0, _Finder())


def local_path(path: Path) -> Path:
    """Where this process finds the caller's file or folder. Off a cluster, that is where it is."""
    if ON_CLUSTER not in os.environ:
        return path
    return Path(_ask("path", str(path)))


def _for_llvm(name: str) -> str:
    if name.startswith(_OF_THIS_MACHINE):
        return name
    if not (found := _ask("file", name)):
        raise FileNotFoundError(name)
    return found


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, _: object = None
    ) -> ModuleSpec | None:
        """A package comes whole, so only a name at the top is asked for."""
        if path is not None or name in _ALWAYS_OWN or name.startswith("_sysconfigdata"):
            return None
        folder = _ask("module", name)
        return PathFinder.find_spec(name, [folder]) if folder else None


@cache
def _ask(kind: str, name: str) -> str:
    answer = this_worker.ask_parent((kind, name))
    if isinstance(answer, Error):
        raise answer
    return str(answer)
