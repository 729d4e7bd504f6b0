from collections.abc import Iterator

import pytest
from ensembles import Ensemble
from kube import Namespace, Release, throwaway_namespace, throwaway_release


@pytest.fixture(scope="module")
def operator() -> Iterator[Release]:
    with throwaway_release() as release:
        release.install()
        yield release


@pytest.fixture
def namespace() -> Iterator[Namespace]:
    with throwaway_namespace() as namespace:
        yield namespace


@pytest.fixture
def zk(operator: Release, namespace: Namespace) -> Iterator[Ensemble]:
    yield Ensemble(namespace)

    # pytest shows this only for a test that failed.
    print(namespace.kubectl("describe", "ensembles"), namespace.kubectl("get", "pods,pvc"))
    print(*(line for line in operator.log().splitlines() if namespace.name in line), sep="\n")
    logs = ("logs", "--selector=app.kubernetes.io/name=paddock", "--prefix", "--tail=40")
    print(namespace.kubectl(*logs, "--ignore-errors"))
