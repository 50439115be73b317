"""The reproducer: one file with all that a failed module's run needs. See docs/formats.md."""

from typing import Any

from graphpm.llvm.source import Source
from graphpm.serialization import shapes
from graphpm.serialization.packing import decode, encode
from graphpm.serialization.versions import REPRODUCER

_FILES = list[tuple[str, bytes]]
_TOP = {
    **{"name": str, "llvm": str, "debug": list[str], "count": int, "timeout": float | None},
    **{"schedule": str | bytes | None, "python": bytes | None, "vetoer": bytes | None},
    "inputs": list[Any],
}
_JOB = {"emit": str, "grain": int | None, "audit": bool, "target": list[Any]}
_PIPELINE = {
    **{"text": str, "role": str, "tuning": list[str] | None, "profile": tuple[str, str]},
    **{"extensions": list[tuple[str, str, str]], "offered": list[tuple[str, str, str]]},
    **{"llvm_options": list[tuple[str, str]], "edits": list[list[Any]]},
    **{"libraries": _FILES, "native_plugins": _FILES},
}


def pack(fields: dict[str, Any]) -> bytes:
    return encode(REPRODUCER.header | fields)


def unpack(source: Source) -> dict[str, Any]:
    try:
        record = decode(source.data, tuples=True)
    except (ValueError, TypeError):
        raise REPRODUCER.damaged(source.name) from None
    REPRODUCER.check(record, source.name)
    try:
        for fields, shape in (
            (record, _TOP),
            (record["job"], _JOB),
            (record["pipeline"], _PIPELINE),
        ):
            for key, kind in shape.items():
                shapes.require(fields[key], kind)
        shapes.require(record.get("variables", ()), list[str])
    except (KeyError, TypeError):
        raise REPRODUCER.damaged(source.name) from None
    return dict(record)
