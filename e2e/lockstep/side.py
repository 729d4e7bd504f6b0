"""Runs a program on one ensemble."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from wire import (
    OPEN_ACL,
    Connection,
    Err,
    Mode,
    Op,
    ProtocolError,
    Request,
    Session,
    SessionExpired,
    name_of,
)

from .normaliser import Normaliser
from .program import LAST_SEEN, Arrival, Arrivals, BadResume, Send, Step
from .setup import ASKED_TIMEOUTS_MS, BECOME_SUPERUSER, QUOTA_ROOT, ROOT, SESSIONS

PATIENCE_SECONDS = 15


@dataclass
class Client:
    connection: Connection | None = None
    session: Session | None = None
    closed_session: Session | None = None
    last_zxid: int = 0  # as of the latest hang-up
    connects: int = 0

    def hang_up(self) -> None:
        if self.connection:
            self.last_zxid = self.connection.last_zxid
            self.connection.close()
            self.connection = None


class Side:
    """One run of one program on one ensemble, from an empty ROOT and back to nothing."""

    def __init__(self, addresses: Sequence[str]) -> None:
        self.addresses = addresses
        self.clients = [Client() for _ in SESSIONS]
        self.newest_zxid = 0
        self.normaliser = Normaliser()

    def set_up(self) -> None:
        with self._superuser() as connection:
            self._require(connection, Request(Op.CREATE, ROOT, b"", OPEN_ACL, Mode.PERSISTENT))

    def tear_down(self) -> None:
        for index, client in enumerate(self.clients):
            if client.session:
                self.run(Send(index, (Request(Op.CLOSE_SESSION),)))
        with self._superuser() as connection:
            paths = [*self._walk(connection, QUOTA_ROOT), *self._walk(connection, ROOT)]
            # One transaction, so that no container is ever empty and queued for reaping.
            deletes = [Request(Op.DELETE, path, -1) for path in paths]
            self._require(connection, Request(Op.MULTI, deletes))

    def abandon(self) -> None:
        for client in self.clients:
            client.hang_up()

    def run(self, step: Step) -> Arrivals:
        arrivals: Arrivals = defaultdict(list)
        if isinstance(step, Send):
            if not self.clients[step.session].connection:
                arrivals[step.session].append(self._connect(step.session))
                self._settle(arrivals)
            self._send(step, arrivals)
        else:
            self.clients[step.session].hang_up()
            if isinstance(step, BadResume):
                arrivals[step.session].append(self._bad_resume(step.session))
        return arrivals

    def _send(self, step: Send, arrivals: Arrivals) -> None:
        client = self.clients[step.session]
        assert client.connection
        messages = client.connection.exchange(
            request.replace(relative_zxid=client.last_zxid)
            if request.args.get("relative_zxid") == LAST_SEEN
            else request
            for request in step.requests
        )
        arrivals[step.session] += messages
        self.newest_zxid = max(self.newest_zxid, client.connection.last_zxid)
        closing = step.requests[-1].op is Op.CLOSE_SESSION
        if closing or messages[-1].err == Err.AUTH_FAILED:
            arrivals[step.session] += self._until_closed(client.connection)
            client.hang_up()
        if closing:
            client.session, client.closed_session = None, client.session
        self._settle(arrivals)

    def _connect(self, index: int) -> str:
        client = self.clients[index]
        address = self.addresses[(index + client.connects) % len(self.addresses)]
        client.connects += 1
        client.connection = self._dial(address, ASKED_TIMEOUTS_MS[index], client.session)
        previous, session = client.session, client.connection.session
        client.session = session
        return (
            f"{'resumed' if previous else 'opened'} {self.normaliser.session(session.id)}"
            f" timeout={session.timeout_ms} password_bytes={len(session.password)}"
            f" read_only={client.connection.read_only}"
            + (" with another password" if previous and previous != session else "")
        )

    def _bad_resume(self, index: int) -> str:
        client = self.clients[index]
        session = client.closed_session or Session(1, bytes(16), 0)
        if client.session:
            session = client.session._replace(password=bytes(range(16)))
        try:
            self._dial(self.addresses[index % len(self.addresses)], 1, session).close()
        except SessionExpired:
            return "told that the session has expired"
        return "let in"

    def _dial(self, address: str, timeout_ms: int, resume: Session | None) -> Connection:
        """A member that lags behind `newest_zxid` hangs up, so try until it has caught up."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                return Connection(
                    address,
                    timeout_ms,
                    resume=resume,
                    last_zxid=self.newest_zxid,
                    patience=PATIENCE_SECONDS,
                )
            except ConnectionError as error:
                if isinstance(error, ConnectionRefusedError) or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _settle(self, arrivals: Arrivals) -> None:
        """Sync until all sessions have seen the newest zxid, and collect their events."""
        connected = {i: c.connection for i, c in enumerate(self.clients) if c.connection}
        behind = connected
        deadline = time.monotonic() + PATIENCE_SECONDS
        while behind:
            if time.monotonic() > deadline:
                raise TimeoutError("a session syncs but does not reach the newest zxid")
            for connection in behind.values():
                connection.send(Request(Op.SYNC, "/"))
            for index, connection in behind.items():
                *events, reply = connection.drain()
                arrivals[index] += events + ([reply] if reply.err else [])
                self.newest_zxid = max(self.newest_zxid, connection.last_zxid)
            behind = {i: c for i, c in connected.items() if c.last_zxid < self.newest_zxid}

    @staticmethod
    def _until_closed(connection: Connection) -> Iterator[Arrival]:
        try:
            for _ in range(100):
                yield connection.receive()
        except ConnectionError:
            yield "closed by the server"
        except TimeoutError:
            yield "left open by the server"

    @contextlib.contextmanager
    def _superuser(self) -> Iterator[Connection]:
        with self._dial(self.addresses[0], 1, None) as connection:
            self._require(connection, BECOME_SUPERUSER)
            yield connection
            self._require(connection, Request(Op.CLOSE_SESSION))
            self.newest_zxid = connection.last_zxid

    def _walk(self, connection: Connection, path: str) -> Iterator[str]:
        reply = connection.call(Request(Op.GET_CHILDREN, path, False))
        if reply.err != Err.NO_NODE:
            for child in reply.body.get("children") or ():
                yield from self._walk(connection, f"{path}/{child}")
            yield path

    @staticmethod
    def _require(connection: Connection, request: Request) -> None:
        reply = connection.call(request)
        for answer in (reply, *reply.body.get("results", ())):
            if answer.err:
                raise ProtocolError(f"{request.op.name} gave {name_of(Err, answer.err)}")
