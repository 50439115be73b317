"""The reproducer: one file with all that a failed module's run needs. See docs/formats.md."""

from typing import Any

from graphpm.llvm.source import Source
from graphpm.serialization.packing import decode, encode
from graphpm.serialization.versions import REPRODUCER


def pack(fields: dict[str, Any]) -> bytes:
    return encode(REPRODUCER.header | fields)


def unpack(source: Source) -> dict[str, Any]:
    try:
        record = decode(source.data, tuples=True)
    except (ValueError, TypeError):
        raise REPRODUCER.damaged(source.name) from None
    REPRODUCER.check(record, source.name)
    return dict(record)
