"""A real Prometheus, set up from the chart's objects as the Prometheus Operator would do it."""

import json
import os
import re
import socket
import subprocess
import urllib.parse
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from charts import of_kind
from kube import Json, run, wait_until

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PROGRAMS = CACHE / "paddock-checks/prometheus/bin"


def program(name: str) -> Path:
    if not (PROGRAMS / name).exists():
        raise RuntimeError(f"{name} is missing: run e2e/install-prometheus")
    return PROGRAMS / name


def selectors(query: str) -> list[tuple[str, str]]:
    """Each metric that a query names, and its matchers."""
    bare = re.sub(r"\b(by|on) ?\(.*?\)|\[.*?\]|\b(or|and|unless|offset)\b", "", query)
    return re.findall(r"\b([a-z_]\w*)\b(?! *\()(\{.*?\})?", bare)


@dataclass(frozen=True)
class Prometheus:
    port: int

    def query(self, query: str) -> list[Json]:
        return list(self.api("query", query=query)["result"])

    def alerts(self) -> set[tuple[str, str | None, str | None]]:
        """The name, namespace and ensemble of each alert that is pending or firing."""
        labels = [alert["labels"] for alert in self.api("alerts")["alerts"]]
        return {(it["alertname"], it.get("namespace"), it.get("ensemble")) for it in labels}

    def api(self, path: str, **parameters: str) -> Json:
        url = f"http://127.0.0.1:{self.port}/api/v1/{path}?{urllib.parse.urlencode(parameters)}"
        with urllib.request.urlopen(url, timeout=10) as response:
            return json.load(response)["data"]

    def is_ready(self) -> bool:
        try:
            self.query("1")
        except OSError:
            return False
        return True


@contextmanager
def running_prometheus(objects: list[Json], folder: Path) -> Iterator[Prometheus]:
    """It runs here and scrapes pods, so this machine needs a route to their addresses."""
    kubeconfig = folder / "kubeconfig"
    kubeconfig.touch(mode=0o600)
    kubeconfig.write_text(run("kubectl", "config", "view", "--minify", "--flatten"))
    (rules,) = of_kind("PrometheusRule", objects)
    (folder / "rules.json").write_text(json.dumps(rules["spec"]))
    config = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["rules.json"],
        "scrape_configs": [scrape_config(it, kubeconfig) for it in of_kind("PodMonitor", objects)],
    }
    (folder / "prometheus.yml").write_text(json.dumps(config))

    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        prometheus = Prometheus(placeholder.getsockname()[1])
    options = (f"--web.listen-address=127.0.0.1:{prometheus.port}", "--log.level=warn")
    with subprocess.Popen((program("prometheus"), *options), cwd=folder) as process:
        try:
            wait_until(prometheus.is_ready, "Prometheus to start", 30)
            yield prometheus
        finally:
            process.kill()
            kubeconfig.unlink()


def scrape_config(monitor: Json, kubeconfig: Path) -> Json:
    def keep(meta: str, value: str) -> Json:
        source = re.sub(r"\W", "_", f"__meta_kubernetes_{meta}")
        return {"action": "keep", "source_labels": [source], "regex": value}

    def copy(meta: str, label: str) -> Json:
        return {"source_labels": [f"__meta_kubernetes_{meta}"], "target_label": label}

    def in_snake_case(rule: Json) -> Json:
        return {re.sub("([A-Z])", r"_\1", key).lower(): value for key, value in rule.items()}

    spec, metadata = monitor["spec"], monitor["metadata"]
    (endpoint,) = spec["podMetricsEndpoints"]
    scope = spec["namespaceSelector"]
    namespaces = {"names": [] if scope.get("any") else scope["matchNames"]}
    return {
        "job_name": f"podMonitor/{metadata['namespace']}/{metadata['name']}/0",
        "honor_labels": endpoint.get("honorLabels", False),
        "kubernetes_sd_configs": [
            {"role": "pod", "kubeconfig_file": str(kubeconfig), "namespaces": namespaces}
        ],
        "relabel_configs": [
            *(keep(f"pod_label_{key}", it) for key, it in spec["selector"]["matchLabels"].items()),
            keep("pod_container_port_name", endpoint["port"]),
            copy("namespace", "namespace"),
            copy("pod_container_name", "container"),
            copy("pod_name", "pod"),
            *map(in_snake_case, endpoint["relabelings"]),
        ],
    }
