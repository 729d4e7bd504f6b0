"""Work that leaves nothing behind must leave no memory behind."""

import contextlib
import itertools
import json
import statistics
import subprocess
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor

from harness import nodes
from harness.ensemble import Ensemble, Member
from harness.expectations import expect
from harness.nodes import connect, perform
from harness.programs import paddock_binary
from wire import Err, EventType, Op, Request

# The allocator takes and returns memory in steps of 2 MiB, and wanders by a few of them.
MARGIN_BYTES = 8 << 20
BENCH_SECONDS = 0.5
SESSIONS_AT_ONCE = 32

# Yields how many units of work it has just done, for as long as it is asked to.
Progress = Generator[float, None, None]


def write(ensemble: Ensemble) -> Progress:
    command = [str(paddock_binary()), "--server", ensemble.hosts, "bench", "--json"]
    command += ["--workload=set", "--warm-up=0", f"--duration={BENCH_SECONDS}"]
    while True:
        yield json.loads(subprocess.check_output(command))["requests_per_second"] * BENCH_SECONDS


def set_and_fire_watches(ensemble: Ensemble) -> Progress:
    """Every watch has a path of its own, and no connection closes to take leftovers with it."""
    with contextlib.ExitStack() as connections:
        clients = [connections.enter_context(connect(member)) for member in ensemble.members]
        for family, client in enumerate(itertools.cycle(clients)):
            paths = nodes.child_paths(family)
            replies = client.call_all(map(nodes.watch_for, paths))
            expect({reply.err for reply in replies}, {Err.NO_NODE})
            perform(client, [nodes.create_family(family), nodes.delete_family(family)])
            fired = [event.path for event in client.events if event.type == EventType.CREATED]
            assert fired == paths, f"{len(fired)} events for {len(paths)} watches"
            client.events.clear()
            yield len(paths)


def open_and_close_sessions(ensemble: Ensemble) -> Progress:
    def visit(member: Member) -> None:
        with connect(member) as client:
            perform(client, [Request(Op.CLOSE_SESSION)])

    with ThreadPoolExecutor(SESSIONS_AT_ONCE) as pool:
        while True:
            yield len(list(pool.map(visit, ensemble.members * SESSIONS_AT_ONCE)))


def typical_sizes(ensemble: Ensemble, progress: Progress, count: float) -> list[float]:
    """Each member's median resident size over `count` units. Single readings swing widely."""
    readings = []
    for done in itertools.accumulate(progress):
        readings.append([member.resident_bytes() for member in ensemble.members])
        if done >= count:
            break
    return [statistics.median(own) for own in zip(*readings, strict=True)]


def expect_flat(ensemble: Ensemble, work: Callable[[Ensemble], Progress], count: int) -> None:
    """No tenth of the second half may pass the highest of the first by more than the margin."""
    with contextlib.closing(work(ensemble)) as progress:
        sizes = [typical_sizes(ensemble, progress, count / 10) for _ in range(10)]
    growths = []
    for member, own in zip(ensemble.members, zip(*sizes, strict=True), strict=True):
        row = "".join(f"{size / 2**20:7.1f}" for size in own)
        print(f"member {member.id}, MiB resident at each tenth:{row}")
        growths.append(max(own[5:]) - max(own[:5]))
    assert max(growths) <= MARGIN_BYTES, f"a member grew by {max(growths) / 2**20:.1f} MiB"
