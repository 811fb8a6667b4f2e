import contextlib

import pytest

pytest.register_assert_rewrite(
    "peers.browser",
    "peers.cluster",
    "peers.firefox",
    "peers.otlp_receiver",
    "peers.slurm",
    "peers.tour",
)

from peers.browser import Browser  # noqa: E402
from peers.cluster import Cluster  # noqa: E402


@pytest.fixture(scope="module")
def started(request):
    with contextlib.closing(Cluster(getattr(request.module, "GATES", ""))) as made:
        yield made


@pytest.fixture
def cluster(started, request):
    """A file's tests share one, and each goes on from where the one before has left it."""
    if request.session.testsfailed:
        pytest.skip("an earlier step has failed")
    yield started
    if request.session.testsfailed:
        started.explain()


@pytest.fixture(scope="module")
def chromium():
    with contextlib.closing(Browser()) as made:
        yield made


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.complaints() == []
    chromium.driver.get("about:blank")
