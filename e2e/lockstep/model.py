"""What the generator knows of the tree, so that most requests hit something."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from wire import Err, Mode, Op, Reply, Request

from .program import Arrivals, Step
from .setup import ROOT, SESSIONS

CREATES = (Op.CREATE, Op.CREATE2, Op.CREATE_CONTAINER, Op.CREATE_TTL)


@dataclass
class Known:
    """What the reference has said about one node."""

    version: int = 0
    aversion: int = 0
    owner: int | None = None


@dataclass
class Watching:
    """The paths that one session has asked to watch, by setWatches list."""

    lists: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    lost: bool = False


class Model:
    def __init__(self) -> None:
        self.nodes = {ROOT: Known()}
        self.watching = [Watching() for _ in SESSIONS]

    def learn(self, step: Step, arrivals: Arrivals) -> None:
        for reply in arrivals.get(step.session, ()):
            if isinstance(reply, Reply) and reply.err == Err.OK:
                self._learn(step.session, reply.request, reply.body)

    def _learn(self, session: int, request: Request, body: dict[str, Any]) -> None:
        path = request.args.get("path", "")
        if request.op is Op.MULTI:
            for part, result in zip(request.args["requests"], body["results"], strict=True):
                if result.op is not Op.ERROR:
                    self._learn(session, part, result.body)
        elif request.op in CREATES and path.startswith(ROOT):
            ephemeral = request.args["flags"] in (Mode.EPHEMERAL, Mode.EPHEMERAL_SEQUENTIAL)
            self.nodes[body["path"]] = Known(owner=session if ephemeral else None)
        elif request.op is Op.DELETE:
            self.nodes.pop(path, None)
        elif request.op is Op.CLOSE_SESSION:
            self.nodes = {p: node for p, node in self.nodes.items() if node.owner != session}
        elif "stat" in body and path in self.nodes:
            self.nodes[path].version = body["stat"].version
            self.nodes[path].aversion = body["stat"].aversion
