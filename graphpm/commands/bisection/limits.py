"""How `graphpm bisect --build` talks to the compiles and links of a build, which it calls jobs.

No counter could run through a parallel build, so each job has a limit of its own, and counts from
1. It finds that limit in the file that GRAPHPM_LIMITS names, and leaves a record of what it did.
Jobs share no file that they write, so they need no lock, and their order does not matter.
"""

import os
import pickle
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, fields
from json import dumps, loads
from pathlib import Path
from typing import Any, NamedTuple

from graphpm.engine.crashes import Reproducer
from graphpm.engine.observers import BisectionStep
from graphpm.errors import Error
from graphpm.llvm.source import Source
from graphpm.observe.observation import Capture
from graphpm.serialization.files import write_file
from graphpm.serialization.versions import LIMITS

VARIABLE = "GRAPHPM_LIMITS"
ALL = -1


@dataclass
class Limits:
    """Of one build. Users keep the file, so the fields are the keys of a stored format."""

    others: int  # For a job that has none of these names.
    by_name: dict[str, int] = field(default_factory=dict)
    capture: bool = False  # A job that is stopped partway keeps the IR around its last pass.
    records: str = ""  # Two folders.
    cache: str = ""

    def write(self, path: Path) -> dict[str, str]:
        """Returns the variables that put a build under these limits."""
        write_file(path, dumps(LIMITS.header | asdict(self)).encode())
        return {VARIABLE: str(path.absolute()), "CCACHE_DISABLE": "bisect"}

    @classmethod
    def read(cls, path: str) -> "Limits":
        try:
            stored = loads(Source.read(path).data)
            if stored["format"] == LIMITS.header["format"]:
                LIMITS.check(stored, path)
                known = {one.name for one in fields(cls)}  # A later release may add keys.
                limits = cls(**{key: stored[key] for key in known & stored.keys()})
                if all(isinstance(n, int) for n in (limits.others, *limits.by_name.values())):
                    return limits
        except (ValueError, TypeError, KeyError, AttributeError):
            pass
        raise Error(f"{path}: {VARIABLE} must name a file from graphpm bisect")


class InGraphpm(NamedTuple):
    """A job's last pass, where graphpm ran it."""

    capture: Capture
    module: str
    reproducer: bytes  # With no input: it only carries the pipeline.
    plugins: list[str]


class InClang(NamedTuple):
    """The same, where clang ran it."""

    name: str
    unit: str
    suffix: str  # Of the next two: ".ll" or ".s".
    before: str
    after: str


@dataclass
class Record:
    """One run of one job."""

    names: list[str]  # See jobs.py.
    source: str  # Empty for a link. This path and the next are absolute.
    output: str
    count: int = 0  # Of its optional passes.
    unlimited: str = ""  # What it does that no limit holds back.
    found: InGraphpm | InClang | None = None
    origins: list[str] = field(default_factory=list)  # In a link, the found function's files.


def read_records(folder: Path) -> list[Record]:
    return [pickle.loads(path.read_bytes()) for path in folder.glob("*.record")]


def refuse_other_limits(words: Iterable[str]) -> None:
    if given := [word for word in words if word.lstrip("-").startswith("opt-bisect")]:
        raise Error(f"graphpm bisect sets the limit itself, so take {given[0]} out of the build")


class Limit:
    """In a job's own process: how far it may go."""

    def __init__(self, record: Record) -> None:
        self._limits = limits = Limits.read(os.environ[VARIABLE])
        known = (limits.by_name[name] for name in record.names if name in limits.by_name)
        self.record, self.passes = record, next(known, limits.others)
        self.captures = limits.capture and self.passes > 0
        self._probe = BisectionStep(self.captures)
        self._file = Path(limits.records, f"{os.urandom(8).hex()}.record")
        self.save()  # Even a job that crashes has run.

    def options(self, debug: Sequence[str], cache_dir: object) -> dict[str, Any]:
        """For graphpm's run, in place of the user's own."""
        return {
            "debug": [*debug, f"-opt-bisect-limit={self.passes}", "-opt-bisect-verbose=false"],
            "cache_dir": cache_dir or self._limits.cache or None,
            "_probe": self._probe,
        }

    def ran(self, plugins: Sequence[str]) -> None:
        """After that run."""
        self.record.count = self._probe.count
        if self._probe.found:
            capture, module, job = self._probe.found
            packed = Reproducer(module, job, (), (), 0, None, None).pack("")
            # Any other is the name of an installed plugin.
            paths = [str(Path(one).resolve()) if Path(one).exists() else one for one in plugins]
            self.record.found = InGraphpm(capture, module, packed, paths)
        self.save()

    def save(self) -> None:
        if self._limits.records:
            write_file(self._file, pickle.dumps(self.record))
