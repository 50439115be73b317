"""Refuses user's code that changes a Python variable of which it may have only a copy."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from graphpm.errors import Error
from graphpm.llvm.source import ModuleError
from graphpm.python_passes import records, variables
from graphpm.python_passes.declare import Declared
from graphpm.python_passes.user_code import Portable
from graphpm.schedulers.workspace import this_worker

_ADVICE = (
    "A worker has only a copy of it, so the change would be lost. Send results out with gp.emit, "
    "and remember answers with functools.cache"
)


@contextmanager
def refused_in(instrumentation: Portable | None, module: str) -> Iterator[None]:
    """Around a task. What an instrumentation keeps only while a pass runs is gone again by then."""
    is_copy = instrumentation and this_worker.workspace.variables == "copies"
    watched = [instrumentation.value] if instrumentation and is_copy else []
    before = variables.snapshot(watched) if watched else {}
    yield
    if before and (name := variables.changed(before, watched)):
        raise Error(f"{module}: the instrumentation changed the variable '{name}'. {_ADVICE}")


class ChangeDetector:
    """Watches what user's code can reach, from its first call until `check`."""

    def __init__(self) -> None:
        self._watched: dict[
            str, tuple[list[Callable[..., Any]], dict[variables.Variable, bytes]]
        ] = {}
        self._unpacked: dict[tuple[str, bytes], tuple[object, bytes]] = {}

    def watch(
        self, culprit: str, code: Callable[[], Sequence[Declared]], *, may_be_sent: bool
    ) -> None:
        """`may_be_sent` if the default scheduler runs it in a worker process, for a large module.
        It is then refused for a small one too, so that a test finds the mistake."""
        held = this_worker.workspace.variables
        if culprit not in self._watched and (
            held == "copies" or (may_be_sent and held == "either")
        ):
            functions = [one.function for one in code()]
            self._watched[culprit] = functions, variables.snapshot(functions)

    def unpack(self, name: str, packed: bytes) -> object:
        """A state or the result of a module analysis, which is a copy under any scheduler."""
        if (name, packed) not in self._unpacked:
            value = records.unpack(packed)
            self._unpacked[name, packed] = value, variables.digest(value)
        return self._unpacked[name, packed][0]

    def check(self) -> None:
        watched, self._watched = self._watched, {}
        found = {culprit: variables.changed(old, code) for culprit, (code, old) in watched.items()}
        if name := next(filter(None, found.values()), None):
            culprits = " or ".join(culprit for culprit, own in found.items() if own == name)
            raise ModuleError(f"{culprits}: it changed the variable '{name}'. {_ADVICE}")

    def check_unpacked(self) -> None:
        unpacked, self._unpacked = self._unpacked, {}
        for (name, _), (value, before) in unpacked.items():
            if variables.digest(value) != before:
                raise ModuleError(f"a pass changed {name}. {_ADVICE}")
