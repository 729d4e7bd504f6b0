"""Hides the differences that two correct servers may have, and no others."""

import itertools
import time
from typing import Any

from wire import Err, Event, EventType, Op, Result, Stat, name_of

from .program import Arrival, Arrivals, Send, Step, show
from .setup import SESSIONS


class Normaliser:
    """Turns what one side sent into lines that two correct servers agree on."""

    def __init__(self) -> None:
        self._started_ms = time.time() * 1000
        self._sessions: dict[int, str] = {}
        self._zxids: dict[int, str] = {}
        self._times: dict[int, int] = {}

    def lines(self, step: Step, arrivals: Arrivals) -> list[str]:
        closing = isinstance(step, Send) and step.requests[-1].op is Op.CLOSE_SESSION
        lines = []
        for index in SESSIONS:
            for are_events, group in itertools.groupby(
                arrivals.get(index, ()), key=lambda arrival: isinstance(arrival, Event)
            ):
                texts = [f"s{index} <- {self._arrival(arrival)}" for arrival in group]
                lines += sorted(texts) if closing and are_events else texts
        return lines

    def session(self, session_id: int) -> str:
        return self._sessions.setdefault(session_id, f"session{len(self._sessions) + 1}")

    def _arrival(self, arrival: Arrival) -> str:
        if isinstance(arrival, str):
            return arrival
        header = f"{name_of(Err, arrival.err)} zxid={self._zxid(arrival.zxid)}"
        if isinstance(arrival, Event):
            kind = name_of(EventType, arrival.type)
            return f"event {kind} {arrival.path!r} state={arrival.state} {header}"
        return f"{arrival.request.op.name} {header}{self._body(arrival.body)}"

    def _body(self, body: dict[str, Any]) -> str:
        return "".join(f" {name}={self._field(name, value)}" for name, value in body.items())

    def _field(self, name: str, value: Any) -> str:
        if isinstance(value, Stat):
            return self._stat(value)
        if isinstance(value, Result):
            return f"{value.op.name} {name_of(Err, value.err)}{self._body(value.body)}"
        if not isinstance(value, list):
            return show(value)
        if name == "results":
            return f"[{'; '.join(self._field(name, result) for result in value)}]"
        if name == "acl":
            runs = itertools.groupby(value, key=lambda acl: acl.scheme == "digest" and acl.perms)
            return show([a for key, run in runs for a in (sorted(run, key=str) if key else run)])
        return show(sorted(value, key=str))

    def _stat(self, stat: Stat) -> str:
        fields: dict[str, object] = stat._asdict()
        fields.update(
            czxid=self._zxid(stat.czxid),
            mzxid=self._zxid(stat.mzxid),
            pzxid=self._zxid(stat.pzxid),
            ctime=self._time(stat.ctime, stat.czxid),
            mtime=self._time(stat.mtime, stat.mzxid),
            ephemeral_owner=self._sessions.get(stat.ephemeral_owner, stat.ephemeral_owner),
        )
        return f"({' '.join(f'{name}={value}' for name, value in fields.items())})"

    def _zxid(self, zxid: int) -> str:
        """z1, z2, ... by first sight; a new one below a known one also names its successor."""
        if zxid <= 0:
            return str(zxid)
        if zxid in self._zxids:
            return self._zxids[zxid]
        successor = min((known for known in self._zxids if known > zxid), default=None)
        name = self._zxids[zxid] = f"z{len(self._zxids) + 1}"
        return f"{name}<{self._zxids[successor]}" if successor else name

    def _time(self, milliseconds: int, zxid: int) -> str:
        if not self._started_ms - 2000 <= milliseconds <= time.time() * 1000 + 2000:
            return str(milliseconds)
        steady = self._times.setdefault(zxid, milliseconds) == milliseconds
        return "recent" if steady else "another-time-for-this-zxid"
