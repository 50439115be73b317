"""The envelope: the msgpack record in which IR travels. docs/formats.md gives its fields."""

import hashlib
from dataclasses import dataclass
from typing import Any

from graphpm.errors import Error
from graphpm.llvm.source import MAX_BITCODE
from graphpm.serialization.packing import decode, encode
from graphpm.serialization.versions import ENVELOPE

_NAME = "the IR from another task"


@dataclass(frozen=True)
class Envelope:
    name: str
    triple: str
    defined: tuple[str, ...]
    undefined: tuple[str, ...]
    bitcode: bytes

    @property
    def nbytes(self) -> int:
        return len(self.bitcode)

    def __reduce__(self) -> tuple[Any, ...]:
        """Threads share it as it is. It is packed only to leave a process."""
        return Envelope.unpack, (self.pack(),)

    def pack(self) -> bytes:
        if len(self.bitcode) > MAX_BITCODE:
            raise Error(
                f"{self.name}: {len(self.bitcode):,} bytes of bitcode, "
                f"and an envelope holds at most {MAX_BITCODE:,}"
            )
        record = {
            **ENVELOPE.header,
            "name": self.name,
            "triple": self.triple,
            "symbols": {"defined": self.defined, "undefined": self.undefined},
            "digest": hashlib.sha256(self.bitcode).digest(),
            "bitcode": self.bitcode,
        }
        return encode(record)

    @classmethod
    def unpack(cls, data: bytes) -> "Envelope":
        try:
            record = decode(data, tuples=True)
            ENVELOPE.check(record, _NAME)
            if hashlib.sha256(record["bitcode"]).digest() != record["digest"]:
                raise Error(f"{record['name']}: the envelope's bitcode does not match its digest")
            name, triple = record["name"], record["triple"]
            defined, undefined = record["symbols"]["defined"], record["symbols"]["undefined"]
            texts = (name, triple, *defined, *undefined)
            if {type(defined), type(undefined)} != {tuple} or set(map(type, texts)) != {str}:
                raise TypeError("a name is not text")
            return cls(name, triple, defined, undefined, record["bitcode"])
        except (ValueError, KeyError, TypeError):
            raise ENVELOPE.damaged(_NAME) from None
