"""Runs a program on the reference and on the subject, and compares them step by step."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from harness.ensemble import Ensemble
from wire import ProtocolError, SessionExpired

from .generator import Generator
from .program import Arrivals, Send, Step
from .setup import ROOT, SETTINGS
from .side import Side

FAILURES = (OSError, ProtocolError, SessionExpired)


@dataclass
class Mismatch:
    program: list[Step]  # ends with the step that differs
    expected: list[str]
    actual: list[str]

    def __str__(self) -> str:
        steps = [f"{number:3}. {step}" for number, step in enumerate(self.program, 1)]
        lines = [*steps, "  the last step, on the reference (! marks a difference):"]
        lines += self._marked(self.expected, self.actual)
        return "\n".join([*lines, "  on the subject:", *self._marked(self.actual, self.expected)])

    @staticmethod
    def _marked(lines: list[str], others: list[str]) -> list[str]:
        return [
            f"   {' ' if others[i : i + 1] == [line] else '!'} {line}"
            for i, line in enumerate(lines)
        ] or ["     nothing"]


class Servers:
    """An ensemble that is replaced by a new one whenever a run leaves it in doubt."""

    def __init__(self, kind: str, size: int) -> None:
        self.kind = kind
        self.size = size
        self.addresses: list[str] = []
        self._stack = contextlib.ExitStack()

    def restart(self) -> None:
        self.close()
        ensemble = self._stack.enter_context(Ensemble(self.kind, self.size, SETTINGS))
        self.addresses = [member.address for member in ensemble.members]
        banner = ensemble.members[0].command("srvr").partition("\n")[0]
        if self.kind == "zookeeper" and "version: 3.9." not in banner:
            raise RuntimeError(f"ZOOKEEPER_CLASSPATH has to name 3.9, not {banner!r}")

    def close(self) -> None:
        self._stack.close()


class Tester:
    def __init__(self, reference: Servers, subject: Servers) -> None:
        self.reference = reference
        self.subject = subject
        self._in_doubt = True

    def check_seed(self, seed: int, steps: int) -> tuple[int, Mismatch | None]:
        """The number of operations compared, and the first mismatch."""
        generator = Generator(seed)
        program, mismatch = self.compare(generator.program(steps), generator.model.learn)
        return sum(len(s.requests) if isinstance(s, Send) else 1 for s in program), mismatch

    def _prepare(self) -> None:
        if self._in_doubt:  # Both, because the Stat of "/" depends on all earlier runs.
            self.reference.restart()
            self.subject.restart()
            self._in_doubt = False

    def compare(
        self,
        steps: Iterable[Step],
        learn: Callable[[Step, Arrivals], None] = lambda *_: None,
    ) -> tuple[list[Step], Mismatch | None]:
        """Run both sides in lockstep. A failure of the reference is not caught."""
        self._prepare()
        reference, subject = Side(self.reference.addresses), Side(self.subject.addresses)
        program: list[Step] = []
        mismatch = None
        reference.set_up()
        if failure := self._attempt(subject, subject.set_up):
            return program, Mismatch([], [f"creates {ROOT} as the superuser"], [failure])
        for step in steps:
            program.append(step)
            arrivals = reference.run(step)
            learn(step, arrivals)
            expected = reference.normaliser.lines(step, arrivals)
            try:
                actual = subject.normaliser.lines(step, subject.run(step))
            except FAILURES as error:
                actual = [self._give_up(subject, error)]
            if actual != expected:
                mismatch = Mismatch(program, expected, actual)
                break
        reference.tear_down()
        if not self._in_doubt and (failure := self._attempt(subject, subject.tear_down)):
            expected = [f"then closes all sessions and deletes {ROOT} in one multi"]
            mismatch = mismatch or Mismatch(program, expected, [failure])
        return program, mismatch

    def _attempt(self, subject: Side, action: Callable[[], None]) -> str | None:
        try:
            action()
        except FAILURES as error:
            return self._give_up(subject, error)
        return None

    def _give_up(self, subject: Side, error: Exception) -> str:
        subject.abandon()
        self._in_doubt = True
        return f"{type(error).__name__}: {error}"
