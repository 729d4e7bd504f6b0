"""A lost minority is rebuilt unattended. A lost majority waits for a person."""

import pytest
from faults import held_down, overwrite_with_garbage, peers_cut_off
from kube import hold, wait_until
from load import UNNOTICED_SECONDS
from writer import OWNERS


def none_serves(zk):
    return not any((member.status() or {}).get("ready") for member in zk.members())


def test_the_leader_and_then_pod_0_lose_their_volumes_and_return_with_all_the_data(zk, load):
    zk.found()
    with load.running():
        for pod in zk.leader(), "zk-0":
            volume = zk.volume(pod)
            zk.lose_volumes(pod)
            zk.wait_until_whole()
            assert zk.volume(pod) != volume
    assert load.longest_wait <= UNNOTICED_SECONDS


@pytest.mark.thorough
def test_deleting_the_leaders_claim_is_enough_to_replace_its_volume(zk, load):
    zk.found()
    with load.running():
        zk.replace_volume(zk.leader())
    assert load.longest_wait <= UNNOTICED_SECONDS
    zk.wait_for_events("VolumeReplaced")


@pytest.mark.thorough
def test_a_claim_whose_volume_is_gone_is_replaced_unattended(zk, load):
    zk.found()
    volume = zk.volume("zk-1")
    with load.running():
        zk.namespace.kubectl("delete", f"pv/{volume}", "--wait=false")
        zk.namespace.patch(f"pv/{volume}", {"metadata": {"finalizers": None}})
        wait_until(lambda: zk.volume("zk-1") not in (volume, None), "a new volume")
        zk.wait_until_whole()
    assert load.longest_wait <= UNNOTICED_SECONDS


@pytest.mark.thorough
def test_claims_kept_from_a_larger_size_can_be_recovered_from(zk):
    zk.found()
    with zk.client() as client:
        client.create("/kept", b"data")
    zk.scale(1)
    zk.lose_volumes("zk-0")
    zk.wait_for("Ready", "False", "MajorityLost", saying="raise spec.replicas")

    zk.patch(replicas=3)
    zk.wait_for("Ready", "False", "MajorityLost", saying="paddock.dev/recover")
    zk.recover()
    with zk.client() as client:
        assert client.get("/kept")[0] == b"data"


@pytest.mark.thorough
@pytest.mark.local_cluster
@pytest.mark.parametrize("files", ["log-*", "*"], ids=["log", "everything"])
def test_a_damaged_volume_heals(zk, load, files):
    zk.found()
    node = zk.node("zk-1")
    with load.running():
        with held_down(zk, "zk-1"):
            overwrite_with_garbage(zk, "zk-1", node, files)
        zk.wait_until_whole()


@pytest.mark.thorough
@pytest.mark.local_cluster
def test_a_minute_without_a_quorum_restarts_no_container_and_heals_by_itself(zk, load):
    zk.found()
    with load.running(), zk.restarting_nothing():
        with peers_cut_off():
            zk.wait_for("Ready", "False", "NoQuorum")
            hold(lambda: none_serves(zk), "no member to serve", seconds=60)
        zk.wait_until_settled()
    assert load.longest_outage > 60


def test_losing_two_of_three_volumes_stops_the_ensemble_until_the_advised_step(zk, load):
    zk.found()
    former_id = zk.status()["clusterId"]
    with load.running_through_a_recovery():
        zk.lose_volumes("zk-0", "zk-1")
        zk.wait_for("Ready", "False", "MajorityLost")
        wait_until(lambda: none_serves(zk), "the survivor to stop serving")
        hold(lambda: none_serves(zk), "no member to serve", seconds=5)
        former_zxid = zk.member(2).status()["zxid"]
        zk.recover()

    with zk.client() as client:
        assert client.get_children(OWNERS) == []
        assert client.create("/after", include_data=True)[1].czxid > former_zxid
    recovery = zk.status()["lastRecovery"]
    assert recovery["formerClusterId"] == former_id
    assert "lost" in recovery["message"]
    zk.wait_for_events("RecoveryStarted", "Recovered")
