"""The load's referee and its measurements can fail."""

import time
from contextlib import ExitStack

import pytest
from faults import held_down
from load import LOST_EPHEMERAL, LOST_SESSION, LOST_WRITE, MEMBERS_DIFFER, UNNOTICED_SECONDS
from members import identical
from writer import WRITES

from wire import Connection, Op, Request


def test_it_sees_a_lost_write_a_lost_session_and_a_stray_drop(zk, load):
    zk.found(replicas=1)
    with pytest.raises(AssertionError, match="fouls"), load.running():
        with zk.client() as client:
            client.delete(f"{WRITES}/0/1")
        # Whoever resumes a session can close it, unless its owner takes it back first.
        for _ in range(20):
            try:
                with Connection(zk.address(), resume=load.sessions[1]) as thief:
                    thief.call(Request(Op.CLOSE_SESSION))
                break
            except ConnectionError:
                continue
    assert load.fouls == {LOST_WRITE, LOST_SESSION, LOST_EPHEMERAL}
    assert load.stray_drops[0][0] == "zk-0"

    status = zk.member(0).status()
    assert identical([status, status])
    assert not identical([status, status | {"digest": "0"}])
    assert not identical([status, status | {"zxid": 0}])


@pytest.mark.thorough
def test_it_measures_the_outage_of_a_lone_member(zk, load):
    zk.found(replicas=1)
    with load.running():
        zk.namespace.kubectl("delete", "pod/zk-0")
        zk.wait_until_whole()
        zk.address()
        time.sleep(2)
    assert load.longest_wait >= load.longest_outage > UNNOTICED_SECONDS
    assert load.leader_changes == 1
    assert [pod for pod, _ in load.drops] == ["zk-0"] * 3
    assert load.stray_drops == []


@pytest.mark.thorough
@pytest.mark.local_cluster
def test_it_sees_a_member_that_is_not_level(zk, load):
    zk.found()
    with ExitStack() as until_judged, pytest.raises(AssertionError, match="fouls"), load.running():
        until_judged.enter_context(held_down(zk, "zk-2"))
    assert load.fouls == {MEMBERS_DIFFER}
