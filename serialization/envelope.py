"""The envelope: the msgpack record in which IR travels. docs/formats.md gives its fields."""

import hashlib
from dataclasses import dataclass

import msgpack

from graphpm.errors import Error

FORMAT = "graphpm.envelope"
VERSION = 1


@dataclass(frozen=True)
class Envelope:
    name: str
    triple: str
    defined: tuple[str, ...]
    undefined: tuple[str, ...]
    bitcode: bytes

    def pack(self) -> bytes:
        record = {
            "format": FORMAT,
            "version": VERSION,
            "name": self.name,
            "triple": self.triple,
            "symbols": {"defined": self.defined, "undefined": self.undefined},
            "digest": hashlib.sha256(self.bitcode).digest(),
            "bitcode": self.bitcode,
        }
        return msgpack.packb(record, unicode_errors="surrogateescape")

    @classmethod
    def unpack(cls, data: bytes) -> "Envelope":
        try:
            record = msgpack.unpackb(data, use_list=False, unicode_errors="surrogateescape")
            if record["format"] != FORMAT:
                raise Error("not a graphpm envelope")
            if record["version"] != VERSION:
                raise Error(
                    f"an envelope of version {record['version']}; this graphpm reads {VERSION}"
                )
            if hashlib.sha256(record["bitcode"]).digest() != record["digest"]:
                raise Error(f"{record['name']}: the envelope's bitcode does not match its digest")
            symbols = record["symbols"]
            return cls(
                record["name"],
                record["triple"],
                symbols["defined"],
                symbols["undefined"],
                record["bitcode"],
            )
        except (ValueError, KeyError, TypeError) as problem:
            raise Error(f"not a graphpm envelope, or a damaged one: {problem}") from None
