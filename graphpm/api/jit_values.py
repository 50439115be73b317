"""Python's values as the bytes of LLVM's types, and back, for calls into compiled code."""

import ctypes
import operator
import struct
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

from graphpm import ir
from graphpm.errors import Error

_FLOATS = {"float": "=f", "double": "=d", "half": "=e"}


class Layout(NamedTuple):
    """Of a type. It outlives its module."""

    text: str
    kind: str
    size: int = 0
    bits: int = 0
    parts: Sequence[tuple[int, "Layout"]] = ()  # Each with its offset.
    unsigned: bool = False

    def write(self, value: Any, memory: memoryview, alive: list[object]) -> None:
        """`alive` gets whatever must outlast the call."""
        if self.parts:
            if not isinstance(value, Sequence) or len(value) != len(self.parts):
                raise Error(f"{value!r} is not the {len(self.parts)} elements of {self.text}")
            for (offset, part), element in zip(self.parts, value, strict=True):
                part.write(element, memory[offset:], alive)
            return
        try:
            if self.kind == "float":
                struct.pack_into(_FLOATS[self.text], memory, 0, value)
                return
            number = address_of(value, alive) if self.kind == "pointer" else operator.index(value)
        except (TypeError, struct.error, OverflowError):
            raise Error(f"{value!r} is no value of {self.text}") from None
        if not -(1 << self.bits - 1) <= number < 1 << self.bits:
            raise Error(f"{number} does not fit in {self.text}")
        memory[: self.size] = (number % (1 << self.bits)).to_bytes(self.size, sys.byteorder)

    def read(self, memory: memoryview) -> Any:
        if self.kind == "void":
            return None
        if self.parts:
            return tuple(part.read(memory[offset:]) for offset, part in self.parts)
        if self.kind == "float":
            return struct.unpack_from(_FLOATS[self.text], memory)[0]
        number = int.from_bytes(memory[: self.size], sys.byteorder) % (1 << self.bits)
        if self.kind == "pointer" or self.bits == 1 or self.unsigned:
            return bool(number) if self.bits == 1 else number
        return number - (number >> self.bits - 1 << self.bits)


def layout_of(type: ir.Type) -> Layout:
    """Raises for a type that Python has no values of."""
    text, kind = str(type), type.kind
    if kind == "void":
        return Layout(text, kind)
    if kind in ("integer", "pointer") or text in _FLOATS:
        return Layout(text, kind, type.size, type.width if kind == "integer" else 8 * type.size)
    if (
        type.is_sized
        and not type.is_scalable
        and kind in ("struct", "array", "vector")
        and type.size
    ):
        if kind == "struct":
            parts = [*zip(type.offsets, map(layout_of, type.fields), strict=True)]
            return Layout(text, kind, type.size, 0, parts)
        each = layout_of(type.element)
        if kind == "array" or each.bits == 8 * each.size:  # A vector's lanes have no padding.
            parts = [(n * each.size, each) for n in range(type.length)]
            return Layout(text, kind, type.size, 0, parts)
    raise Error(f"Python has no values of {text}")


def address_of(value: Any, alive: list[object]) -> int:
    """Of None, a number, bytes, a ctypes pointer or function, or any buffer that can be written."""
    if value is None or isinstance(value, int):
        return value or 0
    if isinstance(value, bytes):
        value = ctypes.create_string_buffer(value)  # A copy, as bytes must never change.
    pointers = ctypes._Pointer, ctypes._CFuncPtr, ctypes.c_void_p, ctypes.c_char_p  # type: ignore[attr-defined]
    if not isinstance(value, (*pointers, type(ctypes.byref(ctypes.c_int())))):
        value = (ctypes.c_char * 0).from_buffer(value)
    alive.append(value)
    return ctypes.cast(value, ctypes.c_void_p).value or 0
