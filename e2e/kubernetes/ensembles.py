"""An Ensemble as its user sees it. Each change returns once it is in effect."""

import re
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from kazoo.client import KazooClient  # type: ignore[import-not-found]
from kube import Json, Namespace, is_local_cluster, run, wait_until
from members import CLIENT_PORT, Member, ask, node_port

INSTANCE = "app.kubernetes.io/instance"
CHANGE_SECONDS = 180


def manifest(spec: Json, name: str = "zk") -> Json:
    kind = {"apiVersion": "paddock.dev/v1alpha1", "kind": "Ensemble"}
    return kind | {"metadata": {"name": name}, "spec": spec}


@dataclass(frozen=True)
class Ensemble:
    """It need not exist."""

    namespace: Namespace
    name: str = "zk"

    def __str__(self) -> str:
        return f"ensemble/{self.name}"

    # Requests, which do not wait for the operator.

    def apply(self, **spec: Json) -> None:
        self.namespace.apply(manifest(spec, self.name))

    def patch(self, **spec: Json) -> None:
        """Leaves the other fields as they are. None removes a field."""
        self.namespace.patch(str(self), {"spec": spec})

    def delete(self, *options: str) -> None:
        self.namespace.kubectl("delete", str(self), *options)

    def lose_volumes(self, *pods: str) -> None:
        self.namespace.kubectl("delete", *(f"pvc/data-{pod}" for pod in pods), "--wait=false")
        self.namespace.kubectl("delete", "pod", *pods, "--ignore-not-found")

    # Changes.

    def found(self, **spec: Json) -> None:
        """The members answer `cons`, which tells where each client is."""
        self.apply(config={"4lw.commands.whitelist": "srvr, conf, cons"}, **spec)
        self.wait_until_settled()

    def roll(self, **spec: Json) -> None:
        """Makes a change that must replace every pod: by default, a restart."""
        before = set(self.pod_uids().values())
        self.patch(**spec or {"restartedAt": str(time.time())})
        self.wait_until_settled()
        assert before.isdisjoint(self.pod_uids().values()), "a pod was not replaced"

    def scale(self, replicas: int) -> None:
        with self.restarting_nothing():
            self.namespace.kubectl("scale", str(self), f"--replicas={replicas}")
            self.wait_until_settled()

    def replace_volume(self, pod: str) -> None:
        """Deletes the claim alone, and leaves the pod to the operator."""
        old = self.volume(pod)
        self.namespace.kubectl("delete", f"pvc/data-{pod}", "--wait=false")
        wait_until(lambda: self.volume(pod) not in (old, None), "a new volume", CHANGE_SECONDS)
        self.wait_until_whole()

    def recover(self) -> None:
        """Runs the command that the status advises."""
        former = self.status()["clusterId"]
        advice = self.wait_for("Ready", "False", "MajorityLost")
        (command,) = (it for it in commands_in(advice) if f"paddock.dev/recover={former}" in it)
        run(*command)
        wait_until(
            lambda: self.status().get("clusterId", former) != former, "a new id", CHANGE_SECONDS
        )
        self.wait_until_settled()

    # What there is to see.

    def status(self) -> Json:
        return self.namespace.get(str(self)).get("status", {})

    def pods(self) -> dict[str, Json]:
        pods = self.namespace.items("pods", f"--selector={INSTANCE}={self.name}")
        return {pod["metadata"]["name"]: pod for pod in pods}

    def pod_uids(self) -> dict[str, str]:
        return {name: pod["metadata"]["uid"] for name, pod in self.pods().items()}

    def node(self, pod: str) -> str:
        return str(self.pods()[pod]["spec"]["nodeName"])

    def volume(self, pod: str) -> str | None:
        claim = self.namespace.get(f"pvc/data-{pod}")
        return claim["spec"].get("volumeName") if claim else None

    def member(self, ordinal: int) -> Member:
        return Member(self.namespace, f"{self.name}-{ordinal}")

    def members(self) -> list[Member]:
        """Those that the spec asks for."""
        return [self.member(n) for n in range(self.namespace.get(str(self))["spec"]["replicas"])]

    def leader(self) -> str:
        """Asks the members, as the Ensemble's status trails an election."""
        members = self.members()
        return wait_until(
            lambda: [it.pod for it in members if (it.status() or {}).get("role") == "leader"],
            "a leader",
        )[0]

    def follower(self) -> str:
        return min(self.pods().keys() - {self.leader()})

    def voters(self) -> list[int]:
        """The committed voters, as member 0 knows them."""
        members = (self.member(0).status() or {}).get("members", [])
        return [it["id"] for it in members if it["role"] == "voter"]

    @contextmanager
    def restarting_nothing(self) -> Iterator[None]:
        """Fails if a pod that is there both before and after has another container by then."""

        def containers() -> dict[str, Json]:
            return {
                name: [it.get("containerID") for it in pod["status"].get("containerStatuses", [])]
                for name, pod in self.pods().items()
            }

        before = containers()
        yield
        restarted = [name for name, now in containers().items() if before.get(name, now) != now]
        assert not restarted, f"{restarted} restarted"

    # Waiting.

    def wait_for(
        self, condition: str, status: str, reason: str, saying: str = "", seconds: float = 90
    ) -> str:
        """Waits for a condition about the current spec, and returns its message."""

        def messages() -> list[str]:
            ensemble = self.namespace.get(str(self))
            wanted = (condition, status, reason, ensemble["metadata"]["generation"])
            return [
                it["message"]
                for it in ensemble.get("status", {}).get("conditions", [])
                if (it["type"], it["status"], it["reason"], it["observedGeneration"]) == wanted
                and saying in it["message"]
            ]

        what = f"{condition}={status} ({reason}) saying {saying!r}"
        return wait_until(messages, what, seconds)[0]

    def wait_until_whole(self) -> None:
        """Asks pods and members first, as the status may be from before one was deleted."""
        members = self.members()

        def pods_are_ready() -> bool:
            pods = self.pods()
            return pods.keys() == {it.pod for it in members} and all(map(is_ready, pods.values()))

        def all_vote(member: Member) -> bool:
            membership = (member.status() or {}).get("members", [])
            return [it["role"] for it in membership] == ["voter"] * len(members)

        wait_until(pods_are_ready, f"just {len(members)} pods, all ready", CHANGE_SECONDS)
        wait_until(lambda: all(map(all_vote, members)), f"just {len(members)} members, all voters")
        self.wait_for("Degraded", "False", "AllServing")

    def wait_until_settled(self) -> None:
        self.wait_for("Progressing", "False", "UpToDate", seconds=CHANGE_SECONDS)
        self.wait_until_whole()

    def wait_for_events(self, *reasons: str) -> None:
        ours = f"--field-selector=involvedObject.kind=Ensemble,involvedObject.name={self.name}"
        wait_until(
            lambda: {it["reason"] for it in self.namespace.items("events", ours)} >= set(reasons),
            f"the Events {reasons}",
            seconds=10,
        )

    # Clients.

    def address(self, pod: str | None = None) -> str:
        """Where this machine reaches the client Service, or else one pod, once that serves."""
        if pod:
            host, port = Member(self.namespace, pod).address(CLIENT_PORT)
        elif is_local_cluster():
            host, port = f"{self.name}.{self.namespace.name}.svc.cluster.local.", CLIENT_PORT
        else:
            host, port = node_port(self.namespace, INSTANCE, self.name, CLIENT_PORT, False)
        wait_until(lambda: "Mode: " in ask((host, port), "srvr"), f"{pod or self} to serve")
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


def commands_in(advice: str) -> list[list[str]]:
    return [shlex.split(command) for command in re.findall("`([^`]*)`", advice)]


def is_ready(pod: Json) -> bool:
    conditions = {it["type"]: it["status"] for it in pod["status"].get("conditions", [])}
    return conditions.get("Ready") == "True" and "deletionTimestamp" not in pod["metadata"]
