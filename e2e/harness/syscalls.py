"""Records the system calls of several processes in one order, with strace.

A thread stands still at each entry and return until strace has written it down. So if one call's
return leads to another call, in whichever process, the return is on the earlier line.
"""

import contextlib
import math
import re
import signal
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .check import Run
from .expectations import wait_for

_ENTRY = re.compile(r"(?P<thread>\d+) +(?P<name>\w+)\(\d+<(?P<target>.*?)>[,) ](?P<rest>.*)")
_RESUMED = re.compile(r"(?P<thread>\d+) +<\.\.\. \w+ resumed>")
_SUCCESS = re.compile(r"\) += \d+( \(DELAYED\))?$")


@dataclass
class Call:
    """A call on a file descriptor. Its times are line numbers of the trace."""

    name: str
    target: str  # a path, or TCP:[LOCAL->REMOTE]
    arguments: str
    began: int
    succeeded: float = math.inf  # never, if it failed or did not return


@contextlib.contextmanager
def tracing(run: Run, pids: list[int], options: list[str]) -> Iterator[list[Call]]:
    """Trace what `options` select. The list is filled when the block ends."""
    trace, log = run.scratch / f"{pids[0]}.trace", f"strace-{pids[0]}.log"
    command = ["strace", "-f", "-yy", f"--string-limit={1 << 20}", f"--output={trace}", *options]
    strace = run.spawn([*command, *(f"--attach={pid}" for pid in pids)], log)

    def attached() -> bool:
        said = (run.scratch / log).read_text()
        return all(f"Process {pid} attached" in said for pid in pids)

    wait_for("strace to attach", attached, 20)
    calls: list[Call] = []
    yield calls
    strace.send_signal(signal.SIGINT)
    strace.wait()
    calls += parse(trace.read_text().splitlines())


def parse(lines: Iterable[str]) -> list[Call]:
    calls = []
    latest: dict[str, Call] = {}  # of each thread
    for number, line in enumerate(lines):
        if match := _ENTRY.match(line):
            calls.append(Call(match["name"], match["target"], match["rest"], number))
            latest[match["thread"]] = calls[-1]
        elif not (match := _RESUMED.match(line)):
            continue
        if (call := latest.get(match["thread"])) and _SUCCESS.search(line):
            call.succeeded = number
            del latest[match["thread"]]
    return calls
