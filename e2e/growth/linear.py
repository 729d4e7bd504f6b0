"""What it costs three members to load, snapshot, restart and refill a tree of some size."""

import operator
import time
from collections.abc import Callable
from typing import NamedTuple

from harness import nodes
from harness.admin import metric, status, wait_until_agreed
from harness.ensemble import Ensemble, Member
from harness.expectations import expect, wait_for
from harness.nodes import connect, perform

PATIENCE_SECONDS = 900
# For ten times the nodes. A quadratic cost would be a hundred times as high.
TIME_RATIO_MAX, MEMORY_RATIO_MAX = 25, 15
# A time below this is mostly noise and polling, and is compared as if it were this.
SECONDS_MIN = 0.5


class Cost(NamedTuple):
    seconds: float
    peak_bytes: int  # of the largest member
    elections: int


class Trial:
    """The phases, to be run in order. Each returns when the members agree again."""

    def __init__(self, ensemble: Ensemble, families: int) -> None:
        self.ensemble = ensemble
        self.families = families
        self._assign_roles()
        with connect(self.leader) as client:
            perform(client, [nodes.set_data("/", b"")])  # The first write opens the leader's epoch.

    def load(self) -> None:
        before = metric(self.leader, "znode_count")
        with connect(self.bystander) as client:
            perform(client, map(nodes.create_family, range(self.families)))
        wait_until_agreed(self.ensemble, PATIENCE_SECONDS)
        expect(metric(self.leader, "znode_count") - before, self.families * (nodes.CHILDREN + 1))

    def snapshot(self) -> float:
        """Grow the log until all snapshot the whole tree. Returns the seconds of the slowest."""
        members = self.ensemble.members

        def seconds(member: Member) -> float:
            return metric(member, "paddock_snapshot_seconds_sum")

        def writing(member: Member) -> bool:
            return (member.data_dir / "paddock/writing.tmp").exists()

        def idle() -> list[float] | None:
            before = list(map(seconds, members))
            time.sleep(1)
            at_rest = not any(map(writing, members)) and before == list(map(seconds, members))
            return before if at_rest else None

        lull: list[float] = wait_for("a lull", idle, PATIENCE_SECONDS)
        earlier = dict(zip(members, lull, strict=True))
        with connect(self.bystander) as client:
            while not all(writing(each) or seconds(each) > earlier[each] for each in members):
                perform(client, [nodes.set_data(nodes.parent_path(0), bytes(500_000))] * 8)
        wait_for(
            "snapshots", lambda: all(seconds(m) > earlier[m] for m in members), PATIENCE_SECONDS
        )
        return max(seconds(member) - earlier[member] for member in members)

    def restart(self) -> None:
        self.victim.kill()
        self.victim.start()
        wait_until_agreed(self.ensemble, PATIENCE_SECONDS)

    def refill(self) -> None:
        self.victim.kill()
        self.victim.empty_data_dir()
        self.victim.start()
        wait_until_agreed(self.ensemble, PATIENCE_SECONDS)
        expect(status(self.victim)["role"], "follower")

    def measure(self, phase: Callable[[], float | None]) -> Cost:
        """A phase may return its own time, when not all of it counts."""
        self._assign_roles()
        for member in self.ensemble.members:
            member.forget_peak()
        before = self._election_counts()
        started = time.monotonic()
        seconds = phase() or time.monotonic() - started
        peak_bytes = max(member.peak_resident_bytes() for member in self.ensemble.members)
        return Cost(
            seconds, peak_bytes, int(max(map(operator.sub, self._election_counts(), before)))
        )

    def _assign_roles(self) -> None:
        self.leader = self.ensemble.leader()
        self.victim, self.bystander = self.ensemble.others(self.leader)

    def _election_counts(self) -> list[float]:
        """The leader changes that the steady members saw, and the epoch, which any term raises."""
        steady = (self.leader, self.bystander)
        changes = [metric(member, "paddock_leader_changes_total") for member in steady]
        return [*changes, status(self.leader)["zxid"] >> 32]


def expect_linear(tenth: Cost, whole: Cost) -> None:
    time_ratio = whole.seconds / max(tenth.seconds, SECONDS_MIN)
    memory_ratio = whole.peak_bytes / tenth.peak_bytes
    assert time_ratio <= TIME_RATIO_MAX, f"it took {time_ratio:.0f} times as long"
    assert memory_ratio <= MEMORY_RATIO_MAX, f"it took {memory_ratio:.0f} times the memory"
