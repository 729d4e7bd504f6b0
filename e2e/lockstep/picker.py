"""Picks the arguments of requests: mostly sensible, sometimes not."""

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

from wire import ALL, READ, Acl

from .model import Known, Model
from .names import BAD_IDS, BAD_PATHS, BARE, GOOD_IDS, NAMES, PIN
from .setup import ROOT

T = TypeVar("T")


class Picker:
    def __init__(self, seed: int, model: Model) -> None:
        self.random = random.Random(seed)
        self.model = model

    def one_of(self, options: Sequence[T]) -> T:
        return self.random.choice(options)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def weighted(self, *choices: tuple[float, Callable[[], T]]) -> T:
        weights, makers = zip(*choices, strict=True)
        made: T = self.random.choices(makers, weights)[0]()
        return made

    def existing(self) -> str:
        watched = [
            path
            for watching in self.model.watching
            for paths in watching.lists.values()
            for path in paths[-3:]
            if path in self.model.nodes
        ]
        return self.one_of(watched if watched and self.chance(0.4) else list(self.model.nodes))

    def parent(self) -> str:
        path = self.existing()
        unfit = path.count("/") > 3 or path.endswith((BARE, PIN))
        return ROOT if unfit or self.chance(0.25) else path

    def child(self) -> str:
        awaited = self.one_of(self.model.watching).lists["exist"][-3:]
        awaited = [path for path in awaited if path.rpartition("/")[2] in NAMES]
        if awaited and self.chance(0.2):
            return self.one_of(awaited)
        return f"{self.parent()}/{self.one_of(NAMES)}"

    def writable(self) -> str:
        return self.weighted(
            (84, self.existing),
            (6, self.child),
            (3, lambda: f"{self.child()}/a/b"),
            (7, lambda: self.one_of(BAD_PATHS)),
        )

    def readable(self) -> str:
        return self.one_of(("/", "/zookeeper")) if self.chance(0.03) else self.writable()

    def near(self, version: int) -> int:
        return self.random.choices((-1, version, version + 1, version - 1, -2), (8, 9, 1, 1, 1))[0]

    def version(self, path: str) -> int:
        return self.near(self.model.nodes.get(path, Known()).version)

    def data(self) -> bytes | None:
        return self.weighted(
            (15, lambda: None),
            (15, lambda: b""),
            (60, lambda: b"v%d" % self.random.randrange(1000)),
            (9, lambda: self.random.randbytes(self.random.randint(1, 12))),
            (1, lambda: self.random.randbytes(100_000)),
        )

    def acl(self) -> tuple[Acl, ...] | None:
        if self.chance(0.06):
            return self.one_of((None, (), (Acl(ALL, "auth", None),)))
        entries = []
        for _ in range(self.random.randint(1, 3)):
            scheme, identity = self.one_of(BAD_IDS if self.chance(0.05) else GOOD_IDS)
            perms = self.one_of((ALL, READ, self.random.randrange(ALL + 1)))
            entries.append(Acl(perms, scheme, identity))
        return tuple(entries + entries[:1] if self.chance(0.1) else entries)
