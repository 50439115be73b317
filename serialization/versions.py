"""The name and version of every stored format, and the check that each reader makes of them.

A version rises when an earlier release could not read the new files rightly. Files of every earlier
version must still open, so a reader takes any version from 1 to its own. See docs/formats.md.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from graphpm.errors import Error

_FROM_BAD_DATA = (
    LookupError,
    TypeError,
    ValueError,
    AttributeError,
    ArithmeticError,
    AssertionError,
)


@dataclass(frozen=True)
class Format:
    kind: str
    version: int  # The one that is written.
    noun: str = ""  # For messages, where the kind would not do.

    @property
    def header(self) -> dict[str, Any]:
        return {"format": f"graphpm.{self.kind}", "version": self.version}

    def check(self, record: object, name: str) -> None:
        """`name` is that of the file, or of whatever else the record came in."""
        if not isinstance(record, Mapping) or record.get("format") != self.header["format"]:
            raise self.damaged(name)
        if record.get("version") not in range(1, self.version + 1):
            known = "version 1" if self.version == 1 else f"versions 1 to {self.version}"
            raise Error(
                f"{name}: a graphpm {self.noun or self.kind} of version "
                f"{record.get('version')!r}, and this graphpm reads {known}"
            )

    @contextmanager
    def in_use(self, name: str) -> Iterator[None]:
        """Around work on what a file holds. Not all damage shows as the file is read."""
        try:
            yield
        except _FROM_BAD_DATA as problem:
            cause = repr(problem).partition("\\n")[0][:200]
            raise Error(f"{self.damaged(name)}: {cause}") from problem

    def damaged(self, name: str) -> Error:
        return Error(f"{name}: not a graphpm {self.noun or self.kind}, or a damaged one")


CACHE = Format("cache", 1)
CACHE_NOTE = Format("cache-note", 2)  # Its version is in its key, so another's is never found.
ENVELOPE = Format("envelope", 1)
GRAPH = Format("graph", 1)
LIMITS = Format("limits", 1, "limits file")
# Version 2 adds the target's file for split DWARF, moves among the edits, and a link's settings.
# Version 3 has public names in its pickles.
REPRODUCER = Format("reproducer", 3)
TRACE = Format("trace", 1)
