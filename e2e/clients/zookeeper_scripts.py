"""ZooKeeper's own zkCli.sh and zkServer.sh, from Debian's package."""

import os
import re
import subprocess

from harness.check import QUICK_JVM, Run
from harness.ensemble import Member
from harness.expectations import expect

BIN = "/usr/share/zookeeper/bin"
TOOL_ENVIRONMENT = {**os.environ, "CLIENT_JVMFLAGS": " ".join(QUICK_JVM)}


class Shell:
    """A running zkCli.sh."""

    def __init__(self, run: Run, hosts: str) -> None:
        self.process = run.spawn(
            [f"{BIN}/zkCli.sh", "-server", hosts],
            env=TOOL_ENVIRONMENT,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self.events: list[str] = []
        self.say("sync /")

    def say(self, command: str) -> str:
        # `version` is answered by the shell itself, which makes it a marker for the end of output.
        print(command, "version", sep="\n", file=self.process.stdin, flush=True)
        assert self.process.stdout
        lines: list[str] = []
        for line in map(str.rstrip, self.process.stdout):
            if line.startswith("ZooKeeper CLI version"):
                return "\n".join(lines)
            if event := re.match(r"WatchedEvent .* type:(\w+) path:(\S+)", line):
                if event[1] != "None":
                    self.events.append(f"{event[1]} {event[2]}")
            elif line and line != "WATCHER::":
                lines.append(line)
        raise AssertionError(f"the shell ended after printing {lines}")

    def expect(self, command: str, pattern: str, *events: str) -> None:
        self.events.clear()
        output = self.say(command)
        assert re.fullmatch(pattern, output), f"expected /{pattern}/, got {output!r}"
        self.say("sync /")  # its reply is delivered behind any pending event
        expect(self.events, list(events))

    def quit(self) -> None:
        self.process.communicate("quit\n", timeout=60)


def tool(*command: object) -> subprocess.CompletedProcess[str]:
    words = [f"{BIN}/{command[0]}", *map(str, command[1:])]
    return subprocess.run(words, env=TOOL_ENVIRONMENT, capture_output=True, text=True, timeout=120)


def status(member: Member) -> tuple[int, str]:
    result = tool("zkServer.sh", "status", member.config)
    return result.returncode, result.stdout.splitlines()[-1]
