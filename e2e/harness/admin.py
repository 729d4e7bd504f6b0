"""What a member of Paddock says of itself over HTTP."""

import json
import urllib.request
from typing import Any

from .ensemble import HOST, Ensemble, Member
from .expectations import expect, wait_for

ADMIN_ON = {"admin.enableServer": "true"}


def status(member: Member) -> dict[str, Any]:
    return dict(json.loads(_get(member, "/v1/status")))


def metric(member: Member, series: str) -> float:
    """`series` is a name with its labels, as /metrics spells them."""
    for line in _get(member, "/metrics").splitlines():
        name, _, value = line.rpartition(" ")
        if name == series:
            return float(value)
    raise AssertionError(f"member {member.id} has no metric {series}")


def wait_until_agreed(ensemble: Ensemble, seconds: float = 60) -> None:
    """Wait until all members are ready at one zxid, where they must have one digest."""

    def level() -> list[dict[str, Any]]:
        views = [status(member) for member in ensemble.members]
        assert all(view["ready"] for view in views), [view["reason"] for view in views]
        assert len({view["zxid"] for view in views}) == 1, [view["zxid"] for view in views]
        return views

    digests = [view["digest"] for view in wait_for("the members to draw level", level, seconds)]
    expect(digests, digests[:1] * len(digests))


def _get(member: Member, path: str) -> str:
    with urllib.request.urlopen(f"http://{HOST}:{member.admin_port}{path}", timeout=30) as reply:
        return str(reply.read().decode())
