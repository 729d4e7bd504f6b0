"""An Ensemble's certificates, and a user's own made with openssl."""

import base64
import hashlib
import re
import ssl
from pathlib import Path

from ensembles import CHANGE_SECONDS, Ensemble
from kube import CommandFailed, Json, run, wait_until


def create_own_secret(zk: Ensemble, directory: Path, host: str | None = None) -> str:
    """Makes a Secret like cert-manager's, from a new CA, and returns its name."""
    host = host or f"*.{zk.name}-peers.{zk.namespace.name}.svc"

    def issue(name: str, *options: str | Path) -> None:
        key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes")
        files = ("-keyout", directory / f"{name}.key", "-out", directory / f"{name}.crt")
        run("openssl", "req", "-x509", "-days", "1", "-subj", f"/CN={name}", *key, *files, *options)

    issue("ca", "-addext", "keyUsage=critical,keyCertSign")
    issue(
        "tls",
        *("-CA", directory / "ca.crt", "-CAkey", directory / "ca.key"),
        *("-addext", "basicConstraints=critical,CA:FALSE"),
        *("-addext", "extendedKeyUsage=serverAuth,clientAuth"),
        *("-addext", f"subjectAltName=DNS:{host}"),
    )
    files = (f"--from-file={directory / name}" for name in ("tls.crt", "tls.key", "ca.crt"))
    zk.namespace.kubectl("create", "secret", "generic", "own", *files)
    return "own"


def switch_secret(zk: Ensemble, secret: str | None) -> None:
    """None stands for the operator's own CA. Returns once every member has made the switch."""
    former = mounted(zk, "keystore.pem")[0]
    with zk.restarting_nothing():
        zk.patch(internalTls={"secretName": secret})
        wait_until(lambda: mounted(zk, "keystore.pem")[0] != former, "a new one", CHANGE_SECONDS)
        wait_until_presented(zk, mounted(zk, "keystore.pem")[0])
        zk.wait_until_settled()


def mounted(zk: Ensemble, file: str) -> list[str]:
    """The certificates in a file of the Secret that the pods mount."""
    text = base64.b64decode(zk.namespace.get(f"secret/{zk.name}-tls")["data"][file]).decode()
    return re.findall("-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", text)


def is_issued_by(certificate: str, authority: str, directory: Path) -> bool:
    file = directory / "authority.pem"
    file.write_text(authority)
    try:
        run("openssl", "verify", "-no_check_time", "-trusted", file, stdin=certificate)
    except CommandFailed:
        return False
    return True


def wait_until_presented(zk: Ensemble, certificate: str) -> None:
    members, wanted = zk.members(), fingerprint(ssl.PEM_cert_to_DER_cert(certificate))
    wait_until(lambda: all(presented(it.status()) == wanted for it in members), "all to present it")


def presented(status: Json) -> str | None:
    return status["tls"]["certificate"].replace(":", "").lower() if status else None


def fingerprint(der: bytes) -> str:
    return hashlib.sha256(der).hexdigest()
