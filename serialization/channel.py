"""Messages between two processes: msgpack maps over a socket, each after its length."""

import socket
import struct
from typing import Any

from graphpm.serialization.packing import decode, in_pieces

_LENGTH = struct.Struct("=Q")


class Channel:
    """Both directions raise `ConnectionError` once the other process has ended."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection

    def send(self, **fields: object) -> None:
        pieces = in_pieces(fields)
        for piece in _LENGTH.pack(sum(map(len, pieces))), *pieces:
            self.connection.sendall(piece)

    def receive(self) -> Any:
        (length,) = _LENGTH.unpack(self._read(_LENGTH.size))
        return decode(self._read(length))

    def _read(self, length: int) -> bytearray:
        data = bytearray(length)
        rest = memoryview(data)
        while rest:
            if not (count := self.connection.recv_into(rest)):
                raise ConnectionError
            rest = rest[count:]
        return data
