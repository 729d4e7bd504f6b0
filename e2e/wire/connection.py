"""A socket, its handshake, and the matching of replies to requests."""

from __future__ import annotations

import socket
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from .codes import Err, Op
from .jute import Decoder, ProtocolError, encode
from .messages import Event, Message, Reply, Request

MAX_FRAME_BYTES = 64 << 20
EVENT_XID = -1
RESERVED_XIDS = {Op.PING: -2, Op.ADD_AUTH: -4, Op.SET_WATCHES: -8, Op.SET_WATCHES2: -8}


class SessionExpired(Exception):
    """The server answered a handshake with a timeout of zero."""


class Session(NamedTuple):
    id: int
    password: bytes
    timeout_ms: int


class Connection:
    """One connection with a new session, or with the one given as `resume`.

    A closed connection raises ConnectionError, and `patience` seconds of silence TimeoutError.
    """

    def __init__(
        self,
        address: str,
        timeout_ms: int = 30_000,
        *,
        resume: Session | None = None,
        last_zxid: int = 0,
        read_only: bool = False,
        patience: float = 10,
    ) -> None:
        host, port = address.rsplit(":", 1)
        self.patience = patience
        self.last_zxid = last_zxid
        self.events: list[Event] = []  # those that arrived during `call`, `call_all` and `stream`
        self._pending: list[tuple[int, Request]] = []
        self._last_xid = 0
        self._buffer = bytearray()
        self._socket = socket.create_connection((host, int(port)), timeout=patience)
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self.session, self.read_only = self._shake_hands(timeout_ms, resume, read_only)
        except BaseException:
            self.close()
            raise

    def send(self, *requests: Request) -> None:
        """Write the requests in one piece, without waiting for any reply."""
        frames = []
        for request in requests:
            self._last_xid += 1
            xid = RESERVED_XIDS.get(request.op, self._last_xid)
            self._pending.append((xid, request))
            frames.append(encode("buffer", struct.pack(">ii", xid, request.op) + request.encode()))
        self._socket.settimeout(self.patience)
        self._socket.sendall(b"".join(frames))

    def receive(self, patience: float | None = None) -> Message:
        """The next reply or event. It is safe to call again after a TimeoutError."""
        decoder = Decoder(self._read_frame(patience or self.patience))
        xid, zxid, err = decoder.read("int"), decoder.read("long"), decoder.read("int")
        if xid == EVENT_XID:
            return Event(zxid, err, **decoder.record("type:int state:int path:string"))
        request = self._claim(xid)
        body = decoder.record(request.reply_layout) if err == Err.OK else {}
        if trailing := decoder.rest():
            body["trailing"] = trailing
        self.last_zxid = max(self.last_zxid, zxid)
        return Reply(request, xid, zxid, err, body)

    def drain(self) -> Iterator[Message]:
        """Everything that arrives until no request is left unanswered."""
        while self._pending:
            yield self.receive()

    def exchange(self, requests: Iterable[Request]) -> list[Message]:
        self.send(*requests)
        return list(self.drain())

    def call_all(self, requests: Iterable[Request]) -> list[Reply]:
        self.send(*requests)
        return list(self._replies_until(0))

    def stream(self, requests: Iterable[Request], in_flight: int) -> Iterator[Reply]:
        """Send each request as soon as fewer than `in_flight` are unanswered."""
        for request in requests:
            self.send(request)
            yield from self._replies_until(in_flight - 1)
        yield from self._replies_until(0)

    def call(self, request: Request) -> Reply:
        return self.call_all([request])[-1]

    def close(self) -> None:
        """Hang up. The session lives on until it expires or is sent CLOSE_SESSION."""
        self._socket.close()

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _replies_until(self, unanswered: int) -> Iterator[Reply]:
        while len(self._pending) > unanswered:
            message = self.receive()
            if isinstance(message, Event):
                self.events.append(message)
            else:
                yield message

    def _shake_hands(
        self, timeout_ms: int, resume: Session | None, read_only: bool
    ) -> tuple[Session, bool]:
        session_id, password = (resume.id, resume.password) if resume else (0, bytes(16))
        hello = struct.pack(">iqiq", 0, self.last_zxid, timeout_ms, session_id)
        hello += encode("buffer", password) + encode("bool", read_only)
        self._socket.sendall(encode("buffer", hello))
        decoder = Decoder(self._read_frame(self.patience))
        answer = decoder.record("version:int timeout:int id:long password:buffer")
        if answer["timeout"] <= 0:
            raise SessionExpired(f"session {session_id:#x}")
        if answer["version"] != 0 or not answer["password"]:
            raise ProtocolError("a handshake with an unknown version or without a password")
        return Session(answer["id"], answer["password"], answer["timeout"]), decoder.read("bool")

    def _claim(self, xid: int) -> Request:
        """Ordinary replies come in the order of their requests; reserved xids may overtake."""
        for index, (pending_xid, request) in enumerate(self._pending):
            if pending_xid == xid:
                del self._pending[index]
                return request
            if xid > 0 and pending_xid > 0:
                break
        raise ProtocolError(f"a reply with xid {xid} is out of turn")

    def _read_frame(self, patience: float) -> bytes:
        self._fill(4, patience)
        length = int.from_bytes(self._buffer[:4], "big", signed=True)
        if not 0 <= length <= MAX_FRAME_BYTES:
            raise ProtocolError(f"a frame of {length} bytes")
        self._fill(4 + length, patience)
        frame = bytes(self._buffer[4 : 4 + length])
        del self._buffer[: 4 + length]
        return frame

    def _fill(self, count: int, patience: float) -> None:
        while len(self._buffer) < count:
            self._socket.settimeout(patience)
            chunk = self._socket.recv(1 << 16)
            if not chunk:
                raise ConnectionError("the server closed the connection")
            self._buffer += chunk
