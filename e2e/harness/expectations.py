"""Assertions that say what they saw."""

import time
from collections.abc import Callable
from typing import Any


def wait_for(what: str, probe: Callable[[], Any], seconds: float = 60) -> Any:
    """The first true value of `probe`; an exception from it counts as "not yet"."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if seen := probe():
                return seen
        except Exception as error:
            seen = error
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {seconds} s for {what}; last saw {seen!r}")
        time.sleep(0.2)


def expect(actual: object, wanted: object) -> None:
    if actual != wanted:
        raise AssertionError(f"expected {wanted!r}, got {actual!r}")
