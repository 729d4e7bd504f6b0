"""The operator is quiet, quick and small, however many Ensembles it has and however they fare."""

import re
import time
from contextlib import ExitStack

import pytest
from ensembles import Ensemble, manifest
from faults import frozen, peak_resident_mib
from kube import run, wait_until

SMALL = {"replicas": 1, "resources": {"requests": {"cpu": "5m", "memory": "16Mi"}}}
KINDS = "ensembles,statefulsets,pods,pvc,services,configmaps,secrets,poddisruptionbudgets"

pytestmark = pytest.mark.thorough


def seconds_to_react(ensemble):
    """From a change of the spec until the status describes it. It includes two runs of kubectl."""
    generation = ensemble.namespace.get(str(ensemble))["metadata"]["generation"] + 1
    observed = f"--for=jsonpath={{.status.observedGeneration}}={generation}"
    started = time.monotonic()
    ensemble.patch(service={"annotations": {"generation": str(generation)}})
    ensemble.namespace.kubectl("wait", observed, str(ensemble))
    return time.monotonic() - started


def test_a_settled_ensemble_causes_no_api_writes(zk, load, operator):
    def traces_of_writes():
        # The API server also counts the writes that change nothing, though not by whom.
        counts = re.findall(
            r'^apiserver_request_total\{.*(?:"paddock.dev".*"(?:PATCH|PUT)"|verb="APPLY").*',
            run("kubectl", "get", "--raw=/metrics"),
            re.MULTILINE,
        )
        return (
            [it for it in counts if 'resource="leases"' not in it],
            [it["metadata"]["resourceVersion"] for it in zk.namespace.items(f"{KINDS},events")],
            [line for line in operator.log().splitlines() if zk.namespace.name in line],
        )

    # The API server respells this quantity, which must not look like a change.
    zk.found(resources={"requests": {"cpu": "0.05"}})
    with load.running():
        time.sleep(3)
        before = traces_of_writes()
        assert before[0], "the API server counted none of the writes of the founding"
        time.sleep(30)
        assert traces_of_writes() == before


@pytest.mark.local_cluster
def test_broken_ensembles_do_not_delay_another(zk, show):
    hung, unpullable = Ensemble(zk.namespace, "hung"), Ensemble(zk.namespace, "unpullable")
    unpullable.apply(image="localhost/paddock:missing")
    hung.found()
    zk.found(replicas=1)
    with ExitStack() as stack:
        for pod in hung.pods().values():
            stack.enter_context(frozen(pod))
        reactions = []
        for count in range(3):
            # Each of these starts a pass that waits for the members in vain.
            hung.namespace.kubectl("annotate", "pods", "--all", "--overwrite", f"poke={count}")
            reactions.append(seconds_to_react(zk))
    show(f"slowest reaction {max(reactions):.2f} s")
    assert max(reactions) < 1


@pytest.mark.local_cluster
def test_with_50_ensembles_it_stays_under_50_mib_and_reacts_within_a_second(zk, operator, show):
    pod, names = operator.running_pod(), [f"zk{n}" for n in range(50)]
    ensembles = [manifest(SMALL, name) for name in names]
    zk.namespace.apply({"apiVersion": "v1", "kind": "List", "items": ensembles})
    zk.namespace.kubectl("wait", "--for=condition=Ready", "ensembles", "--all", "--timeout=280s")
    reactions = [seconds_to_react(Ensemble(zk.namespace, name)) for name in names[::10]]
    # Long enough for every Ensemble to be looked at again.
    time.sleep(30)
    peak = peak_resident_mib(pod)

    # So many pods would slow the next test down while they stop.
    zk.namespace.kubectl("delete", "ensembles", "--all", "--wait=false")
    wait_until(lambda: not zk.namespace.kubectl("get", "pods", "-o=name"), "them to stop", 180)
    show(f"peak memory {peak:.1f} MiB; slowest reaction {max(reactions):.2f} s")
    assert peak < 50
    assert max(reactions) < 1
