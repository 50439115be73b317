"""The reproducer: one file with all that a failed module's run needs. See docs/formats.md."""

from typing import Any

import msgpack

from graphpm.llvm.source import Source
from graphpm.serialization.versions import REPRODUCER


def pack(fields: dict[str, Any]) -> bytes:
    return msgpack.packb(REPRODUCER.header | fields, unicode_errors="surrogateescape")


def unpack(source: Source) -> dict[str, Any]:
    try:
        record = msgpack.unpackb(source.data, use_list=False, unicode_errors="surrogateescape")
    except ValueError:
        raise REPRODUCER.damaged(source.name) from None
    REPRODUCER.check(record, source.name)
    return dict(record)
