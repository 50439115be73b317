"""msgpack, with names that need not be UTF-8. It is imported on first use."""

from collections.abc import Callable
from typing import Any


def encode(value: object, default: Callable[[Any], object] | None = None) -> bytes:
    """`default` makes plain data of anything that is not."""
    import msgpack

    return msgpack.packb(value, default=default, unicode_errors="surrogateescape")


def decode(data: bytes | bytearray, *, tuples: bool = False) -> Any:
    import msgpack

    return msgpack.unpackb(
        data, use_list=not tuples, strict_map_key=False, unicode_errors="surrogateescape"
    )
