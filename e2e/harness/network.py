"""Keeps a check's traffic to itself."""

import fcntl
import os
import socket
import struct
from pathlib import Path

from .libc import call_libc


def enter_private_network() -> None:
    """Move to a network namespace that has loopback and nothing else.

    Programs that listen on every address, or use fixed ports, then meet only each other.
    """
    new_network, new_user = 0x4000_0000, 0x1000_0000
    set_interface_flags, interface_up = 0x8914, 0x1
    uid, gid = os.geteuid(), os.getegid()
    call_libc("create a network namespace", "unshare", new_network | (new_user if uid else 0))
    if uid:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{uid} {uid} 1")
        Path("/proc/self/gid_map").write_text(f"{gid} {gid} 1")
    with socket.socket() as control:
        fcntl.ioctl(control, set_interface_flags, struct.pack("16sH22x", b"lo", interface_up))
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        del os.environ[name]
