"""`@frozen`: a frozen dataclass that is quicker to define.

`dataclass` compiles six methods for each class, and over all of graphpm's classes that takes longer
than to optimize a small module. Here three of them are shared.
"""

from dataclasses import dataclass, field
from typing import Any, TypeVar, dataclass_transform

Class = TypeVar("Class")

NOT_IN_KEY = {"cache key": False}
"""The metadata of a field that `cache/keys.py` is to leave out."""


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(kind: type[Class]) -> type[Class]:
    for name, method in (("__eq__", _equal), ("__hash__", _hash), ("__repr__", _repr)):
        if name not in vars(kind):
            setattr(kind, name, method)
    kind.__doc__ = kind.__doc__ or kind.__name__  # Or it would be made from the signature.
    return dataclass(frozen=True, eq=False, repr=False)(kind)


def _values(self: Any) -> tuple[Any, ...]:
    return tuple([getattr(self, name) for name in self.__dataclass_fields__])


def _equal(self: Any, other: object) -> bool:
    return type(self) is type(other) and _values(self) == _values(other)


def _hash(self: Any) -> int:
    return hash(_values(self))


def _repr(self: Any) -> str:
    fields = (f"{name}={getattr(self, name)!r}" for name in self.__dataclass_fields__)
    return f"{type(self).__qualname__}({', '.join(fields)})"
