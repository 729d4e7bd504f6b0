"""What a client sends and receives."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .codes import Op
from .jute import encode
from .records import LAYOUTS, fields


class Request:
    """An opcode and its arguments, in the order of LAYOUTS."""

    def __init__(self, op: Op, *values: Any) -> None:
        self.op = op
        names = [name for name, _ in fields(LAYOUTS[op][0])]
        self.args: dict[str, Any] = dict(zip(names, values, strict=True))

    @property
    def reply_layout(self) -> str:
        return LAYOUTS[self.op][1]

    def replace(self, **changes: Any) -> Request:
        return Request(self.op, *{**self.args, **changes}.values())

    def encode(self) -> bytes:
        layout = fields(LAYOUTS[self.op][0])
        return b"".join(encode(kind, self.args[name]) for name, kind in layout)

    def __repr__(self) -> str:
        return f"{self.op.name}({', '.join(map(repr, self.args.values()))})"


class Encoded(Request):
    """A request given as bytes, for bulk. The body of its reply is left undecoded in "trailing"."""

    reply_layout = ""

    def __init__(self, op: Op, body: bytes) -> None:
        self.op = op
        self.args = {}
        self._body = body

    def encode(self) -> bytes:
        return self._body


@dataclass
class Reply:
    """`body` has the fields of LAYOUTS, and "trailing" if any bytes followed them."""

    request: Request
    xid: int
    zxid: int
    err: int
    body: dict[str, Any]


@dataclass
class Event:
    zxid: int
    err: int
    type: int
    state: int
    path: str | None


Message = Reply | Event
