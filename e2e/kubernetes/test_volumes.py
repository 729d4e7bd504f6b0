"""Losing data is always a person's decision."""

import pytest
from ensembles import INSTANCE, commands_in
from kube import run, wait_until


@pytest.fixture
def cluster_id(zk):
    """Founds three members that hold /kept."""
    zk.apply()
    zk.wait_until_whole()
    with zk.client() as client:
        client.create("/kept", b"data")
    return zk.status()["clusterId"]


def test_a_deleted_ensemble_returns_with_all_its_members_and_data_and_then_scales(zk, cluster_id):
    zk.delete("--cascade=foreground")
    kinds = "pods,statefulsets,services,poddisruptionbudgets"
    assert zk.namespace.items(kinds, f"--selector={INSTANCE}=zk") == []

    zk.apply(replicas=1)
    wait_until(lambda: len(zk.pods()) == 3, "every kept member to start")
    zk.wait_until_settled()
    assert zk.status()["clusterId"] == cluster_id
    with zk.client() as client:
        assert client.get("/kept")[0] == b"data"


@pytest.mark.thorough
def test_an_ensemble_may_be_applied_again_while_its_old_pods_stop(zk, cluster_id):
    old_pods = set(zk.pod_uids().values())
    zk.delete()
    zk.apply()
    zk.wait_for("Ready", "True", "QuorumServing", saying="3 of 3")
    assert old_pods.isdisjoint(zk.pod_uids().values())
    with zk.client() as client:
        assert client.get("/kept")[0] == b"data"


@pytest.mark.thorough
def test_volumes_that_cannot_be_expanded_grow_by_being_replaced_one_by_one(zk, load):
    zk.found()
    storage_class = zk.namespace.get("pvc/data-zk-0")["spec"]["storageClassName"]
    if zk.namespace.get(f"storageclass/{storage_class}").get("allowVolumeExpansion"):
        pytest.skip(f"the volumes of class {storage_class} can be expanded")

    with load.running():
        zk.patch(storage={"size": "11Gi"})
        for member in zk.members():
            zk.wait_for("Progressing", "True", "ResizeRefused")
            zk.replace_volume(member.pod)
        zk.wait_until_settled()
    sizes = [claim["status"]["capacity"]["storage"] for claim in zk.namespace.items("pvc")]
    assert sizes == ["11Gi"] * 3


@pytest.mark.thorough
@pytest.mark.local_cluster
def test_volumes_that_can_be_expanded_grow_in_place(zk, request):
    def allow_expansion(allowed):
        zk.namespace.patch("storageclass/standard", {"allowVolumeExpansion": allowed})

    def requested():
        return [it["spec"]["resources"]["requests"] for it in zk.namespace.items("pvc")]

    allow_expansion(True)
    request.addfinalizer(lambda: allow_expansion(None))
    zk.found()
    larger = {"storage": "11Gi"}
    with zk.restarting_nothing():
        zk.patch(storage={"size": "11Gi"})
        wait_until(lambda: requested() == [larger] * 3, "every claim to ask for more")
        zk.wait_for("Progressing", "True", "Resizing")

        # The local cluster has no resizer, so the test does its part.
        for pod in zk.pods():
            zk.namespace.patch(f"pv/{zk.volume(pod)}", {"spec": {"capacity": larger}})
            grown = {"status": {"capacity": larger, "conditions": None}}
            zk.namespace.patch(f"pvc/data-{pod}", grown, "--subresource=status")
        zk.wait_until_settled()
    zk.wait_for_events("VolumeResized")


def test_losing_every_volume_stops_the_ensemble_until_a_person_starts_afresh(zk, cluster_id):
    zk.delete()
    zk.namespace.kubectl("delete", "pvc", "--all")
    zk.apply()
    advice = zk.wait_for("Ready", "False", "MajorityLost", saying="3 of 3")
    with pytest.raises(TimeoutError):
        zk.wait_for("Ready", "True", "QuorumServing", seconds=5)
    assert [member["role"] for member in zk.status()["members"]] == ["Forming"] * 3

    zk.delete()
    run(*commands_in(advice)[-1])
    assert zk.namespace.items("configmaps,pvc", f"--selector={INSTANCE}=zk") == []
    assert zk.namespace.items("secrets") == []
    zk.apply()
    zk.wait_until_whole()
    assert zk.status()["clusterId"] != cluster_id
    with zk.client() as client:
        assert client.get_children("/") == ["zookeeper"]
