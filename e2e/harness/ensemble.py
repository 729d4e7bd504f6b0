"""Start Apache ZooKeeper or Paddock on loopback from the same zoo.cfg files.

with Ensemble("zookeeper", size=3) as ensemble:
    connect(ensemble.hosts)
    ensemble.leader().kill()
"""

from __future__ import annotations

import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from .programs import paddock_binary, zookeeper_classpath

KINDS = ("zookeeper", "paddock")
HOST = "127.0.0.1"
DEFAULT_JVM_FLAGS = "-Xmx4g"
DEFAULT_SETTINGS = {
    "tickTime": "2000",
    "initLimit": "10",
    "syncLimit": "5",
    "maxClientCnxns": "0",
    "4lw.commands.whitelist": "*",
    "admin.enableServer": "false",
}


def server_command(kind: str, config: Path) -> list[str]:
    if kind == "paddock":
        return [str(paddock_binary()), "serve", str(config)]
    jvm_flags = os.environ.get("ZOOKEEPER_JVM_FLAGS", DEFAULT_JVM_FLAGS).split()
    main_class = "org.apache.zookeeper.server.quorum.QuorumPeerMain"
    return ["java", *jvm_flags, "-cp", zookeeper_classpath(), main_class, str(config)]


def free_ports(count: int) -> list[int]:
    """Ports below the ephemeral range, so that no outgoing connection takes one meanwhile."""
    ports: set[int] = set()
    while len(ports) < count:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        ports.add(port)
    return list(ports)


class Member:
    """One server process and its directory."""

    def __init__(
        self, kind: str, server_id: int, port: int, admin_port: int, directory: Path
    ) -> None:
        self.kind = kind
        self.id = server_id
        self.port = port
        self.admin_port = admin_port
        self.address = f"{HOST}:{port}"
        self.directory = directory
        self.data_dir = directory / "data"
        self.config = directory / "zoo.cfg"
        self.log = directory / "server.log"
        self.launcher: Sequence[str] = ()  # a command that ends by exec'ing its arguments
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        """Fails if the process has ended, even by itself."""
        assert self.process, f"member {self.id} is not running"
        status = self.process.poll()
        assert status is None, f"member {self.id} has exited with {status}"
        return self.process.pid

    def empty_data_dir(self) -> None:
        shutil.rmtree(self.data_dir, ignore_errors=True)
        self.data_dir.mkdir(parents=True)
        (self.data_dir / "myid").write_text(f"{self.id}\n")

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*self.launcher, *server_command(self.kind, self.config)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def kill(self, signal_number: int = signal.SIGKILL) -> None:
        if self.process:
            self.process.send_signal(signal_number)
            self.process.wait(timeout=60)
            self.process = None

    def command(self, word: str) -> str:
        """The reply to a four-letter word, or "" when the member does not answer."""
        try:
            with socket.create_connection((HOST, self.port), timeout=2) as connection:
                connection.sendall(word.encode())
                return connection.makefile(errors="replace").read()
        except OSError:
            return ""

    def mode(self) -> str | None:
        for line in self.command("srvr").splitlines():
            if line.startswith("Mode: "):
                return line.removeprefix("Mode: ")
        return None

    def resident_bytes(self) -> int:
        return self._memory_bytes("VmRSS")

    def peak_resident_bytes(self) -> int:
        """Since the start, or since `forget_peak`."""
        return self._memory_bytes("VmHWM")

    def forget_peak(self) -> None:
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")

    def _memory_bytes(self, field: str) -> int:
        words = Path(f"/proc/{self.pid}/status").read_text().split()
        return int(words[words.index(f"{field}:") + 1]) << 10


class Ensemble:
    """`size` members in a temporary directory under `parent`; one member runs standalone.

    `prepare` may change each member's `data_dir` and `launcher` before they are first used.
    """

    def __init__(
        self,
        kind: str,
        size: int = 1,
        settings: dict[str, str] | None = None,
        parent: Path | None = None,
        prepare: Callable[[Member], None] = lambda _: None,
    ) -> None:
        self.root = Path(tempfile.mkdtemp(prefix=f"{kind}-", dir=parent))
        ports = free_ports(4 * size)
        self.members = [
            Member(kind, i + 1, ports[i], ports[3 * size + i], self.root / f"member-{i + 1}")
            for i in range(size)
        ]
        self.hosts = ",".join(member.address for member in self.members)
        peers = {
            f"server.{i + 1}": f"{HOST}:{ports[size + i]}:{ports[2 * size + i]};{HOST}:{ports[i]}"
            for i in range(size)
        }
        for member in self.members:
            member.directory.mkdir()
            prepare(member)
            member.empty_data_dir()
            admin = {"admin.serverPort": str(member.admin_port), "admin.serverAddress": HOST}
            alone = {"clientPort": str(member.port), "clientPortAddress": HOST}
            own = {"dataDir": str(member.data_dir), **(peers if size > 1 else alone)}
            lines = DEFAULT_SETTINGS | admin | own | (settings or {})
            member.config.write_text("".join(f"{key}={value}\n" for key, value in lines.items()))

    def wait_until_serving(self, seconds: float = 90) -> None:
        deadline = time.monotonic() + seconds
        for member in self.members:
            while member.process and not member.mode():
                if member.process.poll() is not None or time.monotonic() > deadline:
                    log_tail = member.log.read_text(errors="replace")[-2000:]
                    raise RuntimeError(f"member {member.id} is not serving:\n{log_tail}")
                time.sleep(0.01)

    def leader(self, seconds: float = 60) -> Member:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for member in self.members:
                if member.process and member.mode() in ("leader", "standalone"):
                    return member
            time.sleep(0.05)
        raise RuntimeError("no leader")

    def others(self, member: Member) -> list[Member]:
        return [other for other in self.members if other is not member]

    def close(self) -> None:
        for member in self.members:
            member.kill()
        shutil.rmtree(self.root, ignore_errors=True)

    def __enter__(self) -> Ensemble:
        try:
            for member in self.members:
                member.start()
            self.wait_until_serving()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def exit_on_sigterm() -> None:
    """Unwind as on Ctrl-C, so that the members are stopped too."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("terminated"))
