"""System calls that Python 3.11 does not wrap."""

import ctypes
import os


def call_libc(purpose: str, function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments):
        errno = ctypes.get_errno()
        raise OSError(errno, f"cannot {purpose}: {os.strerror(errno)}")
