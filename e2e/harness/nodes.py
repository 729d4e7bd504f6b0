"""Makes, changes and removes nodes through the raw client, singly and in bulk."""

from collections.abc import Iterable

from wire import OPEN_ACL, Connection, Encoded, Err, Mode, Op, Reply, Request, name_of

from .ensemble import Member

# The raw client sends no pings, so its sessions must outlast any silence in a check.
SESSION_MS = 3_600_000
LONG_SESSIONS = {"maxSessionTimeout": str(SESSION_MS)}
CHILDREN = 1000
CHILD_DATA_BYTES = 100


def connect(member: Member) -> Connection:
    return Connection(member.address, SESSION_MS, patience=60)


def create(path: str, data: bytes = b"") -> Request:
    return Request(Op.CREATE, path, data, OPEN_ACL, Mode.PERSISTENT)


def set_data(path: str, data: bytes) -> Request:
    return Request(Op.SET_DATA, path, data, -1)


def get_data(path: str) -> Request:
    return Request(Op.GET_DATA, path, False)


def delete(path: str) -> Request:
    return Request(Op.DELETE, path, -1)


def watch_for(path: str) -> Request:
    return Request(Op.EXISTS, path, True)


def succeeded(reply: Reply) -> bool:
    """A multi that fails has no error in its header, but every result's opcode is ERROR."""
    failed_multi = reply.body.get("trailing", b"").startswith(Op.ERROR.to_bytes(4, signed=True))
    return reply.err == Err.OK and not failed_multi


def perform(client: Connection, requests: Iterable[Request], in_flight: int = 8) -> None:
    """Pipeline requests that must all succeed."""
    for reply in client.stream(requests, in_flight):
        assert succeeded(reply), f"{reply.request!r:.80} failed: {name_of(Err, reply.err)}"


def parent_path(family: int) -> str:
    return f"/family-{family:07}"


def child_paths(family: int) -> list[str]:
    return [f"{parent_path(family)}/child-{child:04}" for child in range(CHILDREN)]


def create_family(family: int) -> Request:
    """One multi for a parent and its CHILDREN."""
    return _renamed(_CREATE_FAMILY, family)


def delete_family(family: int) -> Request:
    return _renamed(_DELETE_FAMILY, family)


def _renamed(multi: bytes, family: int) -> Request:
    """All parents' paths have one length, so a multi is encoded once and then only patched."""
    return Encoded(Op.MULTI, multi.replace(parent_path(0).encode(), parent_path(family).encode()))


_CREATES = [create(path, bytes(CHILD_DATA_BYTES)) for path in child_paths(0)]
_CREATE_FAMILY = Request(Op.MULTI, [create(parent_path(0)), *_CREATES]).encode()
_DELETE_FAMILY = Request(Op.MULTI, list(map(delete, [*child_paths(0), parent_path(0)]))).encode()
