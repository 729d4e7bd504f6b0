"""Clients that write through the Service while something happens, and their referee."""

import multiprocessing
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple

from ensembles import Ensemble
from kube import Json, wait_until
from members import Member, identical
from writer import OWNERS, WRITES, Drop, History, write_until_told

from wire import Session

# Clients do not notice a change if none of them waits longer than this.
UNNOTICED_SECONDS = 0.5
FEWEST_WRITERS = 3
MOST_MEMBERS = 5
LOOK_INTERVAL_SECONDS = 0.25
# A member that closes its clients in order to stop is gone within this time.
EXIT_SECONDS = 2

LOST_WRITE, LOST_SESSION, LOST_EPHEMERAL = "lost write", "lost session", "lost ephemeral"
MEMBERS_DIFFER = "members differ"


class Sighting(NamedTuple):
    at: float
    pod: str
    status: Json
    sessions: set[int]


class Load:
    def __init__(self, zk: Ensemble) -> None:
        self.zk = zk
        self.sessions: list[Session] = []
        self.histories: list[History] = []
        self.sightings: list[Sighting] = []
        self.fouls: set[str] = set()
        self._lost_writes_at: list[float] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        """Every member starts with a client. At the end, any foul fails the test."""
        with self._refereed():
            yield
        assert not self.fouls, f"fouls: {sorted(self.fouls)}"
        assert "Liveness probe failed" not in self.zk.namespace.kubectl("events"), "a member hung"

    @contextmanager
    def running_through_a_recovery(self) -> Iterator[None]:
        """Every session must end, and what was written well before the block must be kept."""
        with self._refereed():
            replicated_at = time.time()
            time.sleep(1)
            yield
        assert self.fouls - {LOST_WRITE} == {LOST_SESSION, LOST_EPHEMERAL}, self.fouls
        assert all(history.expired for history in self.histories), "a session lives on"
        assert all(at > replicated_at for at in self._lost_writes_at), "an old write was lost"

    @property
    def longest_wait(self) -> float:
        """Of any one client, from one acknowledged write to the next."""
        return max(longest_gap([history])[0] for history in self.histories)

    @property
    def longest_outage(self) -> float:
        """The longest time in which no client at all had a write acknowledged."""
        return longest_gap(self.histories)[0]

    @property
    def leader_changes(self) -> int:
        """Each new leader raises the epoch of the zxids by one."""
        epochs = {epoch for history in self.histories for epoch in history.epochs}
        return max(epochs, default=0) - min(epochs, default=0)

    @property
    def drops(self) -> list[tuple[str | None, float]]:
        """The pod that each dropped connection was on, if it was seen there, and the time."""
        return [(self._pod_of(it, drop), drop.at) for it in self.histories for drop in it.drops]

    @property
    def stray_drops(self) -> list[tuple[str | None, float]]:
        """Those on a member that was not about to stop."""
        silences = [it for it in self.sightings if it.status is None]
        return [
            (pod, at)
            for pod, at in self.drops
            if not any(it.pod == pod and abs(it.at - at) < EXIT_SECONDS for it in silences)
        ]

    def figures(self) -> str:
        writes = sum(len(history.acknowledged) for history in self.histories)
        return (
            f"{writes} writes; longest wait {self.longest_wait * 1000:.0f} ms; "
            f"leader changes {self.leader_changes}; dropped connections {len(self.drops)}"
        )

    def timeline(self) -> str:
        lines = []
        for index, history in enumerate(self.histories):
            seconds, since = longest_gap([history])
            for at, note in [*history.notes, (since, f"began its longest wait, {seconds:.3f} s")]:
                lines.append((at, f"client {index} {note}"))
        lines += [(at, f"a connection to {pod} was dropped") for pod, at in self.drops]
        last: dict[str, str] = {}
        for at, pod, status, sessions in self.sightings:
            state = "silent"
            if status:
                clients = [n for n, session in enumerate(self.sessions) if session.id in sessions]
                state = f"{status['role']}, {status['reason'] or 'ready'}; clients {clients}"
            if last.get(pod, "silent") != state:
                lines.append((at, f"{pod} is {state}"))
            last[pod] = state
        return "\n".join(f"{clock(at)} {text}" for at, text in sorted(lines))

    @contextmanager
    def _refereed(self) -> Iterator[None]:
        with self._watching(), self._writing():
            time.sleep(1)
            yield
            time.sleep(1)
        self._judge()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        service, members = self.zk.address(), self.zk.members()
        with self.zk.client() as client:
            client.create(WRITES)
            client.create(OWNERS)
        # A fork would copy the watchers' threads in mid-step.
        processes = multiprocessing.get_context("spawn")
        with ExitStack() as stack:
            pipes = []
            for index in range(max(len(members), FEWEST_WRITERS)):
                ours, theirs = processes.Pipe()
                arguments = (theirs, str(index), service, members[index % len(members)])
                process = processes.Process(target=write_until_told, args=arguments)
                process.start()
                theirs.close()
                stack.callback(process.join)
                stack.callback(process.kill)
                pipes.append(ours)
            self.sessions = [pipe.recv() for pipe in pipes]
            try:
                yield
            finally:
                for pipe in pipes:
                    pipe.send("stop")
                self.histories = [pipe.recv() for pipe in pipes]

    @contextmanager
    def _watching(self) -> Iterator[None]:
        over = threading.Event()

        def watch(member: Member) -> None:
            while not over.wait(LOOK_INTERVAL_SECONDS):
                at, status = time.time(), member.status()
                sessions = member.sessions() if status else set()
                self.sightings.append(Sighting(at, member.pod, status, sessions))

        with ThreadPoolExecutor(MOST_MEMBERS) as pool:
            watchers = [pool.submit(watch, self.zk.member(n)) for n in range(MOST_MEMBERS)]
            try:
                yield
            finally:
                over.set()
        for watcher in watchers:
            watcher.result()

    def _judge(self) -> None:
        with self.zk.client() as client:
            client.sync("/")
            for index, history in enumerate(self.histories):
                ephemeral = client.exists(f"{OWNERS}/{index}")
                if not ephemeral or ephemeral.ephemeralOwner != history.session.id:
                    self.fouls.add(LOST_EPHEMERAL)
                if history.expired:
                    self.fouls.add(LOST_SESSION)
                assert history.acknowledged, f"client {index} wrote nothing"
                kept = client.get_children(f"{WRITES}/{index}")
                for node in history.acknowledged.keys() - kept:
                    self.fouls.add(LOST_WRITE)
                    self._lost_writes_at.append(history.acknowledged[node])
        members = self.zk.members()
        try:
            wait_until(lambda: identical([it.status() for it in members]), "one state", seconds=5)
        except TimeoutError:
            self.fouls.add(MEMBERS_DIFFER)

    def _pod_of(self, history: History, drop: Drop) -> str | None:
        pods = [
            it.pod
            for it in self.sightings
            if drop.connected_at <= it.at <= drop.at and history.session.id in it.sessions
        ]
        return pods[-1] if pods else None


def longest_gap(histories: Iterable[History]) -> tuple[float, float]:
    """The length and the start of the longest time without an acknowledged write."""
    times = [at for it in histories for at in (it.began_at, *it.acknowledged.values(), it.ended_at)]
    return max((end - start, start) for start, end in pairwise(sorted(times)))


def clock(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).time().isoformat("milliseconds")
