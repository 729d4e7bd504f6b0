"""What the checks have in common: isolating, counting and cleaning up."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

from .ensemble import KINDS, Ensemble, exit_on_sigterm
from .network import enter_private_network
from .programs import install_debian, zookeeper_classpath

# These checks judge behaviour, not speed, so every JVM is tuned for a quick start.
QUICK_JVM = ["-Xmx512m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"]
# ZooKeeper looks for empty containers and expired TTL nodes once a minute unless this is set.
# The checks ask for every second, but wait long enough for a server that keeps to the minute.
REAP_EVERY_SECOND = {"znode.container.checkIntervalMs": "1000"}


def kill_leader(ensemble: Ensemble) -> None:
    """SIGKILL the leader, and wait until the others serve again."""
    ensemble.leader().kill()
    ensemble.leader()
    ensemble.wait_until_serving()


def restart_dead(ensemble: Ensemble) -> None:
    for member in ensemble.members:
        if not member.process:
            member.start()
    ensemble.wait_until_serving()


class Run:
    """One run of a check: its score, its scratch directory and everything it started."""

    def __init__(self, kind: str, cleanup: contextlib.ExitStack) -> None:
        self.kind = kind
        self.cleanup = cleanup
        self.passed = 0
        self.failed = 0
        self.server_logs: list[Path] = []
        self.scratch = Path(tempfile.mkdtemp(prefix="paddock-check-"))
        cleanup.callback(shutil.rmtree, self.scratch, ignore_errors=True)

    def record(self, name: str, problem: str | None = None) -> None:
        if problem is None:
            self.passed += 1
            print(f"ok {name}", flush=True)
        else:
            self.failed += 1
            print(f"FAIL {name}: {problem}", flush=True)

    @contextlib.contextmanager
    def step(self, name: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.record(name, f"{type(error).__name__}: {error}")
        else:
            self.record(name)

    def ensemble(
        self, size: int, settings: dict[str, str] | None = None, **options: Any
    ) -> Ensemble:
        ensemble = self.cleanup.enter_context(Ensemble(self.kind, size, settings, **options))
        self.server_logs += [member.log for member in ensemble.members]
        return ensemble

    def spawn(
        self, command: list[Any], log: str | None = None, **options: Any
    ) -> subprocess.Popen[str]:
        """Start `command` in a process group that is killed when the run ends.

        Its output goes to the scratch file `log`, whose end is shown if the run has failures.
        """
        options.setdefault("stdin", subprocess.DEVNULL)
        options.setdefault("cwd", self.scratch)
        if log:
            output = self.cleanup.enter_context((self.scratch / log).open("ab"))
            options.setdefault("stdout", output)
            options.setdefault("stderr", output)
        process = subprocess.Popen(command, start_new_session=True, text=True, **options)
        self.cleanup.callback(kill_group, process)
        return process

    def drive(self, command: list[Any], ensemble: Ensemble) -> None:
        """Run a program that prints `ok NAME` or `FAIL NAME: WHY` for each of its checks.

        It may also print `do kill-leader` or `do restart-dead`, and reads a line when that is done.
        """
        requests = {"do kill-leader": kill_leader, "do restart-dead": restart_dead}
        program = self.spawn(command, "program.log", stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert program.stdout
        for line in map(str.rstrip, program.stdout):
            if line in requests:
                requests[line](ensemble)
                print("done", file=program.stdin, flush=True)
            elif line.startswith("ok "):
                self.record(line.removeprefix("ok "))
            elif line.startswith("FAIL "):
                name, _, problem = line.removeprefix("FAIL ").partition(": ")
                self.record(name, problem)
        if program.wait() != 0:
            self.record("the program ends normally", f"exit status {program.returncode}")

    def show_logs(self) -> None:
        for log in [*self.server_logs, *sorted(self.scratch.glob("*.log"))]:
            lines = log.read_text(errors="replace").splitlines()[-15:]
            print(f"--- end of {log}", *(line[:300] for line in lines), sep="\n")


def kill_group(process: subprocess.Popen[str]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def main(
    check: Callable[[Run], None], *, packages: list[str], total: int, minutes: int
) -> NoReturn:
    """Conduct `check` on the kind of server that the command line names."""
    if len(sys.argv) != 2 or sys.argv[1] not in KINDS:
        sys.exit(f"usage: {Path(sys.argv[0]).name} {'|'.join(KINDS)}")
    reaping = [f"-D{key}={value}" for key, value in REAP_EVERY_SECOND.items()]
    os.environ.setdefault("ZOOKEEPER_JVM_FLAGS", " ".join([*QUICK_JVM, *reaping]))
    conduct(check, kind=sys.argv[1], packages=packages, total=total, minutes=minutes)


def conduct(
    check: Callable[[Run], None],
    *,
    kind: str = "paddock",
    packages: Sequence[str] = (),
    total: int,
    minutes: int,
) -> NoReturn:
    """Install Debian's `packages` and call `check`. Any of `total` that never ran has failed."""
    exit_on_sigterm()
    signal.signal(signal.SIGALRM, lambda *_: sys.exit(f"not finished after {minutes} minutes"))

    started = time.monotonic()
    with contextlib.ExitStack() as cleanup:
        run = Run(kind, cleanup)
        try:
            install_debian(*packages)
            if kind == "zookeeper":
                zookeeper_classpath()  # Its first call may need the network.
            enter_private_network()
            started = time.monotonic()
            signal.alarm(60 * minutes)
            check(run)
        except (SystemExit, KeyboardInterrupt) as reason:
            run.record("the run completes", str(reason) or "interrupted")
        except Exception:
            run.record("the run completes", traceback.format_exc())
        signal.alarm(0)
        failed = max(run.failed, total - run.passed)
        if failed:
            run.show_logs()
    print(f"took {time.monotonic() - started:.0f} s")
    print(f"{run.passed} passed, {failed} failed")
    sys.exit(1 if failed or not run.passed else 0)
