import pytest

pytest.register_assert_rewrite("harness")

from harness import Node  # noqa: E402
from trees import Machine  # noqa: E402


@pytest.fixture
def node():
    made = Node()
    yield made
    made.close()


@pytest.fixture
def machine(node):
    return Machine(node)
