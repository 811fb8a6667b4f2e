import contextlib

import pytest

pytest.register_assert_rewrite("harness", "fleet", "kubelet", "snapshots")

import builds  # noqa: E402
from apiserver import ApiServer  # noqa: E402
from fleet import Fleet  # noqa: E402
from harness import Node  # noqa: E402
from kubelet import Kubelet  # noqa: E402
from trees import Machine  # noqa: E402


def pytest_configure(config):
    for marker in builds.MARKERS:
        config.addinivalue_line("markers", f"{marker}: see builds.py")


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(items=[test for test in items if not builds.runs_here(test)])
    items[:] = filter(builds.runs_here, items)


@pytest.fixture
def node():
    made = Node()
    yield made
    made.close()


@pytest.fixture
def machine(node):
    return Machine(node)


@pytest.fixture
def kubelet(node):
    with contextlib.closing(Kubelet(node)) as made:
        yield made


@pytest.fixture
def api(node):
    with contextlib.closing(ApiServer(node)) as made:
        yield made


@pytest.fixture
def fleets():
    """Makes fleets, and ends them afterwards."""
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            contextlib.closing(Fleet(*arguments, **options))
        )


@pytest.fixture
def fleet(fleets):
    return fleets()
