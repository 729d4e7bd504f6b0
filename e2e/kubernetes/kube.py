"""kubectl and helm, on the cluster that KUBECONFIG names."""

import json
import os
import secrets
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

REPOSITORY = Path(__file__).resolve().parents[2]
CHART = REPOSITORY / "charts/paddock-operator"
CRD = "customresourcedefinition/ensembles.paddock.dev"
IMAGE = os.environ.get("PADDOCK_IMAGE", "localhost/paddock:dev")

Json = Any
T = TypeVar("T")


class CommandFailed(Exception):
    """Carries what the command wrote to stderr."""


def run(*command: str | Path, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=300)
    if done.returncode != 0:
        raise CommandFailed(f"{' '.join(map(str, command))}\n{done.stderr}")
    return done.stdout


def wait_until(holds: Callable[[], T | None], what: str, seconds: float = 90) -> T:
    """Returns the first true value of `holds`."""
    deadline = time.monotonic() + seconds
    while not (value := holds()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(0.2)
    return value


def hold(holds: Callable[[], object], what: str, seconds: float) -> None:
    """Fails as soon as `holds` does not."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert holds(), f"expected {what} for {seconds} s"
        time.sleep(0.5)


@cache
def is_local_cluster() -> bool:
    return run("kubectl", "config", "current-context").strip() == "paddock-local"


@dataclass(frozen=True)
class Namespace:
    name: str

    def kubectl(self, *arguments: str | Path, stdin: str = "") -> str:
        return run("kubectl", "--namespace", self.name, *arguments, stdin=stdin)

    def helm(self, *arguments: str | Path) -> str:
        return run("helm", "--namespace", self.name, *arguments)

    def get(self, *what: str) -> Json:
        """None if there is no such object."""
        return json.loads(self.kubectl("get", *what, "--ignore-not-found", "-o", "json") or "null")

    def items(self, *what: str) -> list[Json]:
        return list((self.get(*what) or {}).get("items", []))

    def apply(self, manifest: Json, *options: str) -> Json:
        arguments = ("apply", "-f", "-", "-o", "json", *options)
        return json.loads(self.kubectl(*arguments, stdin=json.dumps(manifest)))

    def patch(self, what: str, patch: Json, *options: str) -> None:
        self.kubectl("patch", what, "--type", "merge", "--patch", json.dumps(patch), *options)


@contextmanager
def throwaway_namespace() -> Iterator[Namespace]:
    namespace = Namespace(f"paddock-test-{secrets.token_hex(3)}")
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": namespace.name, "labels": labels}
    namespace.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
    try:
        yield namespace
    finally:
        run("kubectl", "delete", "namespace", namespace.name, "--wait=false")


@dataclass(frozen=True)
class Release:
    """The chart's release. It need not be installed."""

    namespace: Namespace

    def install(self, chart: Path = CHART) -> str:
        """Installs or upgrades, and returns the chart's notes."""
        repository, tag = IMAGE.rsplit(":", 1)
        image = f"--set-string=image.repository={repository},image.tag={tag}"
        return self.namespace.helm("upgrade", "--install", self.name, chart, image, "--wait")

    def uninstall(self) -> None:
        self.namespace.helm("uninstall", self.name, "--ignore-not-found", "--wait")

    def log(self) -> str:
        return self.namespace.kubectl("logs", f"deployment/{self.name}-operator")

    def running_pod(self) -> Json:
        """Waits until the operator's one pod runs."""

        def running() -> list[Json]:
            return [
                pod
                for pod in self.namespace.items("pods")
                if "deletionTimestamp" not in pod["metadata"]
                and any(
                    "running" in it["state"] for it in pod["status"].get("containerStatuses", [])
                )
            ]

        return wait_until(running, "the operator to run")[0]

    @property
    def name(self) -> str:
        return self.namespace.name


@contextmanager
def throwaway_release() -> Iterator[Release]:
    """Removes the release and the CRD at the end, so the cluster must not have had the CRD."""
    with throwaway_namespace() as namespace:
        if namespace.get(CRD):
            raise RuntimeError(f"these tests install and delete {CRD}, which this cluster has")
        release = Release(namespace)
        try:
            yield release
        finally:
            release.uninstall()
            run("kubectl", "delete", CRD, "--ignore-not-found")
