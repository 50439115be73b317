"""msgpack, with names that need not be UTF-8. It is imported on first use."""

from collections.abc import Callable
from itertools import chain
from typing import Any

_LARGE, _FEW = 1 << 20, 16


def encode(value: object, default: Callable[[Any], object] | None = None) -> bytes:
    """`default` makes plain data of anything that is not."""
    import msgpack

    return msgpack.packb(value, default=default, unicode_errors="surrogateescape")


def in_pieces(value: object) -> list[bytes]:
    """What `encode` gives, once they are joined. An object file or a module in a small list or map
    is one of the pieces, where `encode` would copy it twice."""
    import msgpack

    if isinstance(value, bytes) and len(value) >= _LARGE:
        return [header_of_bytes(len(value)), value]
    if isinstance(value, dict) and len(value) <= _FEW:
        header, items = msgpack.Packer().pack_map_header(len(value)), [*chain(*value.items())]
    elif isinstance(value, list | tuple) and len(value) <= _FEW:
        header, items = msgpack.Packer().pack_array_header(len(value)), [*value]
    else:
        return [encode(value)]
    return [header, *chain.from_iterable(map(in_pieces, items))]


def header_of_bytes(length: int) -> bytes:
    """In msgpack's `bin 32` form."""
    if length >= 1 << 32:
        raise ValueError("bytes object is too large")
    return b"\xc6" + length.to_bytes(4)


def decode(data: bytes | bytearray, *, tuples: bool = False) -> Any:
    import msgpack

    return msgpack.unpackb(
        data, use_list=not tuples, strict_map_key=False, unicode_errors="surrogateescape"
    )
