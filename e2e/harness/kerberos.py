"""MIT's KDC on loopback, with a realm that lasts for one run."""

import os
import socket
import subprocess
import time
from pathlib import Path

from .check import Run
from .ensemble import HOST, free_ports

PACKAGES = ["krb5-kdc", "krb5-admin-server"]
REALM = "PADDOCK.TEST"


class Kdc:
    def __init__(self, run: Run) -> None:
        self.home = run.scratch / "kerberos"
        self.home.mkdir()
        (port,) = free_ports(1)
        self.config = self.home / "krb5.conf"
        self.config.write_text(f"""[libdefaults]
default_realm = {REALM}
dns_lookup_kdc = false
dns_lookup_realm = false
dns_canonicalize_hostname = false
udp_preference_limit = 1
[realms]
{REALM} = {{
kdc = {HOST}:{port}
kdc_listen = {HOST}:{port}
kdc_tcp_listen = {HOST}:{port}
database_name = {self.home}/principals
key_stash_file = {self.home}/stash
}}
""")
        variables = dict.fromkeys(["KRB5_CONFIG", "KRB5_KDC_PROFILE"], str(self.config))
        self.environment = {**os.environ, **variables, "KRB5RCACHEDIR": str(self.home)}
        self._call("/usr/sbin/kdb5_util", "create", "-s", "-P", "throwaway")
        process = run.spawn(["/usr/sbin/krb5kdc", "-n"], "kdc.log", env=self.environment)
        while not _is_listening(port):
            assert process.poll() is None, "the KDC has exited"
            time.sleep(0.05)

    def admin(self, *words: str | Path) -> None:
        self._call("/usr/sbin/kadmin.local", *words)

    def add(self, principal: str) -> Path:
        """Add a principal, and return its keytab."""
        keytab = self.home / f"{principal.replace('/', '-')}.keytab"
        self.admin("addprinc", "-randkey", principal)
        self.admin("ktadd", "-k", keytab, principal)
        return keytab

    def _call(self, *command: str | Path) -> None:
        result = subprocess.run(
            command, env=self.environment, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stderr


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
