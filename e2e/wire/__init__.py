"""A raw ZooKeeper wire client: it validates nothing, retries nothing and sends no pings.

    with Connection("127.0.0.1:2181") as connection:
        connection.call(Request(Op.CREATE, "/a", b"x", OPEN_ACL, Mode.PERSISTENT))
        reply = connection.call(Request(Op.GET_DATA, "/a", True))
        print(reply.err, reply.body["data"], reply.body["stat"].version)

LAYOUTS lists each request's arguments and each reply's fields. None stands for a null string,
buffer or list. `Connection.exchange` pipelines, and keeps replies and events in arrival order.
"""

from .codes import Err, EventType, Mode, Op, WatchMode, WatchType, name_of
from .connection import Connection, Session, SessionExpired
from .jute import ProtocolError
from .messages import Encoded, Event, Message, Reply, Request
from .records import ADMIN, ALL, CREATE, DELETE, OPEN_ACL, READ, WRITE, Acl, Result, Stat

__all__ = [
    "ADMIN",
    "ALL",
    "CREATE",
    "DELETE",
    "OPEN_ACL",
    "READ",
    "WRITE",
    "Acl",
    "Connection",
    "Encoded",
    "Err",
    "Event",
    "EventType",
    "Message",
    "Mode",
    "Op",
    "ProtocolError",
    "Reply",
    "Request",
    "Result",
    "Session",
    "SessionExpired",
    "Stat",
    "WatchMode",
    "WatchType",
    "name_of",
]
