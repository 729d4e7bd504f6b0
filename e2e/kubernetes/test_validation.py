"""What the API server accepts and refuses. These need only the CRD."""

import re

import pytest
from ensembles import manifest
from kube import CRD, REPOSITORY, CommandFailed, throwaway_release


@pytest.fixture(scope="module")
def api():
    with throwaway_release() as release:
        release.namespace.kubectl("apply", "-f", REPOSITORY / "crds")
        release.namespace.kubectl("wait", "--for=condition=Established", CRD)
        yield release.namespace


@pytest.fixture
def try_apply(api):
    return lambda *arguments: api.apply(manifest(*arguments), "--dry-run=server")


@pytest.fixture
def store(api):
    yield lambda spec: api.apply(manifest(spec))
    api.kubectl("delete", "ensemble/zk")


def refused(*complaints):
    """Expects a refusal that says these, in order."""
    return pytest.raises(CommandFailed, match=".*".join(map(re.escape, complaints)))


def test_an_empty_spec_gets_its_defaults(try_apply):
    assert try_apply({})["spec"] == {
        "replicas": 3,
        "storage": {"size": "10Gi"},
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}},
        "paused": False,
        "internalTls": {"certificateLifetime": "2160h", "caLifetime": "87600h"},
    }


def test_a_full_spec_is_accepted(try_apply):
    spec = {
        "replicas": 9,
        "image": "example.test/paddock:1",
        "imagePullPolicy": "Always",
        "imagePullSecrets": [{"name": "registry"}],
        "storage": {"size": "1.5Ti", "storageClassName": "fast"},
        "resources": {"requests": {"cpu": "0.5"}, "limits": {"cpu": 2, "memory": "1Gi"}},
        "config": {"4lw.commands.whitelist": "srvr, ruok", "serverCnxnFactory": "é\\"},
        "paused": True,
        "restartedAt": "after lunch",
        "internalTls": {"secretName": "ours", "certificateLifetime": "60s", "caLifetime": "0h3m"},
        "pod": {
            "labels": {"app.kubernetes.io/part-of": "search"},
            "annotations": {"example.test/note": "two\nlines"},
            "nodeSelector": {"pool": "a"},
            "tolerations": [{"operator": "Exists"}],
            "affinity": {"podAntiAffinity": {}},
            "topologySpreadConstraints": [
                {"maxSkew": 1, "topologyKey": "rack", "whenUnsatisfiable": "DoNotSchedule"}
            ],
            "priorityClassName": "high",
            "serviceAccountName": "zk",
            "securityContext": {"runAsUser": 1000},
            "initContainers": [{"name": "first", "image": "a"}],
            "containers": [{"name": "agent", "image": "a", "env": [{"name": "A", "value": "1"}]}],
            "volumes": [{"name": "scratch", "emptyDir": {}}],
            "volumeMounts": [{"name": "scratch", "mountPath": "/database"}],
        },
        "service": {"type": "LoadBalancer", "annotations": {"example.test/internal": "true"}},
        "networkPolicy": {
            "enabled": True,
            "clients": [{"ipBlock": {"cidr": "192.0.2.0/24"}}],
            "monitoring": [{"namespaceSelector": {}}],
        },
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
        ({"config": {"a": "1\ndataDir=/tmp"}}, "the value of a may not have a line break"),
        ({"config": {"a": "1", "b": "1\r"}}, "the value of b may not have a line break"),
        ({"config": {"sslQuorum": "false"}}, "the operator sets sslQuorum itself"),
        ({"config": {"ssl.quorum.protocol": "TLS"}}, "sets ssl.quorum.protocol itself"),
        ({"imagePullPolicy": "Often"}, "spec.imagePullPolicy: Unsupported value"),
        ({"service": {"type": "ExternalName"}}, "spec.service.type: Unsupported value"),
        ({"storage": {"storageClassName": "A B"}}, "spec.storage.storageClassName in body should"),
    ],
)
def test_a_bad_spec_is_refused(try_apply, spec, complaint):
    with refused(complaint):
        try_apply(spec)


@pytest.mark.parametrize(
    ("field", "value", "complaint"),
    [
        ("internalTls.certificateLifetime", "59s", "at least 1m"),
        ("internalTls.certificateLifetime", "90d", "should match"),
        ("internalTls.certificateLifetime", "29200h1s", "at most a third of caLifetime"),
        ("internalTls.caLifetime", "9999999h", "should match"),
        ("internalTls.secretName", "zk-tls", "which the operator writes"),
        ("internalTls.secretName", "zk-ca", "which the operator writes"),
        ("pod.labels", {"app.kubernetes.io/instance": "a"}, "sets app.kubernetes.io/instance"),
        ("pod.labels", {"apps.kubernetes.io/pod-index": "7"}, "sets apps.kubernetes.io/pod-index"),
        ("pod.labels", {"paddock.dev/a": "b"}, "sets paddock.dev/a itself"),
        ("pod.labels", {"team": "a b"}, "should match"),
        ("pod.annotations", {"paddock.dev/revision": "1"}, "sets paddock.dev/revision itself"),
        ("service.annotations", {"paddock.dev/digest": "1"}, "sets paddock.dev/digest itself"),
        ("pod.containers", [{"name": "paddock"}], "uses the name paddock itself"),
        ("pod.containers", [{"image": "a"}], "name: Required value"),
        ("pod.containers", [{"name": "a"}, {"name": "a"}], "Duplicate value"),
        ("pod.initContainers", [{"name": "paddock"}], "uses the name paddock itself"),
        ("pod.volumes", [{"name": "data"}], "uses the name data itself"),
        ("pod.volumes", [{"name": "config"}], "uses the name config itself"),
        ("pod.volumes", [{"name": "tls"}], "uses the name tls itself"),
        ("pod.volumeMounts", [{"name": "a", "mountPath": "/data/log"}], "the operator mounts"),
        ("pod.volumeMounts", [{"name": "a", "mountPath": "/etc/paddock-tls"}], "operator mounts"),
        # The operator could not read these.
        ("pod.tolerations", [{"tolerationSeconds": "soon"}], "must be of type integer"),
        ("pod.tolerations", [{"tolerationSeconds": 2**63}], "must be of type integer"),
        ("pod.tolerations", [None], "must be of type object"),
        ("pod.topologySpreadConstraints", [{"maxSkew": 2**31}], "less than or equal to"),
    ],
)
def test_a_refusal_names_the_field(try_apply, field, value, complaint):
    section, name = field.split(".")
    with refused(f"spec.{field}", complaint):
        try_apply({section: {name: value}})


@pytest.mark.parametrize(
    ("before", "after", "field"),
    [
        ({"size": "2Gi"}, {"size": "1Gi"}, "size"),
        ({"size": "1Gi"}, {"size": "1G"}, "size"),
        (None, {"size": "9Gi"}, "size"),
        ({"size": "11Gi"}, {}, "size"),
        ({"size": "11Gi"}, None, "size"),
        ({"storageClassName": "a"}, {"storageClassName": "b"}, "storageClassName"),
        (None, {"storageClassName": "a"}, "storageClassName"),
        (None, {"storageClassName": ""}, "storageClassName"),
        ({"storageClassName": "a"}, {}, "storageClassName"),
        ({"storageClassName": "a"}, None, "storageClassName"),
    ],
)
def test_a_volume_keeps_its_class_and_never_shrinks(store, before, after, field):
    store({} if before is None else {"storage": before})
    with refused(f"spec.storage.{field}", "cannot"):
        store({} if after is None else {"storage": after})


def test_a_volume_may_grow(store):
    for size in ("900Mi", "1Gi", "1024Mi", "1.5Ti"):
        storage = {"size": size, "storageClassName": "a"}
        assert store({"storage": storage})["spec"]["storage"] == storage


def test_kubectl_scale_keeps_to_the_bounds(api, store):
    store({})
    for replicas in (0, 10):
        with refused("spec.replicas in body should be"):
            api.kubectl("scale", "ensemble/zk", f"--replicas={replicas}")
    api.kubectl("scale", "ensemble/zk", "--replicas=9")
    assert api.get("ensemble/zk")["spec"]["replicas"] == 9


@pytest.mark.parametrize(
    "example", sorted(REPOSITORY.glob("examples/*.yaml")), ids=lambda it: it.name
)
def test_the_examples_are_accepted(api, example):
    documents = example.read_text().split("\n---\n")
    ensembles = "\n---\n".join(it for it in documents if "\nkind: Ensemble\n" in it)
    assert "created" in api.kubectl("apply", "--dry-run=server", "-f", "-", stdin=ensembles)


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("z" * 53, "at most 52 characters"), ("1zk", "start with a letter"), ("z.k", "no dots")],
)
def test_a_name_that_cannot_work_is_refused(try_apply, name, complaint):
    with pytest.raises(CommandFailed, match=complaint):
        try_apply({}, name)
