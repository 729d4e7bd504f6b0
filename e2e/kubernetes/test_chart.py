"""The ways to install, what becomes of the CRD, and the operator as a process."""

import json
import shutil
import time

import pytest
from charts import install, of_kind, render
from ensembles import Ensemble, manifest
from faults import signal
from kube import (
    CHART,
    CRD,
    REPOSITORY,
    CommandFailed,
    Release,
    throwaway_namespace,
    throwaway_release,
    wait_until,
)


@pytest.fixture
def release():
    with throwaway_release() as release:
        yield release


def test_the_crd_may_be_applied_before_the_chart(release, namespace):
    namespace.kubectl("apply", "-f", REPOSITORY / "crds")
    assert "kubectl apply -f crds/" in release.install()

    zk = Ensemble(namespace)
    zk.apply(replicas=1)
    assert zk.wait_for("Ready", "True", "QuorumServing") == "1 of 1 members serve."


def test_an_upgrade_updates_the_crd(release, tmp_path):
    def first_column():
        version = release.namespace.get(CRD)["spec"]["versions"][0]
        return version["additionalPrinterColumns"][0]["name"]

    older_chart = shutil.copytree(CHART, tmp_path / "chart")
    crd = older_chart / "files/ensembles.yaml"
    crd.write_text(crd.read_text().replace("name: Ready\n", "name: Older\n"))
    release.install(older_chart)
    assert first_column() == "Older"

    release.install()
    assert first_column() == "Ready"


@pytest.mark.thorough
def test_an_ensemble_outlives_the_release_and_recovers_without_it(release, namespace):
    release.install()
    zk = Ensemble(namespace)
    zk.apply()
    zk.wait_until_whole()
    with zk.client() as client:
        client.create("/kept", b"data")

    release.uninstall()
    assert release.namespace.get("deployments") is None
    namespace.kubectl("delete", "pods", "--all")
    with zk.client() as client:
        assert client.get("/kept")[0] == b"data"

    assert "kubectl apply -f crds/" not in release.install()
    zk.apply(replicas=4)
    zk.wait_until_settled()
    assert zk.voters() == [0, 1, 2, 3]


def pods(release):
    found = release.namespace.get("pods")["items"]
    return {it["metadata"]["name"]: it for it in found if "deletionTimestamp" not in it["metadata"]}


def metrics(release, pod):
    path = f"/api/v1/namespaces/{release.namespace.name}/pods/{pod}:8080/proxy/metrics"
    return release.namespace.kubectl("get", "--raw", path)


def leaders(release, among):
    return [pod for pod in among if "paddock_operator_is_leader 1" in metrics(release, pod)]


def test_a_standby_takes_over_at_once_from_a_replica_that_stops(release, namespace):
    install(release, replicas=2)
    (leader,) = leaders(release, pods(release))
    (standby,) = pods(release).keys() - {leader}
    zk = Ensemble(namespace)
    zk.apply(replicas=1)
    zk.wait_for("Ready", "True", "QuorumServing")
    assert "paddock_operator_passes_total 0\n" in metrics(release, standby)

    # With no room for a third pod, only the standby can take over.
    release.namespace.kubectl("create", "quota", "none", "--hard=pods=0")
    wait_until(lambda: release.namespace.get("quota/none")["status"], "the quota to hold")
    release.namespace.kubectl("delete", "pod", leader, "--wait=false")
    wait_until(lambda: leaders(release, [standby]), "the standby to lead", 8)
    namespace.kubectl("delete", "service/zk")
    wait_until(lambda: namespace.get("service/zk"), "the new leader to act", 8)


@pytest.mark.local_cluster
@pytest.mark.thorough
def test_a_killed_container_resumes_its_lease_at_once(release, namespace):
    release.install()
    signal(release.running_pod(), "KILL")
    zk = Ensemble(namespace)
    zk.apply(replicas=1)
    wait_until(zk.status, "the operator to act again", 10)
    assert release.running_pod()["status"]["containerStatuses"][0]["restartCount"] == 1


@pytest.mark.thorough
def test_a_silent_holder_keeps_the_lease_until_it_expires(release):
    install(release, replicas=2)
    replicas = list(pods(release))
    before = time.monotonic()
    release.namespace.patch(f"lease/{release.name}-operator", {"spec": {"holderIdentity": "gone"}})
    wait_until(lambda: not leaders(release, replicas), "the leader to yield", 8)
    wait_until(lambda: leaders(release, replicas), "a replica to take over", 25)
    assert time.monotonic() - before >= 15
    assert len(leaders(release, replicas)) == 1


@pytest.mark.thorough
def test_a_holder_that_cannot_renew_stops_acting_before_its_lease_expires(release, namespace):
    release.install()
    (pod,) = pods(release)
    release.namespace.kubectl("delete", f"rolebinding/{release.name}-operator-lease")
    wait_until(lambda: not leaders(release, [pod]), "the holder to stop", 12)
    zk = Ensemble(namespace)
    zk.apply(replicas=1)
    release.namespace.kubectl("wait", f"pod/{pod}", "--for=condition=Ready=false")
    time.sleep(1)
    assert namespace.get("configmap/zk") is None

    release.install()
    zk.wait_for("Ready", "True", "QuorumServing")
    assert pods(release)[pod]["status"]["containerStatuses"][0]["restartCount"] == 0


@pytest.mark.thorough
def test_an_ensemble_that_the_operator_cannot_parse_holds_up_no_other(release, namespace):
    release.install()
    (pod,) = pods(release)
    # As if the CRD were of a later version, which allows more members.
    field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/replicas"
    patch = [{"op": "replace", "path": field, "value": {"type": "integer", "default": 3}}]
    namespace.kubectl("patch", CRD, "--type=json", "--patch", json.dumps(patch))
    namespace.apply(manifest({"replicas": 300}, name="later"))

    zk = Ensemble(namespace)
    zk.apply(replicas=1)
    zk.wait_for("Ready", "True", "QuorumServing")
    series = f'paddock_ensemble_failed_passes{{namespace="{namespace.name}",ensemble="later"}} '
    assert int(metrics(release, pod).split(series)[1].split()[0]) > 0
    assert "300" in next(line for line in release.log().splitlines() if "a pass failed" in line)

    namespace.kubectl("delete", "ensemble/later")
    wait_until(lambda: series not in metrics(release, pod), "its series to go", 15)


@pytest.mark.thorough
def test_releases_for_one_namespace_each_share_a_cluster(release, namespace):
    with throwaway_namespace() as own, throwaway_namespace() as unwatched:
        neighbour = Release(own)
        install(release, watchNamespace=namespace.name)
        install(neighbour, watchNamespace=own.name)
        ensembles = [Ensemble(it) for it in (unwatched, namespace, own)]
        for zk in ensembles:
            zk.apply(replicas=1)
        for zk in ensembles[1:]:
            zk.wait_for("Ready", "True", "QuorumServing")

        assert ensembles[0].status() == {}
        rights = namespace.kubectl("get", "clusterroles,clusterrolebindings", "-o", "name")
        for it in (release, neighbour):
            assert it.name not in rights
            assert "forbidden" not in it.log()


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"replica": 2}, "replica"),
        ({"image": {"repo": "x"}}, "repo"),
        ({"log": {"level": "loud"}}, "/log/level"),
        ({"watchNamespace": "a,b"}, "/watchNamespace"),
        ({"podLabels": {"tier": 1}}, "/podLabels/tier"),
        ({"monitoring": {"podMonitor": {"enabled": True}}}, "podMonitor"),
        ({"monitoring": {"rules": {"enabled": True, "without": ["Nope"]}}}, "no alert named Nope"),
    ],
)
def test_a_mistake_in_the_values_is_refused_by_name(values, named):
    with pytest.raises(CommandFailed) as refusal:
        render(values)
    assert named in str(refusal.value).split("\n", 1)[1]


def test_pod_values_reach_the_pod_as_they_were_written():
    spec = {
        "imagePullSecrets": [{"name": "registry"}],
        "nodeSelector": {"fast": "true"},
        "tolerations": [{"operator": "Exists"}],
        "affinity": {"nodeAffinity": {}},
        "topologySpreadConstraints": [{"maxSkew": 1}],
        "priorityClassName": "1000",
    }
    labels = {"team": "007", "app.kubernetes.io/name": "another"}
    annotations = {"note": "{{ .Release.Name }}\nreplicas: 0"}
    objects = render(spec | {"podLabels": labels, "podAnnotations": annotations})
    pod = of_kind("Deployment", objects)[0]["spec"]["template"]

    assert {field: pod["spec"][field] for field in spec} == spec
    assert pod["metadata"]["annotations"] == annotations
    assert pod["metadata"]["labels"]["team"] == "007"
    assert pod["metadata"]["labels"]["app.kubernetes.io/name"] == "paddock-operator"
