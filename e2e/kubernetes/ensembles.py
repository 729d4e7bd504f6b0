"""An Ensemble as its user sees it."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kazoo.client import KazooClient  # type: ignore[import-not-found]
from kube import Json, Namespace, run, wait_until


def manifest(spec: Json, name: str = "zk") -> Json:
    kind = {"apiVersion": "paddock.dev/v1alpha1", "kind": "Ensemble"}
    return kind | {"metadata": {"name": name}, "spec": spec}


@dataclass(frozen=True)
class Ensemble:
    """The Ensemble `zk`. It need not exist."""

    namespace: Namespace

    def apply(self, **spec: Json) -> None:
        self.namespace.apply(manifest(spec))

    def delete(self, *options: str) -> None:
        self.namespace.kubectl("delete", "ensemble/zk", *options)

    def status(self) -> Json:
        return self.namespace.get("ensemble/zk").get("status", {})

    def wait_for(
        self, condition: str, status: str, reason: str, saying: str = "", seconds: float = 90
    ) -> str:
        """Waits for a condition about the current spec, and returns its message."""
        messages: list[str] = []

        def holds() -> bool:
            ensemble = self.namespace.get("ensemble/zk")
            wanted = (condition, status, reason, ensemble["metadata"]["generation"])
            messages.extend(
                it["message"]
                for it in ensemble.get("status", {}).get("conditions", [])
                if (it["type"], it["status"], it["reason"], it["observedGeneration"]) == wanted
                and saying in it["message"]
            )
            return bool(messages)

        wait_until(holds, f"{condition}={status} ({reason}) saying {saying!r}", seconds)
        return messages[0]

    def wait_until_whole(self) -> None:
        """Asks the pods first, as the status may be from before one of them was deleted."""
        replicas = self.namespace.get("ensemble/zk")["spec"]["replicas"]

        def pods_are_ready() -> bool:
            pods = (self.namespace.get("pods") or {}).get("items", [])
            ready = [
                pod
                for pod in pods
                for it in pod["status"].get("conditions", [])
                if (it["type"], it["status"]) == ("Ready", "True")
            ]
            return len(ready) >= int(replicas)

        wait_until(pods_are_ready, f"{replicas} ready pods")
        self.wait_for("Degraded", "False", "AllServing")

    def pod_uids(self) -> dict[str, str]:
        pods = self.namespace.get("pods")["items"]
        return {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in pods}

    def lose_volumes(self, *pods: str) -> None:
        self.namespace.kubectl("delete", *(f"pvc/data-{pod}" for pod in pods), "--wait=false")
        self.namespace.kubectl("delete", "pod", *pods)

    def address(self, pod: str | None = None) -> str:
        """Where this machine reaches the client Service, or else one pod.

        It is a node port, because kind's host can reach its nodes but not its pods or Services.
        """
        if pod is None:
            self.namespace.patch("service/zk", {"spec": {"type": "NodePort"}})
            service = self.namespace.get("service/zk")
        else:
            selector = {"statefulset.kubernetes.io/pod-name": pod}
            spec = {"type": "NodePort", "selector": selector, "ports": [{"port": 2181}]}
            service = self.namespace.apply(
                {"apiVersion": "v1", "kind": "Service", "metadata": {"name": pod}, "spec": spec}
            )
        first_node = '{.items[0].status.addresses[?(@.type=="InternalIP")].address}'
        host = run("kubectl", "get", "nodes", "-o", f"jsonpath={first_node}").split()[0]
        port = service["spec"]["ports"][0]["nodePort"]
        wait_until(lambda: serves(host, port), f"{pod or 'the Service'} to serve")
        return f"{host}:{port}"

    @contextmanager
    def client(self, pod: str | None = None) -> Iterator[KazooClient]:
        with connected(self.address(pod)) as client:
            yield client


@contextmanager
def connected(hosts: str, session: tuple[int, bytes] | None = None) -> Iterator[KazooClient]:
    """A client with a session of ten seconds, which tries `hosts` in order."""
    client = KazooClient(hosts, timeout=10, client_id=session, randomize_hosts=False)
    client.start()
    try:
        yield client
    finally:
        client.stop()
        client.close()


def serves(host: str, port: int) -> bool:
    try:
        with socket.create_connection((host, port), timeout=1) as connection:
            connection.sendall(b"srvr")
            return b"Mode: " in connection.makefile("rb").read()
    except OSError:
        return False
