"""Cuts a program down while it still shows a mismatch."""

import time
from collections.abc import Iterator
from dataclasses import replace

from .names import PIN
from .program import Send, Step
from .tester import Mismatch, Tester

SHRINK_SECONDS = 60


def shrink(tester: Tester, mismatch: Mismatch) -> Mismatch:
    deadline = time.monotonic() + SHRINK_SECONDS
    mismatch = _drop_steps(tester, mismatch, deadline)
    mismatch = _simplify_steps(tester, mismatch, deadline)
    return _drop_steps(tester, mismatch, deadline)


def _drop_steps(tester: Tester, mismatch: Mismatch, deadline: float) -> Mismatch:
    position, chunk = 0, max(len(mismatch.program) // 2, 1)
    while chunk and time.monotonic() < deadline:
        earlier, last = mismatch.program[:-1], mismatch.program[-1:]
        if position >= len(earlier):
            position, chunk = 0, chunk // 2
        elif found := tester.compare(earlier[:position] + earlier[position + chunk :] + last)[1]:
            mismatch = found
        else:
            position += chunk
    return mismatch


def _simplify_steps(tester: Tester, mismatch: Mismatch, deadline: float) -> Mismatch:
    position = 0
    while position < len(mismatch.program) and time.monotonic() < deadline:
        program = mismatch.program
        for step in simpler(program[position]):
            if found := tester.compare([*program[:position], step, *program[position + 1 :]])[1]:
                mismatch = found
                break
        else:
            position += 1
    return mismatch


def simpler(step: Step) -> Iterator[Step]:
    """The step with one request, or one part of a multi, left out."""
    if not isinstance(step, Send):
        return
    for index, request in enumerate(step.requests):
        before, after = step.requests[:index], step.requests[index + 1 :]
        if before or after:
            yield replace(step, requests=before + after)
        parts = request.args.get("requests", ())
        for gone, part in enumerate(parts):
            if not part.args["path"].endswith(PIN):
                shorter = request.replace(requests=parts[:gone] + parts[gone + 1 :])
                yield replace(step, requests=(*before, shorter, *after))
