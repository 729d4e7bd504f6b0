"""Harm done to the local cluster's nodes, network and processes. Each block undoes its own."""

import random
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from ensembles import Ensemble
from kube import REPOSITORY, Json, Release, is_local_cluster, run, wait_until
from members import PEER_PORT

# Each kill comes at most this long after the operator is at work again. The first is early enough
# to land within the shortest change.
KILL_DELAYS_SECONDS = (1, 2, 4, 4)


def local_cluster(*arguments: str) -> str:
    assert is_local_cluster(), "a test that reaches into nodes must be marked local_cluster"
    return run(REPOSITORY / "e2e/cluster/local-cluster", *arguments)


def on_node(node: str, *command: str) -> str:
    return local_cluster("node-exec", node, "--", *command)


@contextmanager
def cordoned(node: str) -> Iterator[None]:
    assert is_local_cluster(), "a test that cordons a node must be marked local_cluster"
    run("kubectl", "cordon", node)
    try:
        yield
    finally:
        run("kubectl", "uncordon", node)


@contextmanager
def drained(node: str) -> Iterator[None]:
    with cordoned(node):
        run("kubectl", "drain", node, "--delete-emptydir-data", "--timeout=120s")
        yield


@contextmanager
def held_down(zk: Ensemble, pod: str) -> Iterator[None]:
    """The pod's successor cannot start, as its volume ties it to a cordoned node."""
    with cordoned(zk.node(pod)):
        zk.namespace.kubectl("delete", "pod", pod)
        yield


@contextmanager
def dead(node: str, sparing: Release) -> Iterator[None]:
    """The operator moves to another node first."""
    pod = sparing.running_pod()
    if pod["spec"]["nodeName"] == node:
        with cordoned(node):
            sparing.namespace.kubectl("delete", "pod", pod["metadata"]["name"])
            wait_until_at_work(sparing)
    try:
        local_cluster("stop-node", node)
        yield
    finally:
        local_cluster("start-node", node)


@contextmanager
def peers_cut_off() -> Iterator[None]:
    """No member reaches another. Clients, the operator and the kubelet still reach them all."""
    rules = f"tcp dport {PEER_PORT} drop; tcp sport {PEER_PORT} drop"
    chain = f"type filter hook forward priority -10; {rules}"
    with ExitStack() as stack:
        for node in run("kubectl", "get", "nodes", "-o=jsonpath={.items[*].metadata.name}").split():
            on_node(node, "nft", f"table ip cut {{ chain peers {{ {chain}; }}; }}")
            stack.callback(on_node, node, "nft", "delete table ip cut")
        yield


@contextmanager
def frozen(pod: Json) -> Iterator[None]:
    """Its ports take connections, and never answer."""
    signal(pod, "STOP")
    try:
        yield
    finally:
        signal(pod, "CONT")


def overwrite_with_garbage(zk: Ensemble, pod: str, node: str, files: str) -> None:
    find = ("find", f"/var/volumes/{zk.volume(pod)}", "-type", "f", "-name", files)
    shred = ("-exec", "shred", "--iterations=1", "--exact", "{}", "+")
    assert on_node(node, *find, "-print", *shred), f"{pod} has no file named {files}"


@contextmanager
def killed_at_random(operator: Release, seed: str) -> Iterator[list[float]]:
    """Kills the operator a few times while the block runs. Yields the delays of those kills."""
    chance, over = random.Random(seed), threading.Event()
    kills: list[float] = []

    def kill_repeatedly(pod: Json) -> None:
        for latest in KILL_DELAYS_SECONDS:
            delay = chance.uniform(0, latest)
            if over.wait(delay):
                return
            signal(pod, "KILL")
            kills.append(round(delay, 2))
            # The kubelet restarts a container at once only the first time.
            if pod["status"]["containerStatuses"][0]["restartCount"]:
                operator.namespace.kubectl("delete", "pod", pod["metadata"]["name"], "--force")
            pod = wait_until_at_work(operator, succeeding=pod)

    with ThreadPoolExecutor(1) as pool:
        killer = pool.submit(kill_repeatedly, operator.running_pod())
        try:
            yield kills
        finally:
            over.set()
            killer.result()


def wait_until_at_work(operator: Release, succeeding: Json = None) -> Json:
    """Returns the operator's pod, once it has the Lease."""

    def successor() -> Json:
        pod = operator.running_pod()
        return None if succeeding and container_id(pod) == container_id(succeeding) else pod

    def renewals() -> list[str]:
        return [it["spec"].get("renewTime") for it in operator.namespace.items("leases")]

    before = renewals()
    pod = wait_until(successor, "another operator")
    wait_until(lambda: renewals() != before, "the operator to take the Lease")
    return pod


def peak_resident_mib(pod: Json) -> float:
    node = pod["spec"]["nodeName"]
    tasks = on_node(node, "ctr", "--namespace=k8s.io", "tasks", "list").split()
    pid = tasks[tasks.index(container_id(pod)) + 1]
    status = on_node(node, "cat", f"/proc/{pid}/status").split()
    return int(status[status.index("VmHWM:") + 1]) / 1024


def signal(pod: Json, name: str) -> None:
    kill = ("ctr", "--namespace=k8s.io", "tasks", "kill", f"--signal={name}")
    on_node(pod["spec"]["nodeName"], *kill, container_id(pod))


def container_id(pod: Json) -> str:
    return str(pod["status"]["containerStatuses"][0]["containerID"].removeprefix("containerd://"))
