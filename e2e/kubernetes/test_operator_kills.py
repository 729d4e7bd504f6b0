"""The operator is killed at random moments of each kind of change, and the change completes."""

from contextlib import contextmanager

import pytest
from certificates import create_own_secret, switch_secret
from faults import killed_at_random

pytestmark = [pytest.mark.thorough, pytest.mark.local_cluster]


@pytest.fixture
def kills(operator, request, show):
    """A block during which the operator is killed, at least once."""

    @contextmanager
    def kills():
        seed = request.config.getoption("--seed")
        with killed_at_random(operator, f"{seed} {request.node.name}") as delays:
            yield
        show(f"seed {seed}: killed after {delays} s of work")
        assert delays, "the change was over before the first kill"

    return kills


def test_a_roll(zk, load, kills):
    zk.found()
    with load.running(), kills():
        zk.roll()
    assert load.stray_drops == []


@pytest.mark.parametrize(("before", "after"), [(3, 5), (5, 3), (3, 1)])
def test_scaling(zk, load, kills, before, after):
    zk.found(replicas=before)
    with load.running(), kills():
        zk.scale(after)


def test_replacing_a_volume(zk, load, kills):
    zk.found()
    with load.running(), kills():
        zk.replace_volume(zk.leader())
        zk.wait_until_settled()


def test_a_recovery(zk, load, kills):
    zk.found()
    with load.running_through_a_recovery():
        zk.lose_volumes("zk-1", "zk-2")
        zk.wait_for("Ready", "False", "MajorityLost")
        with kills():
            zk.recover()


def test_a_switch_of_certificates(zk, load, kills, tmp_path):
    zk.found()
    secret = create_own_secret(zk, tmp_path)
    with load.running(), kills():
        switch_secret(zk, secret)
    assert load.drops == []
