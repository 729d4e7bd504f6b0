"""Finds the programs that the checks run, and installs those that are missing."""

import functools
import os
import subprocess
import sys
from pathlib import Path

E2E = Path(__file__).resolve().parents[1]
REPOSITORY = E2E.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", REPOSITORY / "target")).resolve()
DEBIAN_JARS = Path("/usr/share/java")


def paddock_binary() -> Path:
    binary = Path(os.environ.get("PADDOCK_BIN", TARGET / "release/paddock")).resolve()
    if not binary.exists():
        sys.exit(f"{binary} is missing: run `cargo build --release` or set PADDOCK_BIN")
    return binary


@functools.cache
def zookeeper_classpath() -> str:
    if classpath := os.environ.get("ZOOKEEPER_CLASSPATH"):
        return classpath
    return subprocess.check_output([E2E / "zookeeper-classpath"], text=True).strip()


def install_debian(*packages: str) -> None:
    subprocess.run([str(E2E / "install-debian"), *packages], check=True)
