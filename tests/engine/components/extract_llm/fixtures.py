import pytest

from cgtui.programs.sandbox.process import StarlarkSandbox
from tests.engine.components.extract_llm.world import World


@pytest.fixture(scope="module")
def warm_sandbox():
    with StarlarkSandbox() as warm:
        yield warm


@pytest.fixture
def world(home, warm_sandbox):
    return World(home, warm_sandbox)
