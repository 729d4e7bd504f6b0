"""Places for a member's data: a real disk, or a small one that can be filled."""

import ctypes
import errno
import functools
import os
import subprocess
import sys
from pathlib import Path

from .libc import call_libc


def on_real_disk(directory: Path) -> Path:
    """Create `directory`, and refuse it if its files would be held in memory."""
    directory.mkdir(parents=True, exist_ok=True)
    command = ["stat", "--file-system", "--format=%T", str(directory)]
    if subprocess.check_output(command, text=True).strip() in ("tmpfs", "ramfs"):
        sys.exit(f"{directory} is in memory: pass a --directory on a disk")
    return directory.resolve()


class SmallDisk:
    """A tmpfs that only this process and its later children can see."""

    def __init__(self, path: Path, size_bytes: int) -> None:
        self.path = path
        self._ballast = path / "ballast"
        _enter_private_mounts()
        path.mkdir()
        options = f"size={size_bytes}".encode()
        no_flags = ctypes.c_ulong(0)
        call_libc("mount a tmpfs", "mount", b"tmpfs", bytes(path), b"tmpfs", no_flags, options)

    def fill(self) -> None:
        """Grow a ballast file until no block is left."""
        with self._ballast.open("ab", buffering=0) as ballast:
            try:
                while True:
                    ballast.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise

    def free(self, count_bytes: int) -> None:
        os.truncate(self._ballast, self._ballast.stat().st_size - count_bytes)

    def remove_ballast(self) -> None:
        self._ballast.unlink()

    def close(self) -> None:
        detach = 0x2
        call_libc("unmount a tmpfs", "umount2", bytes(self.path), detach)


@functools.cache
def _enter_private_mounts() -> None:
    new_mounts, recursive, private = 0x2_0000, 0x4000, 0x4_0000
    call_libc("create a mount namespace", "unshare", new_mounts)
    flags = ctypes.c_ulong(recursive | private)
    call_libc("keep mounts private", "mount", None, b"/", None, flags, None)
