"""Every format says what it is and which version, and is refused in the same words."""

from collections.abc import Mapping
from typing import Any

from graphpm.errors import Error
from graphpm.frozen import frozen


@frozen
class Format:
    kind: str
    version: int

    @property
    def header(self) -> dict[str, Any]:
        return {"format": f"graphpm.{self.kind}", "version": self.version}

    def check(self, record: object, name: str) -> None:
        """`name` is that of the file, or of whatever else the record came in."""
        if not isinstance(record, Mapping) or record.get("format") != self.header["format"]:
            raise self.damaged(name)
        if record.get("version") != self.version:
            raise Error(
                f"{name}: a graphpm {self.kind} of version {record.get('version')!r}, "
                f"and this graphpm reads version {self.version}"
            )

    def damaged(self, name: str) -> Error:
        return Error(f"{name}: not a graphpm {self.kind}, or a damaged one")


CACHE = Format("cache", 1)
ENVELOPE = Format("envelope", 1)
GRAPH = Format("graph", 1)
REPRODUCER = Format("reproducer", 1)
TRACE = Format("trace", 1)
