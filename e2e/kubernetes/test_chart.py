"""Both ways to install, and what becomes of the CRD."""

import shutil

import pytest
from ensembles import Ensemble
from kube import CHART, CRD, REPOSITORY, throwaway_release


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
    zk.apply(replicas=5)
    zk.wait_for("Progressing", "True", "ScalingUnsupported")
