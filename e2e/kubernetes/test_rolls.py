"""Pods are replaced one at a time, and clients do not notice."""

import pytest
from ensembles import is_ready
from faults import dead, drained
from kube import hold
from load import UNNOTICED_SECONDS


@pytest.mark.parametrize(
    "change",
    [
        pytest.param({"config": {"maxClientCnxns": "77"}}, id="config"),
        pytest.param({"restartedAt": "now"}, id="restart", marks=pytest.mark.thorough),
    ],
)
def test_a_roll_changes_the_leader_once_and_drops_only_the_clients_of_a_stopping_member(
    zk, load, change
):
    zk.found()
    with load.running():
        zk.roll(**change)
    assert load.leader_changes <= 1
    assert load.stray_drops == []
    assert load.longest_wait <= UNNOTICED_SECONDS
    zk.wait_for_events("Applied", "MemberRestarted", "LeadershipHandedOff")

    for member in zk.members():
        with zk.client(member.pod) as client:
            assert ("maxClientCnxns=77\n" in client.command(b"conf")) == ("config" in change)


@pytest.mark.thorough
@pytest.mark.local_cluster
def test_clients_do_not_notice_a_drain_of_the_leaders_node(zk, load):
    zk.found()
    leader = zk.leader()
    with load.running():
        with drained(zk.node(leader)):
            assert zk.leader() != leader
        zk.wait_until_whole()
    assert load.stray_drops == []
    assert load.longest_wait <= UNNOTICED_SECONDS


@pytest.mark.thorough
def test_a_roll_to_a_missing_image_takes_one_member_down_says_why_and_can_be_reverted(zk, load):
    zk.found()
    before = zk.pod_uids().items()
    with load.running():
        zk.patch(image="localhost/paddock:missing")
        zk.wait_for("Progressing", "True", "Rolling", saying="localhost/paddock:missing")
        zk.wait_for("Degraded", "True", "MembersDown")
        hold(lambda: len(before & zk.pod_uids().items()) == 2, "two untouched pods", seconds=15)
        zk.wait_for("Ready", "True", "QuorumServing", saying="2 of 3")

        zk.patch(image=None)
        zk.wait_until_settled()
    assert len(before & zk.pod_uids().items()) == 2
    assert load.longest_wait <= UNNOTICED_SECONDS


@pytest.mark.thorough
@pytest.mark.local_cluster
def test_a_roll_requested_just_after_a_node_dies_keeps_the_quorum(zk, load, operator):
    zk.found()
    before, victim = zk.pod_uids(), zk.follower()
    survivors = {(pod, uid) for pod, uid in before.items() if pod != victim}
    with load.running():
        with dead(zk.node(victim), sparing=operator):
            assert is_ready(zk.pods()[victim]), "Kubernetes has noticed already"
            zk.patch(restartedAt="now")
            hold(lambda: survivors <= zk.pod_uids().items(), "the others to stay", seconds=30)
            zk.wait_for("Ready", "True", "QuorumServing", saying="2 of 3")
        zk.wait_until_settled()
    assert set(before.values()).isdisjoint(zk.pod_uids().values())
    # The dead member's own client waits for its timeout, but the others write on.
    assert load.longest_outage <= UNNOTICED_SECONDS


@pytest.mark.thorough
def test_a_paused_ensemble_is_left_alone_until_it_is_resumed(zk):
    zk.found(replicas=1)
    before = zk.pod_uids()
    zk.patch(paused=True, replicas=2, restartedAt="now")
    zk.wait_for("Progressing", "True", "Paused")
    hold(lambda: zk.pod_uids() == before, "the same pods", seconds=10)
    zk.wait_for("Ready", "True", "QuorumServing")

    zk.roll(paused=False)
    assert zk.voters() == [0, 1]
