import pytest

from cgtui.paths import Home
from tests.proxy.raw import NOWHERE
from tests.proxying import proxying


@pytest.fixture(scope="package")
def shared_proxy(tmp_path_factory):
    """One proxy on the default config, for tests that bring their own upstream and session."""
    with proxying(Home.at(tmp_path_factory.mktemp("shared")), NOWHERE) as proxy:
        yield proxy
