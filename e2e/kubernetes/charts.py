"""The chart with values of a test's choosing."""

import json

import yaml  # type: ignore[import-untyped]
from kube import CHART, IMAGE, Json, Release, run

MONITORING = {
    "monitoring": {part: {"enabled": True} for part in ("podMonitors", "rules", "dashboard")}
}


def render(values: Json, release: str = "paddock", namespace: str = "ops") -> list[Json]:
    """The objects that the chart would install. It needs no cluster."""
    command = ("helm", "template", release, CHART, "--namespace", namespace, "--values", "-")
    return [it for it in yaml.safe_load_all(run(*command, stdin=json.dumps(values))) if it]


def of_kind(kind: str, objects: list[Json]) -> list[Json]:
    return [it for it in objects if it["kind"] == kind]


def install(release: Release, **values: Json) -> None:
    repository, tag = IMAGE.rsplit(":", 1)
    values["image"] = {"repository": repository, "tag": tag}
    command = ("helm", "upgrade", "--install", release.name, CHART, "--values", "-", "--wait")
    run(*command, "--namespace", release.namespace.name, stdin=json.dumps(values))
