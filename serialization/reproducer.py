"""The reproducer: one file with all that a failed module's run needs. See docs/formats.md."""

from typing import Any

import msgpack

from graphpm.errors import Error
from graphpm.llvm.source import Source

FORMAT = "graphpm.reproducer"
VERSION = 1


def pack(fields: dict[str, Any]) -> bytes:
    record = {"format": FORMAT, "version": VERSION, **fields}
    return msgpack.packb(record, unicode_errors="surrogateescape")


def unpack(source: Source) -> dict[str, Any]:
    try:
        record = msgpack.unpackb(source.data, use_list=False, unicode_errors="surrogateescape")
        found = record.pop("format"), record.pop("version")
    except (ValueError, KeyError, AttributeError):
        found = None, None
    if found[0] != FORMAT:
        raise Error(f"{source.name}: not a graphpm reproducer, or a damaged one")
    if found[1] != VERSION:
        raise Error(f"{source.name}: a reproducer of version {found[1]}, not {VERSION}")
    return dict(record)
