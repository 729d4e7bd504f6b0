"""Makes up programs."""

from collections.abc import Iterator

from wire import OPEN_ACL, Mode, Op, Request

from .model import Model, Watching
from .names import USERS
from .picker import Picker
from .program import BadResume, HangUp, Send, Step
from .requests import Requests
from .setup import BECOME_SUPERUSER, QUOTA_ROOT, ROOT, SESSIONS


class Generator:
    """Makes up each step after `model` has learnt from the reference's replies to the last."""

    def __init__(self, seed: int) -> None:
        self.model = Model()
        self.pick = Picker(seed, self.model)
        self.session = 0
        acl_rate = self.pick.one_of((0.03, 0.15, 0.4))
        watch_rate = self.pick.one_of((0.3, 0.7))
        self.quota_path = self.pick.one_of((None, None, None, ROOT, f"{ROOT}/a"))
        self._requests_by_session = [
            Requests(self.pick, self.model, session, acl_rate, watch_rate, self.quota_path)
            for session in SESSIONS
        ]

    def program(self, steps: int) -> Iterator[Step]:
        quota_step = self.pick.random.randrange(steps // 4 + 1) if self.quota_path else None
        for number in range(steps):
            self.session = self.pick.one_of(SESSIONS)
            yield self._set_quota() if number == quota_step else self._step()
        yield Send(0, (BECOME_SUPERUSER,))
        for path in sorted(self.model.nodes):
            reads = (Request(op, path, False) for op in (Op.GET_DATA, Op.GET_CHILDREN2))
            yield Send(0, (*reads, Request(Op.GET_ACL, path)))

    @property
    def _requests(self) -> Requests:
        return self._requests_by_session[self.session]

    def _step(self) -> Step:
        watching = self.model.watching[self.session]
        if watching.lost:
            if self.pick.chance(0.6):  # stay away while the others change things
                self.session = (self.session + 1) % len(SESSIONS)
                return self._send(self._requests.write())
            watching.lost = False
            return self._send(self._requests.set_watches())
        # ZooKeeper checks quotas against committed writes only, so pipelining would race.
        pipelining = 0 if self.quota_path else 10
        return self.pick.weighted(
            (80, lambda: self._send(self._requests.any())),
            (pipelining, self._pipeline),
            (4, self._add_auth),
            (2.5, self._hang_up),
            (1.5, self._close_session),
        )

    def _send(self, *requests: Request) -> Step:
        return Send(self.session, requests)

    def _pipeline(self) -> Step:
        length, requests = self.pick.random.randint(2, 6), [self._requests.any()]
        # ZooKeeper may check a write against the old ACL while a setACL is in flight.
        while len(requests) < length and requests[-1].op is not Op.SET_ACL:
            requests.append(self._requests.any())
        return self._send(*requests)

    def _add_auth(self) -> Step:
        scheme = self.pick.random.choices(("digest", "ip", "nonesuch"), (10, 1, 1))[0]
        self.model.watching[self.session].lost = scheme == "nonesuch"
        return self._send(Request(Op.ADD_AUTH, 0, scheme, self.pick.one_of(USERS).encode()))

    def _hang_up(self) -> Step:
        self.model.watching[self.session].lost = True
        return BadResume(self.session) if self.pick.chance(0.2) else HangUp(self.session)

    def _close_session(self) -> Step:
        self.model.watching[self.session] = Watching()
        return self._send(Request(Op.CLOSE_SESSION))

    def _set_quota(self) -> Step:
        assert self.quota_path
        count, size = self.pick.random.randint(4, 20), self.pick.random.randint(20, 120)
        limits = self.pick.one_of(
            (
                f"count=-1,bytes=-1=;countHardLimit={count}",
                f"count=-1,bytes=-1=;byteHardLimit={size}",
                f"count=-1,bytes=-1=;byteHardLimit={size};countHardLimit={count}",
                f"count={count},bytes={size}",
            )
        )
        directory = f"/zookeeper/quota{self.quota_path}"
        nodes = {
            QUOTA_ROOT: b"",
            directory: b"",
            f"{directory}/zookeeper_limits": limits.encode(),
            f"{directory}/zookeeper_stats": b"count=0,bytes=0",
        }
        return self._send(
            *(Request(Op.CREATE, p, data, OPEN_ACL, Mode.PERSISTENT) for p, data in nodes.items())
        )
