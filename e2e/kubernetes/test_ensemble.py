"""What the operator does with an Ensemble, and what it says about it."""

import re

import pytest
from ensembles import manifest
from kube import wait_until


def test_the_status_describes_the_ensemble(zk):
    zk.found()

    status = zk.status()
    roles = {member["name"]: member["role"] for member in status["members"]}
    assert list(roles) == ["zk-0", "zk-1", "zk-2"]
    assert roles.pop(status["leader"]) == "Leader"
    assert set(roles.values()) == {"Follower"}
    assert re.fullmatch("[0-9a-f]{16}", status["clusterId"])
    assert [member["lag"] for member in status["members"]] == [0, 0, 0]
    connect = f"zk.{zk.namespace.name}.svc:2181"
    row = zk.namespace.kubectl("get", "ensembles", "--no-headers").split()
    assert row[:-1] == ["zk", "True", "3", "3", status["leader"], "UpToDate", connect]

    nodes = {pod["spec"]["nodeName"] for pod in zk.namespace.get("pods")["items"]}
    usable = [it for it in zk.namespace.get("nodes")["items"] if not it["spec"].get("taints")]
    assert len(nodes) == min(3, len(usable))
    allowed = "--for=jsonpath={.status.disruptionsAllowed}=1"
    zk.namespace.kubectl("wait", allowed, "poddisruptionbudget/zk")

    report = zk.namespace.kubectl("exec", "zk-0", "--", "paddock", "status")
    assert re.search(rf"^Leader\W+(member )?{status['leader'][-1]}\b", report, re.MULTILINE), report


@pytest.mark.thorough
def test_the_longest_name_works(zk):
    name = "z" * 52
    zk.namespace.apply(manifest({"replicas": 1}, name))
    zk.namespace.kubectl("wait", "--for=condition=Ready", f"ensemble/{name}", "--timeout=90s")
    assert zk.namespace.get(f"ensemble/{name}")["status"]["leader"] == f"{name}-0"


def test_a_setting_that_the_server_refuses_is_reported_and_can_be_corrected(zk):
    zk.apply(replicas=1, config={"tickTime": "soon"})
    zk.wait_for("Progressing", "True", "ConfigInvalid", saying="tickTime=soon")
    assert zk.namespace.get("configmap/zk") is None

    # Only the server can tell that a file is missing.
    zk.apply(replicas=1, config={"java.security.auth.login.config": "/no-jaas"})
    assert "zk-0: it exited" in zk.wait_for("Ready", "False", "Founding", saying="/no-jaas")

    zk.apply(replicas=1)
    zk.wait_for("Progressing", "False", "UpToDate")


@pytest.mark.thorough
def test_a_spec_that_kubernetes_refuses_is_reported(zk):
    zk.apply(resources={"requests": {"cpu": 2}, "limits": {"cpu": 1}})
    zk.wait_for("Progressing", "True", "ApplyRefused", saying="less than or equal to cpu limit")


def test_someone_elses_service_is_left_alone(zk):
    zk.namespace.kubectl("create", "service", "clusterip", "zk", "--tcp=2181")
    theirs = zk.namespace.get("service/zk")
    zk.apply(replicas=1)
    zk.wait_for("Progressing", "True", "NameTaken", saying="Service zk exists")
    assert zk.namespace.get("service/zk") == theirs
    assert zk.namespace.get("statefulset/zk") is None

    zk.namespace.kubectl("delete", "service/zk")
    zk.wait_for("Ready", "True", "QuorumServing")


def test_edited_and_deleted_objects_are_restored(zk):
    zk.apply(replicas=1)
    zk.wait_until_whole()
    settings = zk.namespace.get("configmap/zk")["data"]
    assert f"paddock.clusterId={zk.status()['clusterId']}\n" in settings["zoo.cfg"]

    def is_restored():
        return (zk.namespace.get("configmap/zk") or {}).get("data") == settings

    zk.namespace.patch("configmap/zk", {"data": {"zoo.cfg": ""}})
    wait_until(is_restored, "the edit to be undone")
    zk.namespace.kubectl("delete", "configmap/zk")
    wait_until(is_restored, "the ConfigMap to return")
