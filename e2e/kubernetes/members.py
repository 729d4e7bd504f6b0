"""What a member says of itself, and how this machine reaches it."""

import http.client
import json
import re
import socket
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from kube import Json, Namespace, is_local_cluster, run

CLIENT_PORT, PEER_PORT, ADMIN_PORT = 2181, 2888, 8080
PATIENCE_SECONDS = 1

Address = tuple[str, int]


@dataclass(frozen=True)
class Member:
    """A pod of an Ensemble. It need not exist."""

    namespace: Namespace
    pod: str

    def address(self, port: int) -> Address:
        if is_local_cluster():
            ensemble = self.pod.rpartition("-")[0]
            return f"{self.pod}.{ensemble}-peers.{self.namespace.name}.svc.cluster.local.", port
        return node_port(self.namespace, "statefulset.kubernetes.io/pod-name", self.pod, port, True)

    def request(self, method: str, path: str, body: str | None = None) -> tuple[int, bytes]:
        connection = http.client.HTTPConnection(*self.address(ADMIN_PORT), PATIENCE_SECONDS)
        try:
            connection.request(method, path, body)
            reply = connection.getresponse()
            return reply.status, reply.read()
        finally:
            connection.close()

    def status(self) -> Json:
        """None if it does not answer."""
        try:
            return json.loads(self.request("GET", "/v1/status")[1])
        except (OSError, http.client.HTTPException):
            return None

    def sessions(self) -> set[int]:
        """Those that are connected to it. `cons` must be in its whitelist."""
        connections = ask(self.address(CLIENT_PORT), "cons")
        ids = re.findall("sid=0x([0-9a-f]+)", connections)
        return {int.from_bytes(bytes.fromhex(it.zfill(16)), signed=True) for it in ids}


def identical(statuses: Sequence[Json]) -> bool:
    return all(statuses) and len({(it["zxid"], it["digest"]) for it in statuses}) == 1


def ask(address: Address, word: str) -> str:
    """The answer to a four-letter word, which is empty if nobody gives one."""
    try:
        with socket.create_connection(address, PATIENCE_SECONDS) as connection:
            connection.sendall(word.encode())
            return connection.makefile().read()
    except OSError:
        return ""


@cache
def node_port(namespace: Namespace, label: str, value: str, port: int, unready: bool) -> Address:
    """A way in to the pods with a label, as kind's host reaches its nodes but not their pods."""
    spec = {
        "type": "NodePort",
        "selector": {label: value},
        "ports": [{"port": port}],
        "publishNotReadyAddresses": unready,
    }
    metadata = {"name": f"{value}-port-{port}"}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}
    first_node = '{.items[0].status.addresses[?(@.type=="InternalIP")].address}'
    host = run("kubectl", "get", "nodes", "-o", f"jsonpath={first_node}").split()[0]
    return host, namespace.apply(service)["spec"]["ports"][0]["nodePort"]
