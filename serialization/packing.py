"""msgpack, with names that need not be UTF-8. It is imported on first use."""

from typing import Any


def encode(value: object) -> bytes:
    import msgpack

    return msgpack.packb(value, unicode_errors="surrogateescape")


def decode(data: bytes | bytearray, *, tuples: bool = False) -> Any:
    import msgpack

    return msgpack.unpackb(
        data, use_list=not tuples, strict_map_key=False, unicode_errors="surrogateescape"
    )
