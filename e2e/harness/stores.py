"""Keys, certificates and stores, made by the tools that people use: openssl and keytool."""

import subprocess
from pathlib import Path

PASSWORD = "changeit"
NETTY = "org.apache.zookeeper.server.NettyServerCnxnFactory"


def run_tool(*command: str | Path) -> None:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{command[0]} {command[1]} failed: {result.stdout}{result.stderr}")


def keytool(*arguments: str | Path) -> None:
    run_tool("keytool", "-J-XX:TieredStopAtLevel=1", "-noprompt", *arguments)


def new_key(file: Path) -> None:
    curve = ["-algorithm", "EC", "-pkeyopt", "ec_paramgen_curve:P-256"]
    run_tool("openssl", "genpkey", *curve, "-out", file)


class Authority:
    """A CA whose files, and those that it issues, are in `directory`."""

    def __init__(self, directory: Path, name: str = "authority") -> None:
        directory.mkdir(exist_ok=True)
        self.directory = directory
        self.key = directory / f"{name}.key"
        self.certificate = directory / f"{name}.pem"
        new_key(self.key)
        files = ["-key", str(self.key), "-out", str(self.certificate)]
        run_tool("openssl", "req", "-x509", "-subj", f"/CN={name}", *files)

    def issue(self, name: str, subject: str, *, days: int = 2, for_loopback: bool = False) -> Path:
        """A PEM file with a new key and its certificate.

        That has extensions only if it is `for_loopback`. OpenSSL 3.0 gives the others version 1.
        """
        key, request, certificate, both = (
            self.directory / f"{name}.{extension}" for extension in ("key", "csr", "crt", "pem")
        )
        new_key(key)
        naming = ["-utf8", "-multivalue-rdn", "-subj", subject]
        if for_loopback:
            naming += ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
        run_tool("openssl", "req", "-new", "-key", key, "-out", request, *naming)
        signing = ["-CA", str(self.certificate), "-CAkey", str(self.key), "-days", str(days)]
        if for_loopback:
            signing += ["-copy_extensions", "copy"]
        run_tool("openssl", "x509", "-req", "-in", request, "-out", certificate, "-text", *signing)
        both.write_text(key.read_text() + certificate.read_text())
        return both


def store_settings(prefix: str, keys: Path, trust: Path, password: str = "") -> dict[str, str]:
    """The lines of zoo.cfg that name two stores."""
    return {
        f"{prefix}.keyStore.location": str(keys),
        f"{prefix}.keyStore.password": password,
        f"{prefix}.trustStore.location": str(trust),
        f"{prefix}.trustStore.password": password,
    }
