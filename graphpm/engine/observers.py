"""In the calling process: gathers what tasks have seen, and makes it known in a fixed order."""

import logging
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from graphpm.errors import Error, explain
from graphpm.observe.observation import Capture, Observation, Observed
from graphpm.python_passes.records import unpack
from graphpm.serialization.files import write_file
from graphpm.tasks.job import Job

_NAMING = {
    "print-before": "pass",
    "print-after": "pass",
    "filter-passes": "pass",
    "opt-disable": "optional pass",
    "filter-print-funcs": "function",
}


@dataclass
class BisectionStep:
    """What one step of a bisection finds out."""

    capture: bool = False
    count: int = 0
    found: tuple[Capture, str, Job] | None = None  # With its module's name, and that one's job.


class Observers:
    def __init__(self, observation: Observation, probe: BisectionStep | None = None) -> None:
        self.observation, self.probe = observation, probe or BisectionStep()
        self.numbering = bool(observation.debug.intervals)
        """Then tasks run one at a time, each going on from the count of the last."""
        self.several = False  # Modules, so that the text must say which it is about.
        self.total = Observed()
        self._last_module: str | None = None

    def follow(self, earlier: "Observers") -> None:
        """Takes over what an earlier run of the same command has seen."""
        self.total, self.several = earlier.total, earlier.several
        self._last_module = earlier._last_module

    def show(self, module: str, seen: Observed) -> None:
        if not seen.text:
            return
        if module != self._last_module and (self.several or self._last_module):
            sys.stderr.write(f"; *** In {module} ***\n")
        self._last_module = module
        _write_as_llvm_does("".join(seen.text))
        seen.text.clear()

    def hear(self, module: str, heard: Iterable[Observed]) -> None:
        for seen in heard:
            self.show(module, seen)
            self.total.remarks += seen.remarks
            self.total.records += seen.records
            self.total.names |= seen.names

    def write_remarks(self) -> None:
        if path := self.observation.debug.get("pass-remarks-output"):
            write_file(path, "".join(self.total.remarks).encode(errors="surrogateescape"))

    def finish(self) -> None:
        """After a run that has succeeded."""
        debug, self.probe.count = self.observation.debug, self.total.count
        self.write_remarks()
        asked = [(f"-{o}", kind, n) for o, kind in _NAMING.items() for n in sorted(debug.listed(o))]
        asked += [("follow", "function", name) for name in sorted(self.observation.follow)]
        for option, kind, name in asked:
            if self.total.names.isdisjoint({name, name.lower()}):
                logging.getLogger("graphpm").warning("%s: no %s '%s' came up", option, kind, name)
        if self.observation.instrumentation:
            user: Any = self.observation.instrumentation.value
            try:
                user.finish(list(map(unpack, self.total.records)))
            except (Exception, SystemExit) as problem:
                raise Error(f"{type(user).__name__}.finish: {explain(problem)}") from problem


def _write_as_llvm_does(text: str) -> None:
    """Python would escape the bytes of a name that is not UTF-8. A notebook takes only text."""
    if text.isascii() or not hasattr(sys.stderr, "buffer"):
        sys.stderr.write(text)
        return
    sys.stderr.flush()
    sys.stderr.buffer.write(text.encode(errors="surrogateescape"))
    sys.stderr.buffer.flush()
