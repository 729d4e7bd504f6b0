"""Losing data is always a person's decision."""

import re
import shlex

import pytest
from kube import run


@pytest.fixture
def cluster_id(zk):
    """Founds three members that hold /kept."""
    zk.apply()
    zk.wait_until_whole()
    with zk.client() as client:
        client.create("/kept", b"data")
    return zk.status()["clusterId"]


def test_a_deleted_ensemble_returns_with_all_its_members_and_data(zk, cluster_id):
    zk.delete("--cascade=foreground")
    assert zk.namespace.get("pods,statefulsets,services,poddisruptionbudgets") is None

    zk.apply(replicas=1)
    zk.wait_for("Ready", "True", "QuorumServing", saying="3 of 3")
    zk.wait_for("Progressing", "True", "ScalingUnsupported")
    assert zk.status()["clusterId"] == cluster_id
    with zk.client() as client:
        assert client.get("/kept")[0] == b"data"


def test_an_ensemble_may_be_applied_again_while_its_old_pods_stop(zk, cluster_id):
    old_pods = set(zk.pod_uids().values())
    zk.delete()
    zk.apply()
    zk.wait_for("Ready", "True", "QuorumServing", saying="3 of 3")
    assert old_pods.isdisjoint(zk.pod_uids().values())
    with zk.client() as client:
        assert client.get("/kept")[0] == b"data"


def test_a_member_that_loses_its_volume_is_refilled(zk, cluster_id):
    volume = zk.namespace.get("pvc/data-zk-0")["spec"]["volumeName"]
    zk.lose_volumes("zk-0")
    zk.wait_until_whole()

    assert zk.namespace.get("pvc/data-zk-0")["spec"]["volumeName"] != volume
    with zk.client("zk-0") as client:
        assert client.get("/kept")[0] == b"data"


def test_losing_every_volume_stops_the_ensemble_until_a_person_starts_afresh(zk, cluster_id):
    zk.delete()
    zk.namespace.kubectl("delete", "pvc", "--all")
    zk.apply()
    advice = zk.wait_for("Ready", "False", "MajorityLost", saying="3 of 3")
    with pytest.raises(TimeoutError):
        zk.wait_for("Ready", "True", "QuorumServing", seconds=5)
    assert [member["role"] for member in zk.status()["members"]] == ["Forming"] * 3

    zk.delete()
    run(*shlex.split(re.search("`(.*)`", advice)[1]))
    zk.apply()
    zk.wait_until_whole()
    assert zk.status()["clusterId"] != cluster_id
    with zk.client() as client:
        assert client.get_children("/") == ["zookeeper"]
