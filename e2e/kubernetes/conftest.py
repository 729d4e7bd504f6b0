from collections.abc import Callable, Iterator

import pytest
from ensembles import Ensemble
from kube import Namespace, Release, is_local_cluster, throwaway_namespace, throwaway_release
from load import Load


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        "--seed", default="1", help="picks the moments at which the operator is killed"
    )


def pytest_runtest_setup(item: pytest.Item) -> None:
    if item.get_closest_marker("local_cluster") and not is_local_cluster():
        pytest.skip("it reaches into nodes, which only e2e/cluster/local-cluster allows")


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
def zk(operator: Release, namespace: Namespace, request) -> Iterator[Ensemble]:
    failures = request.session.testsfailed
    yield Ensemble(namespace)
    if request.session.testsfailed == failures:
        return

    print(namespace.kubectl("describe", "ensembles"))
    print(namespace.kubectl("get", "pods,pvc", "--output=wide"))
    print(namespace.kubectl("events"))
    print(*(line for line in operator.log().splitlines() if namespace.name in line), sep="\n")
    logs = ("logs", "--selector=app.kubernetes.io/name=paddock", "--prefix", "--tail=60")
    print(namespace.kubectl(*logs, "--ignore-errors"))


@pytest.fixture
def show(capsys) -> Callable[[str], None]:
    """Prints measured figures, even for a test that passes."""

    def show(figures: str) -> None:
        with capsys.disabled():
            print(f" [{figures}] ", end="")

    return show


@pytest.fixture
def load(zk: Ensemble, show) -> Iterator[Load]:
    load = Load(zk)
    yield load
    if load.histories:
        # pytest shows this only for a test that failed.
        print(load.timeline())
        show(load.figures())
