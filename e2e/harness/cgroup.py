"""A memory cgroup for a server, made inside the cgroup that the check itself runs in."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")


@contextlib.contextmanager
def memory_cap(limit_bytes: int) -> Iterator[list[str]]:
    """Yields a launcher for a member, which must have ended by the end of the block."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    own = {name: path.lstrip("/") for _, names, path in lines for name in names.split(",")}
    with contextlib.ExitStack() as undo:
        if "memory" in own:
            group = _child(ROOT / "memory" / own["memory"], "server", undo)
            limit, swap, no_swap = "limit_in_bytes", "memsw.limit_in_bytes", limit_bytes
        else:
            _share_memory_controller(ROOT / own[""], undo)
            group = _child(ROOT / own[""], "server", undo)
            limit, swap, no_swap = "max", "swap.max", 0
        (group / f"memory.{limit}").write_text(str(limit_bytes))
        if (group / f"memory.{swap}").exists():
            (group / f"memory.{swap}").write_text(str(no_swap))
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs")]


def _child(parent: Path, role: str, undo: contextlib.ExitStack) -> Path:
    group = parent / f"paddock-check-{os.getpid()}-{role}"
    group.mkdir()
    undo.callback(group.rmdir)
    return group


def _share_memory_controller(own: Path, undo: contextlib.ExitStack) -> None:
    """In version 2, a cgroup can limit its children only while it holds no process itself."""
    control, processes, pid = own / "cgroup.subtree_control", own / "cgroup.procs", str(os.getpid())
    if "memory" in control.read_text().split():
        return
    if processes.read_text().split() != [pid]:
        advice = "start the check with `systemd-run --scope --property=Delegate=yes`"
        raise RuntimeError(f"{own} holds other processes: {advice}")
    (_child(own, "self", undo) / "cgroup.procs").write_text(pid)
    undo.callback(processes.write_text, pid)
    control.write_text("+memory")
    undo.callback(control.write_text, "-memory")
