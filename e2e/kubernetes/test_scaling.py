"""Members come and go, and those that stay are not restarted."""

import pytest
from faults import dead, held_down, peers_cut_off
from kube import hold, wait_until
from load import UNNOTICED_SECONDS


def test_clients_do_not_notice_scaling_from_3_to_5_to_3_to_1_to_3(zk, load):
    zk.found()
    with load.running():
        for replicas in 5, 3, 1, 3:
            zk.scale(replicas)
            assert zk.voters() == list(range(replicas))
    assert load.longest_wait <= UNNOTICED_SECONDS
    zk.wait_for_events("MemberAdded", "VotersChanged", "MemberRemoved")


@pytest.mark.thorough
@pytest.mark.local_cluster
def test_shrinking_does_not_need_the_leaving_pod(zk, load):
    zk.found(replicas=5)
    with load.running(), held_down(zk, "zk-4"):
        zk.scale(3)
    assert load.longest_wait <= UNNOTICED_SECONDS


@pytest.mark.thorough
@pytest.mark.local_cluster
def test_shrinking_does_not_need_the_leaving_pods_node(zk, load, operator):
    zk.found()
    with load.running(), zk.restarting_nothing():
        with dead(zk.node("zk-2"), sparing=operator):
            zk.patch(replicas=2)
            wait_until(lambda: zk.voters() == [0, 1], "the removal to be committed")
        zk.wait_until_settled()


@pytest.mark.thorough
@pytest.mark.local_cluster
def test_newcomers_that_are_cut_off_get_no_vote_until_they_have_caught_up(zk, load):
    # Had the newcomers a vote, the one member would be no quorum.
    zk.found(replicas=1)
    with load.running(), zk.restarting_nothing():
        with peers_cut_off():
            zk.patch(replicas=3)
            wait_until(lambda: all(it.status() for it in zk.members()), "the newcomers to run")
            hold(lambda: zk.voters() == [0], "the one voter", seconds=15)
            zk.wait_for("Progressing", "True", "ScalingUp")
        zk.wait_until_settled()
    assert load.drops == []
    assert load.longest_wait <= UNNOTICED_SECONDS


@pytest.mark.thorough
def test_an_ensemble_grows_onto_volumes_kept_from_before(zk, load):
    zk.found(replicas=5)
    volumes = [zk.volume("zk-3"), zk.volume("zk-4")]
    with load.running():
        zk.scale(3)
        assert [zk.volume("zk-3"), zk.volume("zk-4")] == volumes
        zk.scale(5)
    assert load.longest_wait <= UNNOTICED_SECONDS
