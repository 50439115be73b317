"""Checks that data from a file has the types that its annotations give."""

import dataclasses
import types
import typing
from collections.abc import Sequence
from functools import cache
from typing import Any


def require(value: object, kind: Any) -> None:
    """Raises `TypeError`, for the reader to turn into a message that names the file."""
    if not _fits(value, kind):
        raise TypeError(f"expected {kind}")


def _fits(value: Any, kind: Any) -> bool:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return True
    if origin in (types.UnionType, typing.Union):
        return any(_fits(value, part) for part in parts)
    if origin is dict:
        return isinstance(value, dict) and all(_fits(pair, tuple[parts]) for pair in value.items())  # type: ignore[valid-type]
    if origin in (list, tuple, Sequence):
        if not isinstance(value, list | tuple):
            return False
        if origin is not tuple or parts[1:] == (...,):
            return all(_fits(item, parts[0]) for item in value)
        return len(value) == len(parts) and all(map(_fits, value, parts))
    if dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"):
        return all(_fits(getattr(value, name), own) for name, own in _fields(kind).items())
    if kind is float:
        return isinstance(value, int | float) and abs(value) < 1e18  # So it is a number, too.
    return isinstance(value, kind)


_fields = cache(typing.get_type_hints)
