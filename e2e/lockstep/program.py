"""The steps that a program is made of."""

import hashlib
from dataclasses import dataclass
from typing import Any

from wire import Acl, Event, Mode, Reply, Request, WatchMode, WatchType

LAST_SEEN = "<last zxid seen before the reconnect>"


@dataclass(frozen=True)
class Send:
    """Pipeline the requests, first resuming the session or opening a new one if need be."""

    session: int
    requests: tuple[Request, ...]

    def __str__(self) -> str:
        return f"s{self.session} " + "\n     + ".join(map(show, self.requests))


@dataclass(frozen=True)
class HangUp:
    session: int

    def __str__(self) -> str:
        return f"s{self.session} hangs up"


@dataclass(frozen=True)
class BadResume:
    """Try to resume with a wrong password, or with the right one after closeSession."""

    session: int

    def __str__(self) -> str:
        return f"s{self.session} hangs up and tries a handshake that should be refused"


Step = Send | HangUp | BadResume
Arrival = Reply | Event | str
Arrivals = dict[int, list[Arrival]]  # by session, in order of arrival


def show(value: Any) -> str:
    """A short, exact rendering of a request or of a reply's field."""
    if isinstance(value, Request):
        return f"{value.op.name}({', '.join(map(show, value.args.values()))})"
    if isinstance(value, Acl):
        return f"{value.scheme}:{value.id}:{value.perms}"
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(show, value))}]"
    if isinstance(value, bytes) and len(value) > 80:
        return f"<{len(value)} bytes, sha1 {hashlib.sha1(value).hexdigest()[:10]}>"
    if isinstance(value, (Mode, WatchMode, WatchType)):
        return value.name
    return repr(value)
