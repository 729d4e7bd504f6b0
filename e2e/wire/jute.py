"""Jute, ZooKeeper's encoding, by the kinds of field that LAYOUTS names."""

import struct
from collections.abc import Iterator
from typing import Any

from .codes import Op
from .records import LAYOUTS, Acl, Result, Stat, fields

_SCALARS = {"bool": struct.Struct(">?"), "int": struct.Struct(">i"), "long": struct.Struct(">q")}
_STAT = struct.Struct(">qqqqiiiqiiq")
_ELEMENTS = {"strings": "string", "acls": "acl", "identities": "identity"}


class ProtocolError(Exception):
    """The server sent bytes that no client could make sense of."""


def encode(kind: str, value: Any) -> bytes:
    if kind in _SCALARS:
        return _SCALARS[kind].pack(value)
    if value is None:
        return encode("int", -1)
    if kind == "string":
        return encode("buffer", value.encode(errors="surrogateescape"))
    if kind == "buffer":
        return encode("int", len(value)) + bytes(value)
    if kind == "acl":
        return b"".join(map(encode, ("int", "string", "string"), value))
    if kind == "multi":
        parts = (struct.pack(">i?i", part.op, False, -1) + part.encode() for part in value)
        return b"".join(parts) + struct.pack(">i?i", -1, True, -1)
    return encode("int", len(value)) + b"".join(encode(_ELEMENTS[kind], item) for item in value)


class Decoder:
    def __init__(self, frame: bytes) -> None:
        self._frame = frame
        self._offset = 0

    def rest(self) -> bytes:
        return self._take(len(self._frame) - self._offset)

    def record(self, layout: str) -> dict[str, Any]:
        return {name: self.read(kind) for name, kind in fields(layout)}

    def read(self, kind: str) -> Any:
        if kind in _SCALARS:
            return _SCALARS[kind].unpack(self._take(_SCALARS[kind].size))[0]
        if kind == "stat":
            return Stat(*_STAT.unpack(self._take(_STAT.size)))
        if kind == "acl":
            return Acl(self.read("int"), self.read("string"), self.read("string"))
        if kind == "identity":
            return self.read("string"), self.read("string")
        if kind == "multi":
            return list(self._results())
        length = self.read("int")
        if length == -1:
            return None
        if kind == "buffer":
            return self._take(length)
        if kind == "string":
            return self._take(length).decode(errors="surrogateescape")
        if length < 0:
            raise ProtocolError(f"a list of {length} items")
        return [self.read(_ELEMENTS[kind]) for _ in range(length)]

    def _results(self) -> Iterator[Result]:
        while True:
            op, done, err = self.read("int"), self.read("bool"), self.read("int")
            if done:
                return
            if op not in LAYOUTS:
                raise ProtocolError(f"opcode {op} in the reply to a multi")
            yield Result(Op(op), err, self.record(LAYOUTS[op][1]))

    def _take(self, count: int) -> bytes:
        if not 0 <= count <= len(self._frame) - self._offset:
            raise ProtocolError(f"no {count} bytes at offset {self._offset} of a frame")
        self._offset += count
        return self._frame[self._offset - count : self._offset]
