"""What the API server accepts and refuses."""

import re

import pytest
from ensembles import manifest
from kube import CommandFailed, throwaway_namespace


@pytest.fixture(scope="module")
def try_apply(operator):
    with throwaway_namespace() as namespace:
        yield lambda *arguments: namespace.apply(manifest(*arguments), "--dry-run=server")


def test_an_empty_spec_gets_its_defaults(try_apply):
    assert try_apply({})["spec"] == {
        "replicas": 3,
        "storage": {"size": "10Gi"},
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
    }


def test_a_full_spec_is_accepted(try_apply):
    spec = {
        "replicas": 9,
        "image": "example.test/paddock:1",
        "storage": {"size": "1.5Ti"},
        "resources": {"requests": {"cpu": "0.5"}, "limits": {"cpu": 2, "memory": "1Gi"}},
        "config": {"4lw.commands.whitelist": "srvr, ruok", "serverCnxnFactory": "é\\"},
    }
    assert try_apply(spec, "z" * 52)["spec"] == spec


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"replicas": 0}, "spec.replicas in body should be greater than or equal to 1"),
        ({"replicas": 10}, "spec.replicas in body should be less than or equal to 9"),
        ({"image": ""}, "spec.image in body should match"),
        ({"storage": {"size": "10"}}, "spec.storage.size in body should match"),
        ({"resources": {"limits": {"cpu": "lots"}}}, "spec.resources.limits.cpu in body should"),
        ({"config": {"dataDir": "/tmp"}}, "the operator sets dataDir itself"),
        ({"config": {"server.4": "a:1:2"}}, "the operator sets server.4 itself"),
        ({"config": {"zookeeper.clientPort": "1"}}, "sets zookeeper.clientPort itself"),
        ({"config": {"dataDir=/tmp": ""}}, "a key may have only letters"),
        ({"config": {"a\n": "1"}}, "a key may have only letters"),
        ({"config": {"a": "1\ndataDir=/tmp"}}, "may not have a line break"),
        ({"config": {"a": "1\r"}}, "may not have a line break"),
    ],
)
def test_a_bad_spec_is_refused(try_apply, spec, complaint):
    with pytest.raises(CommandFailed, match=re.escape(complaint)):
        try_apply(spec)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("z" * 53, "at most 52 characters"), ("1zk", "start with a letter"), ("z.k", "no dots")],
)
def test_a_name_that_cannot_work_is_refused(try_apply, name, complaint):
    with pytest.raises(CommandFailed, match=complaint):
        try_apply({}, name)
