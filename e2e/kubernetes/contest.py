"""Clients that take kazoo's fair lock in turn, and a referee outside ZooKeeper's protocol."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from kazoo.client import KazooClient, KazooState  # type: ignore[import-not-found]
from kazoo.recipe.lock import Lock  # type: ignore[import-not-found]
from kazoo.retry import KazooRetry  # type: ignore[import-not-found]
from kube import wait_until

HOLD_SECONDS = 0.02


class Contest:
    def __init__(self, clients: Sequence[KazooClient]) -> None:
        self.clients = clients
        self.turns = [0] * len(clients)
        self.disconnects = 0
        self.fouls: set[str] = set()
        self._holders = 0
        self._last_ticket = -1
        self._referee = threading.Lock()
        self._over = threading.Event()

    @contextmanager
    def running(self, lock_paths: Sequence[str]) -> Iterator[None]:
        """Each client contends for its path until the block ends."""
        self.clients[0].create("/count", b"0")
        for client in self.clients:
            client.add_listener(self._note_state)
        with ThreadPoolExecutor(len(self.clients)) as pool:
            contenders = [pool.submit(self._contend, *pair) for pair in enumerate(lock_paths)]
            try:
                yield
            finally:
                self._over.set()
                for contender in contenders:
                    contender.result()
        for client in self.clients:
            client.remove_listener(self._note_state)

        self.clients[0].sync("/count")
        if int(self.clients[0].get("/count")[0]) != sum(self.turns):
            self.fouls.add("lost update")

    def wait_for_turns(self, more: int) -> None:
        """Returns once every client has held the lock `more` times again."""
        goal = max(self.turns) + more
        wait_until(lambda: min(self.turns) >= goal, f"{more} more turns each")

    def _contend(self, index: int, path: str) -> None:
        client = self.clients[index]
        retry = KazooRetry(max_tries=-1, max_delay=0.5, deadline=30)
        lock = Lock(client, path)
        while not self._over.is_set():
            if not lock.acquire(timeout=30):
                raise RuntimeError(f"client {index} was refused the lock")
            with self._holding(ticket=int(lock.node[-10:])):
                # With no version to guard the write, only the lock keeps the count right.
                count = int(retry(client.get, "/count")[0])
                time.sleep(HOLD_SECONDS)
                retry(client.set, "/count", b"%d" % (count + 1))
                self.turns[index] += 1
            retry(lock.release)

    @contextmanager
    def _holding(self, ticket: int) -> Iterator[None]:
        with self._referee:
            self._holders += 1
            if self._holders > 1:
                self.fouls.add("two holders")
            if ticket <= self._last_ticket:
                self.fouls.add("out of turn")
            self._last_ticket = ticket
        yield
        with self._referee:
            self._holders -= 1

    def _note_state(self, state: str) -> None:
        with self._referee:
            if state == KazooState.LOST:
                self.fouls.add("lost session")
            elif state == KazooState.SUSPENDED:
                self.disconnects += 1
