"""The main job: install, apply, and hold locks through the loss of the leader."""

import time
from contextlib import ExitStack

import pytest
from contest import Contest
from ensembles import connected
from kube import REPOSITORY, wait_until


def test_five_clients_share_a_lock_while_the_leaders_pod_is_deleted(zk, show):
    applied = time.monotonic()
    zk.namespace.kubectl("apply", "-f", REPOSITORY / "examples/ensemble.yaml")
    zk.namespace.kubectl("wait", "--for=condition=Ready", "ensemble/zk", "--timeout=90s")
    seconds_to_ready = time.monotonic() - applied

    zk.wait_until_whole()
    service = zk.address()
    pods = [zk.address(f"zk-{ordinal}") for ordinal in range(3)]
    with ExitStack() as stack:
        # Every member starts with a client, so the leader's loss is sure to move a session.
        clients = [stack.enter_context(connected(f"{pods[n % 3]},{service}")) for n in range(5)]
        sessions = [client.client_id for client in clients]
        contest = Contest(clients)
        with contest.running(["/lock"] * 5):
            contest.wait_for_turns(10)
            leader = zk.status()["leader"]
            zk.namespace.kubectl("delete", "pod", leader)
            contest.wait_for_turns(10)
            zk.wait_until_whole()
            # A session that had failed to move would have expired by the end of this.
            time.sleep(12)
            contest.wait_for_turns(10)

        assert contest.fouls == set()
        assert [client.client_id for client in clients] == sessions
    assert contest.disconnects >= 1
    assert zk.status()["leader"] != leader

    show(f"Ready in {seconds_to_ready:.1f} s; turns {contest.turns}")
    assert seconds_to_ready < 10


def test_the_referee_sees_a_lock_that_does_not_exclude(zk):
    zk.apply(replicas=1)
    zk.wait_until_whole()
    with zk.client() as first, zk.client() as second:
        contest = Contest([first, second])
        with contest.running(["/one-lock", "/another"]):
            contest.wait_for_turns(10)
    assert contest.fouls == {"two holders", "out of turn", "lost update"}


@pytest.mark.thorough
def test_the_referee_sees_a_lost_session(zk):
    zk.apply(replicas=1)
    zk.wait_until_whole()
    address = zk.address()
    with connected(address) as client:
        contest = Contest([client])
        with contest.running([]):

            def session_is_lost():
                # Whoever resumes a session can close it, unless its owner takes it back first.
                if session := client.client_id:
                    with connected(address, session):
                        pass
                return contest.fouls

            wait_until(session_is_lost, "the session to be lost")
            wait_until(lambda: client.connected, "a new session")
    assert contest.fouls == {"lost session"}
