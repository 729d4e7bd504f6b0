"""Makes up single requests."""

from dataclasses import dataclass

from wire import OPEN_ACL, Mode, Op, Request, WatchMode, WatchType

from .model import Known, Model
from .names import BAD_PATHS, BARE, BOX, PIN
from .picker import Picker
from .program import LAST_SEEN
from .setup import ROOT

MAX_TTL_MS = 2**40 - 1


@dataclass
class Requests:
    """The requests of one session. The rates give each seed a character of its own."""

    pick: Picker
    model: Model
    session: int
    acl_rate: float
    watch_rate: float
    quota_path: str | None

    def any(self) -> Request:
        return self.pick.weighted(
            (46, self.write),
            (28, self._read),
            (4, lambda: Request(Op.GET_ACL, self.pick.readable())),
            (3, self._multi_read),
            (4, self._add_watch),
            (6, self._check_or_remove_watch),
            (2, lambda: Request(Op.GET_ALL_CHILDREN_NUMBER, self.pick.readable())),
            (2, self._get_ephemerals),
            (1.5, lambda: Request(Op.SYNC, self.pick.readable())),
            (1.5, lambda: Request(Op.WHO_AM_I)),
            (0.5, lambda: Request(Op.PING)),
        )

    def write(self) -> Request:
        return self.pick.weighted(
            (36, self._create),
            (18, self._delete),
            (22, self._set_data),
            (4 + 20 * self.acl_rate, self._set_acl),
            (16, self._multi),
            (1, self._create_box),
        )

    def _create(self, in_multi: bool = False) -> Request:
        mode = self.pick.random.choices(list(Mode), (10, 4, 2, 2, 1, 1, 1))[0]
        op = self.pick.one_of((Op.CREATE, Op.CREATE2))
        path = self.pick.child() if self.pick.chance(0.93) else self.pick.writable()
        if mode in (Mode.PERSISTENT_SEQUENTIAL, Mode.EPHEMERAL_SEQUENTIAL, Mode.TTL_SEQUENTIAL):
            path = path if path in BAD_PATHS else self.pick.child()
            path = f"{self.pick.parent()}/" if self.pick.chance(0.1) else path
        if mode is Mode.CONTAINER:
            op, path = Op.CREATE_CONTAINER, f"{self.pick.parent()}/{BARE}"
        acl = self.pick.acl() if self.pick.chance(self.acl_rate) else OPEN_ACL
        if in_multi and acl is None:  # A 3.9.5 leader would reuse a zxid and stop answering.
            acl = ()
        arguments = (path, self.pick.data(), acl)
        if self.pick.chance(0.04):
            return Request(op, *arguments, self.pick.one_of((-1, 7, 99, Mode.TTL)))
        if mode in (Mode.TTL, Mode.TTL_SEQUENTIAL):
            ttl = self.pick.one_of((3_600_000,) * 5 + (MAX_TTL_MS, MAX_TTL_MS + 1, 0, -5))
            return Request(Op.CREATE_TTL, *arguments, mode, ttl)
        if self.pick.chance(0.01) and not in_multi:
            return Request(Op.CREATE_TTL, *arguments, mode, 3_600_000)
        return Request(op, *arguments, mode)

    def _create_box(self) -> Request:
        path = f"{self.pick.parent()}/{BOX}"
        box = Request(Op.CREATE_CONTAINER, path, self.pick.data(), OPEN_ACL, Mode.CONTAINER)
        pin = Request(Op.CREATE, f"{path}/{PIN}", b"", OPEN_ACL, Mode.PERSISTENT)
        return Request(Op.MULTI, (box, pin))

    def _delete(self) -> Request:
        path = self.pick.writable()
        if path == ROOT or path.endswith(PIN):
            path = self.pick.one_of(("/", "/zookeeper", "/zookeeper/quota", self.pick.child()))
        return Request(Op.DELETE, path, self.pick.version(path))

    def _set_data(self) -> Request:
        path = self.pick.writable()
        return Request(Op.SET_DATA, path, self.pick.data(), self.pick.version(path))

    def _set_acl(self) -> Request:
        path = self.pick.writable()
        acl = OPEN_ACL if path == ROOT or self.pick.chance(0.2) else self.pick.acl()
        aversion = self.model.nodes.get(path, Known()).aversion
        return Request(Op.SET_ACL, path, acl, self.pick.near(aversion))

    def _check(self) -> Request:
        path = self.pick.writable()
        return Request(Op.CHECK, path, self.pick.version(path))

    def _multi(self) -> Request:
        parts: list[Request] = []
        for _ in range(self.pick.one_of((0, 1, 1, 2, 2, 2, 3, 3, 5))):
            part = self.pick.weighted(
                (4, lambda: self._create(in_multi=True)),
                (2, self._delete),
                (3, self._set_data),
                (2, self._check),
            )
            parts.append(part)
            if part.args.get("flags") == Mode.PERSISTENT and self.pick.chance(0.4):
                parts.append(self._follow_up(part.args["path"]))
        return Request(Op.MULTI, tuple(parts))

    def _follow_up(self, path: str) -> Request:
        """A part of a multi that depends on the create before it."""
        return self.pick.weighted(
            (
                1,
                lambda: Request(
                    Op.CREATE, f"{path}/a", self.pick.data(), OPEN_ACL, Mode.PERSISTENT
                ),
            ),
            (1, lambda: Request(Op.SET_DATA, path, self.pick.data(), self.pick.near(0))),
            (1, lambda: Request(Op.CHECK, path, self.pick.near(0))),
            (1, lambda: Request(Op.DELETE, path, self.pick.near(0))),
        )

    def _read(self) -> Request:
        op = self.pick.one_of((Op.EXISTS, Op.GET_DATA, Op.GET_CHILDREN, Op.GET_CHILDREN2))
        path = (
            self.pick.child() if op is Op.EXISTS and self.pick.chance(0.4) else self.pick.readable()
        )
        name = "data" if path in self.model.nodes else "exist"
        name = name if op in (Op.EXISTS, Op.GET_DATA) else "child"
        if watch := self.pick.chance(self.watch_rate):
            self._remember_watch(name, path)
        return Request(op, path, watch)

    def _multi_read(self) -> Request:
        parts = [
            Request(self.pick.one_of((Op.GET_DATA, Op.GET_CHILDREN)), self.pick.readable(), False)
            for _ in range(self.pick.random.randint(0, 4))
        ]
        if self.quota_path:  # Read here, because ZooKeeper's getData cache misses its updates.
            usage = f"/zookeeper/quota{self.quota_path}/zookeeper_stats"
            parts.append(Request(Op.GET_DATA, usage, False))
        return Request(Op.MULTI_READ, tuple(parts))

    def _get_ephemerals(self) -> Request:
        prefixes = ("/", "", ROOT, f"{ROOT}/", f"{ROOT}/a", self.pick.existing())
        return Request(Op.GET_EPHEMERALS, self.pick.one_of(prefixes))

    # Watches

    def _remember_watch(self, name: str, path: str) -> None:
        self.model.watching[self.session].lists[name].append(path)

    def _watched(self) -> str:
        lists = self.model.watching[self.session].lists.values()
        recent = [path for paths in lists for path in paths[-2:]]
        return (
            self.pick.one_of(recent) if recent and self.pick.chance(0.85) else self.pick.readable()
        )

    def _add_watch(self) -> Request:
        path = self.pick.weighted(
            (3, self.pick.parent), (2, self.pick.readable), (2, self._watched)
        )
        mode = self.pick.one_of(list(WatchMode))
        if valid := self.pick.chance(0.97):
            self._remember_watch(mode.name.lower(), path)
        return Request(Op.ADD_WATCH, path, mode if valid else 2)

    def _check_or_remove_watch(self) -> Request:
        path, kind = self._watched(), self.pick.one_of(list(WatchType))
        op = Op.CHECK_WATCHES if self.pick.chance(0.5) else Op.REMOVE_WATCHES
        return Request(op, path, kind if self.pick.chance(0.97) else 9)

    def set_watches(self) -> Request:
        lists = self.model.watching[self.session].lists
        names = ("data", "exist", "child", "persistent", "recursive")
        paths = [tuple(dict.fromkeys(lists[name][-5:])) for name in names]
        since = LAST_SEEN if self.pick.chance(0.9) else 0
        if self.pick.chance(0.3):
            return Request(Op.SET_WATCHES, since, *paths[:3])
        return Request(Op.SET_WATCHES2, since, *paths)
