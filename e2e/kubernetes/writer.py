"""One client of the load. It has a process to itself, so that its waits are the ensemble's."""

import time
from dataclasses import dataclass, field
from multiprocessing.connection import Connection as Pipe
from typing import NamedTuple

from kube import wait_until
from members import Member

from wire import OPEN_ACL, Connection, Err, Mode, Op, Request, Session, SessionExpired, name_of

WRITES, OWNERS = "/writes", "/owners"
WRITE_INTERVAL_SECONDS = 0.01
SESSION_MILLISECONDS = 15_000
# For a dial or a reply. It is well over any bound on waits, so a black hole shows in full.
PATIENCE_SECONDS = 2


class Drop(NamedTuple):
    connected_at: float
    at: float


@dataclass
class History:
    """Times are Unix seconds, so that they can be found in the logs."""

    session: Session
    began_at: float
    ended_at: float = 0
    acknowledged: dict[str, float] = field(default_factory=dict)
    epochs: set[int] = field(default_factory=set)
    drops: list[Drop] = field(default_factory=list)
    expired: bool = False
    notes: list[tuple[float, str]] = field(default_factory=list)

    def note(self, text: str) -> None:
        if not self.notes or self.notes[-1][1] != text:
            self.notes.append((time.time(), text))


class Writer:
    """Holds an ephemeral, and creates one node after another under its own parent."""

    def __init__(self, name: str, service: str, home: Member) -> None:
        self.name = name
        self.service = service
        self.connection = wait_until(lambda: self._land_on(home), f"the Service to pick {home.pod}")
        self.connected_at: float | None = time.time()
        for path, mode in (WRITES, Mode.PERSISTENT), (OWNERS, Mode.EPHEMERAL):
            reply = self.connection.call(Request(Op.CREATE, f"{path}/{name}", b"", OPEN_ACL, mode))
            assert reply.err == Err.OK, reply
        self.history = History(self.connection.session, time.time())

    def write(self, node: str) -> None:
        """Redials first if it must. A write that fails is in doubt, and is not made again."""
        try:
            if self.connected_at is None:
                self._redial()
            path = f"{WRITES}/{self.name}/{node}"
            reply = self.connection.call(Request(Op.CREATE, path, b"", OPEN_ACL, Mode.PERSISTENT))
        except SessionExpired:
            self.history.expired = True
            self.history.note("its session has expired")
        except OSError as error:
            self.history.note(f"{'was dropped' if self.connected_at else 'cannot dial'}: {error}")
            if self.connected_at:
                self.history.drops.append(Drop(self.connected_at, time.time()))
                self.connection.close()
                self.connected_at = None
        else:
            if reply.err == Err.OK:
                self.history.acknowledged[node] = time.time()
                self.history.epochs.add(reply.zxid >> 32)
            else:
                self.history.note(f"was refused a write: {name_of(Err, reply.err)}")

    def _redial(self) -> None:
        self.connection = self._dial(self.connection.session, self.connection.last_zxid)
        self.connected_at = time.time()
        self.history.note("resumed its session")

    def _dial(self, session: Session | None = None, last_zxid: int = 0) -> Connection:
        return Connection(
            self.service,
            SESSION_MILLISECONDS,
            resume=session,
            last_zxid=last_zxid,
            patience=PATIENCE_SECONDS,
        )

    def _land_on(self, home: Member) -> Connection | None:
        connection = self._dial()
        if connection.session.id in home.sessions():
            return connection
        with connection:
            connection.call(Request(Op.CLOSE_SESSION))
        return None


def write_until_told(pipe: Pipe, name: str, service: str, home: Member) -> None:
    """Sends its session, writes until anything comes through the pipe, and sends its history."""
    writer = Writer(name, service, home)
    pipe.send(writer.history.session)
    count, due = 0, time.monotonic()
    while not writer.history.expired and not pipe.poll(max(0, due - time.monotonic())):
        count, due = count + 1, time.monotonic() + WRITE_INTERVAL_SECONDS
        writer.write(str(count))
    writer.history.ended_at = time.time()
    pipe.recv()
    pipe.send(writer.history)
